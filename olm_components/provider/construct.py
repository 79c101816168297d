"""Makes the Python components on behalf of a program in another language.

This is the one module that uses the SDK's private API.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.provider import ConstructResult, Provider
from pulumi.provider.server import ProviderServicer
from pulumi.resource import DependencyResource
from pulumi.runtime import proto, settings
from pulumi.runtime.stack import wait_for_rpcs

import olm_components
from olm_components.model.errors import OlmError
from olm_components.provider.arguments import Arguments
from olm_components.provider.package import COMPONENTS, MODULE, camel


class Constructor:
    """Runs every component on one event loop, since they share Outputs and a cluster's snapshot."""

    def __init__(self, engine_address: str, threads: int) -> None:
        self._engine_address = engine_address
        self._made: dict[str, pulumi.Resource] = {}
        self._loop = asyncio.new_event_loop()
        # A registration holds a thread until its resource is ready.
        self._loop.set_default_executor(ThreadPoolExecutor(threads))
        # One refusal fails many Outputs, and `construct` reports it once.
        self._loop.set_exception_handler(lambda loop, context: None)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def construct(self, request: Any) -> Any:
        try:
            return asyncio.run_coroutine_threadsafe(self._construct(request), self._loop).result()
        except Exception as error:
            # The SDK raises a bare Exception with the engine's own words when a child fails.
            if isinstance(error, pulumi.RunError) or type(error) is Exception:
                raise OlmError(str(error)) from None
            raise

    async def _construct(self, request: Any) -> Any:
        call = _Call(request, self._made)
        # The SDK would make Outputs of values that must stay plain, so it does not see the inputs.
        rest = proto.ConstructRequest()
        rest.CopyFrom(request)
        rest.ClearField("inputs")
        response = await ProviderServicer(call, [], self._engine_address)._construct(rest, None)
        # The hops and findings are sent by Outputs that no resource waits for.
        await wait_for_rpcs()
        self._made[response.urn] = call.component
        return response


class _Call(Provider):
    component: pulumi.Resource

    def __init__(self, request: Any, made: dict[str, pulumi.Resource]) -> None:
        super().__init__("")
        self._request, self._made = request, made

    def construct(
        self,
        name: str,
        resource_type: str,
        inputs: pulumi.Inputs,
        options: pulumi.ResourceOptions | None = None,
    ) -> ConstructResult:
        request, kind = self._request, resource_type.removeprefix(f"{MODULE}:")
        if kind not in COMPONENTS:
            raise OlmError(f"the plugin has no component {resource_type}; generate the SDK again")
        # What has no parent, such as the Cluster that an OlmStack makes, belongs to the stack.
        stack = f"pulumi:pulumi:Stack::{request.project}-{request.stack}"
        urn = f"urn:pulumi:{request.stack}::{request.project}::{stack}"
        settings.set_root_resource(DependencyResource(urn))
        offered = COMPONENTS[kind]
        dependencies = {key: each.urns for key, each in request.inputDependencies.items()}
        arguments = Arguments(f"{kind} {name}", self._made).read(
            offered.arguments, MessageToDict(request.inputs), dependencies
        )
        self.component = getattr(olm_components, kind)(name, **arguments, opts=options)
        state = {camel(output): getattr(self.component, output) for output in offered.outputs}
        return ConstructResult(self.component.urn, state)
