"""Runs the Pulumi program in the current folder under mocks, and prints what it registers."""

import asyncio
import json
import runpy

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import mocks

from tests.api_server import UID

registered = {}


def _certain(request):
    """A group's Namespace is registered late, so only the group is sure to name it."""
    late = "olm:index:OperatorGroup$kubernetes:core/v1:Namespace"
    is_group = request.type.endswith("/v1:OperatorGroup")
    return {urn for urn in request.dependencies if is_group or late not in urn}


class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return f"{args.name}-id", args.inputs | {"clusterUid": UID}

    def call(self, args):
        raise NotImplementedError(args.token)


class Recorder(mocks.MockMonitor):
    def make_urn(self, parent, type_, name):
        """As the engine does: with the types of all ancestors but the stack."""
        above = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        chain = type_ if above == "pulumi:pulumi:Stack" else f"{above}${type_}"
        return f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}::{chain}::{name}"

    def RegisterResource(self, request):
        response = super().RegisterResource(request)
        assert response.urn not in registered, response.urn
        found = {
            "parent": request.parent,
            "provider": request.provider.rpartition("::")[0],
            "inputs": MessageToDict(request.object),
            "dependsOn": sorted(_certain(request)),
            "ignoreChanges": list(request.ignoreChanges),
            "retainOnDelete": request.retainOnDelete,
            "secretOutputs": list(request.additionalSecretOutputs),
        }
        registered[response.urn] = {key: value for key, value in found.items() if value}
        return response


@pulumi.runtime.test
def run():
    runpy.run_path("__main__.py")


if __name__ == "__main__":
    asyncio.set_event_loop(asyncio.new_event_loop())
    pulumi.runtime.set_mocks(Echo(), "project", "dev", monitor=Recorder(Echo()))
    pulumi.runtime.set_all_config({"project:token": "hunter2"}, ["project:token"])
    run()
    print(json.dumps(registered, indent=1, sort_keys=True))
