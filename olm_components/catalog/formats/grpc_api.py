"""A running catalog, read with the calls that OLM's resolver makes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import batched
from typing import Any

import grpc
import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from olm_components.catalog.contents import BundleKey, from_manifests
from olm_components.catalog.formats.registry_rows import Header, Pair, Row, assemble
from olm_components.files.documents import load_documents
from olm_components.files.streams import MAX_DOCUMENT_BYTES
from olm_components.model.catalog import Bundle, BundleContents, Catalog, ChannelEntry
from olm_components.model.errors import OlmError

# Each message's fields in the order of their numbers. They are text unless a type follows,
# and a star means repeated.
_MESSAGES = {
    "Empty": "",
    "Name": "name",
    "BundleName": "package channel name",
    "Deprecation": "message",
    "Pair": "type value",
    "Api": "group version kind",
    "Channel": "name head deprecation:Deprecation",
    "Package": "name *channels:Channel default_channel deprecation:Deprecation",
    "Bundle": "name package channel csv *objects image *provided:Api *required:Api version"
    " skip_range *dependencies:Pair *properties:Pair replaces *skips deprecation:Deprecation",
}
_OPTIONS = (("grpc.max_receive_message_length", MAX_DOCUMENT_BYTES), ("grpc.enable_http_proxy", 0))
_CALL_SECONDS, _LIST_SECONDS = 30, 600
_CALLS_AT_ONCE = 32


@cache
def _messages() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="registry.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), 1):
            field_name, _, kind = text.lstrip("*").partition(":")
            field = message.field.add(name=field_name, number=number, type_name=kind or None)
            field.type = field.TYPE_MESSAGE if kind else field.TYPE_STRING
            field.label = field.LABEL_REPEATED if text.startswith("*") else field.LABEL_OPTIONAL
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


def _method(make: Any, name: str, answer: str) -> Any:
    return make(
        f"/api.Registry/{name}",
        request_serializer=lambda request: request.SerializeToString(),
        response_deserializer=_messages()[answer].FromString,
    )


class RegistryApi:
    def __init__(self, address: str) -> None:
        self._address = address
        self._inline: dict[BundleKey, list[str]] = {}
        self._channels: dict[BundleKey, str] = {}

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        try:
            with grpc.insecure_channel(self._address, _OPTIONS) as channel:
                yield channel
        except grpc.RpcError as error:
            cause = error.details()
            raise OlmError(f"cannot read the catalog at {self._address}: {cause}") from None

    def catalog(self) -> Catalog:
        types, rows, headers = _messages(), [], {}
        with self._connect() as channel:
            list_bundles = _method(channel.unary_stream, "ListBundles", "Bundle")
            for bundle in list_bundles(types["Empty"](), timeout=_LIST_SECONDS):
                rows.append(_row(bundle))
                self._channels[bundle.package, bundle.name] = bundle.channel
                if not bundle.image:
                    self._inline[bundle.package, bundle.name] = [bundle.csv, *bundle.objects]
            for name, package in _packages(channel, {row.package for row in rows}):
                notices = {listed.name: _notice(listed) for listed in package.channels}
                headers[name] = Header(package.default_channel, _notice(package), notices)
        return assemble(rows, headers, self._address)

    def held(self, bundle: Bundle) -> BundleContents | None:
        key = bundle.package, bundle.name
        if key not in self._channels:
            return None
        if (texts := self._inline.get(key)) is None:
            request = _messages()["BundleName"](
                package=bundle.package, channel=self._channels[key], name=bundle.name
            )
            with self._connect() as channel:
                get_bundle = _method(channel.unary_unary, "GetBundle", "Bundle")
                answer = get_bundle(request, timeout=_CALL_SECONDS)
            texts = [answer.csv, *answer.objects]
        manifests = [
            manifest for text in texts for manifest in load_documents(text.encode(), bundle.name)
        ]
        return from_manifests(manifests, maybe_partial=bool(bundle.image))


def _packages(channel: Any, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Describe many packages at a time, because each call is a round trip to the cluster."""
    ask, request = _method(channel.unary_unary, "GetPackage", "Package").future, _messages()["Name"]
    for batch in batched(sorted(names), _CALLS_AT_ONCE, strict=False):
        calls = {name: ask(request(name=name), timeout=_CALL_SECONDS) for name in batch}
        for name, call in calls.items():
            # OLM does without a package that the server cannot describe.
            if call.code() not in (grpc.StatusCode.UNKNOWN, grpc.StatusCode.NOT_FOUND):
                yield name, call.result()


def _row(bundle: Any) -> Row:
    """Convert a Bundle message. Old servers send APIs in place of properties and dependencies."""
    return Row(
        bundle.package,
        bundle.channel,
        ChannelEntry(bundle.name, bundle.replaces, tuple(bundle.skips), bundle.skip_range),
        bundle.version,
        bundle.image,
        [(pair.type, pair.value) for pair in bundle.properties] or _apis(bundle.provided),
        [(pair.type, pair.value) for pair in bundle.dependencies] or _apis(bundle.required),
        _notice(bundle),
    )


def _apis(apis: Any) -> list[Pair]:
    values = ({"group": api.group, "kind": api.kind, "version": api.version} for api in apis)
    return [("olm.gvk", msgspec.json.encode(value)) for value in values]


def _notice(message: Any) -> str | None:
    return message.deprecation.message or None
