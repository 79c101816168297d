"""Turns what another language gave a component into its Python constructor's arguments."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pulumi import Output, Resource
from pulumi.output import UNKNOWN
from pulumi.resource import DependencyResource

from olm_components.model.errors import OlmError, did_you_mean
from olm_components.provider import wire
from olm_components.provider.package import Argument, ListOf, Reference, camel


class Arguments:
    """Reads the inputs of the component that `label` names. `made` has the others, by URN."""

    def __init__(self, label: str, made: Mapping[str, Resource]) -> None:
        self._label, self._made = label, made

    def read(
        self,
        offered: Mapping[str, Argument],
        given: Mapping[str, Any],
        dependencies: Mapping[str, Iterable[str]] = {},
    ) -> dict[str, Any]:
        names = {camel(name): name for name in offered}
        found = {}
        for key, value in given.items():
            if key not in names:
                raise self._error(f"unknown argument {key}; {did_you_mean(key, names)}")
            if (argument := offered[names[key]]).plain:
                read = self._plain(key, argument, self._known(key, value))
            else:
                read = _input(value)
                if read is not None and (urns := list(dependencies.get(key, ()))):
                    read = _output(read, urns)
            if read is not None:
                found[names[key]] = read
        for key, name in names.items():
            if offered[name].required and name not in found:
                raise self._error(f"{key} is required")
        if {"catalog", "catalog_name"} <= offered.keys():
            # Python has one argument for both, which a schema cannot type.
            if ("catalog" in found) == ("catalog_name" in found):
                raise self._error(f"give {found['package']} one of catalog and catalogName")
            found.setdefault("catalog", found.pop("catalog_name", None))
        if "kubeconfig" in found:
            found["kubeconfig"] = Output.from_input(found["kubeconfig"]).apply(_as_text)
        return found

    def _plain(self, key: str, argument: Argument, value: Any) -> Any:
        match argument.type, value:
            case _, None:
                return None
            case Reference(component), {wire.SIGNATURE: wire.RESOURCE, "urn": urn}:
                if urn not in self._made:
                    raise self._error(
                        f"{key} was made by another provider. Give no `provider` option to these "
                        "components: the Cluster says where they work"
                    )
                if type(self._made[urn]).__name__ == component:
                    return self._made[urn]
            case ListOf(fields=fields), list():
                items = [self._known(key, item) for item in value]
                if all(isinstance(item, dict) for item in items):
                    return [self.read(fields, item) for item in items]
            case Reference() | ListOf(), _:
                pass
            case _, dict():
                return {name: self._known(key, item) for name, item in value.items()}
            case _:
                return value
        wanted = (
            argument.type.component if isinstance(argument.type, Reference) else "list of objects"
        )
        raise self._error(f"{key} must be a {wanted}")

    def _known(self, key: str, value: Any) -> Any:
        """Open what must be known now. A secret is refused, since names and plans would show it."""
        match value:
            case {wire.SIGNATURE: wire.SECRET} | {wire.SIGNATURE: wire.OUTPUT, "secret": True}:
                raise self._error(f"{key} cannot be a secret")
            case {wire.SIGNATURE: wire.OUTPUT, "value": inner}:
                return self._known(key, inner)
            case wire.UNKNOWN | {wire.SIGNATURE: wire.OUTPUT}:
                raise self._error(f"{key} decides which resources there are, and must be known")
        return wire.whole(value)

    def _error(self, cause: str) -> OlmError:
        return OlmError(f"{self._label}: {cause}")


def _input(value: Any) -> Any:
    """Return an Input that is as secret, as unknown and as dependent as the value is."""
    match value:
        case wire.UNKNOWN:
            return _output(UNKNOWN)
        case {wire.SIGNATURE: wire.SECRET}:
            return Output.secret(_input(value.get("value")))
        case {wire.SIGNATURE: wire.OUTPUT}:
            inner = _input(value["value"]) if "value" in value else UNKNOWN
            return _output(inner, value.get("dependencies", ()), value.get("secret", False))
        case dict():
            return {key: _input(item) for key, item in value.items() if item is not None}
        case list():
            return [_input(item) for item in value]
    return wire.whole(value)


def _output(value: Any, urns: Iterable[str] = (), secret: bool = False) -> Output[Any]:
    async def given[T](result: T) -> T:
        return result

    resources: set[Resource] = {DependencyResource(urn) for urn in urns}
    marks = Output(resources, given(None), given(value is not UNKNOWN), given(secret))
    return marks.apply(lambda _: Output.from_input(value))


def _as_text(kubeconfig: Any) -> Any:
    """Pulumi YAML parses a setting that looks like JSON, even if it is declared as a string."""
    return json.dumps(kubeconfig) if isinstance(kubeconfig, dict) else kubeconfig
