"""A bundle's properties, from the JSON in which opm and OLM pass them on."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw, Struct

from olm_components.model.catalog import Property

# The types of property by which a bundle needs another.
REQUIREMENTS = ("olm.package.required", "olm.gvk.required", "olm.label.required", "olm.constraint")
MAX_OPENSHIFT_VERSION = "olm.maxOpenShiftVersion"


class _Written(Struct):
    type: str
    value: Raw = Raw(b"null")


class _Holder(Struct):
    properties: list[_Written] | None = None


def property_value(kind: str, json: bytes) -> Any:
    """Decode a value. OLM parses a version's text, so the number 4.20 must not become 4.2."""
    value = msgspec.json.decode(json)
    if kind == MAX_OPENSHIFT_VERSION and isinstance(value, float):
        text = json.decode().strip()
        return value if str(value) == text else text
    return value


def listed_properties(json: str) -> tuple[Property, ...]:
    """Read a list of properties. Raises ValueError."""
    return _read(json, held=False)


def held_properties(json: str | bytes) -> tuple[Property, ...]:
    """Read an object with a list under `properties`. Raises ValueError."""
    return _read(json, held=True)


def _read(json: str | bytes, held: bool) -> tuple[Property, ...]:
    written: Iterable[_Written]
    try:
        if held:
            written = (msgspec.json.decode(json, type=_Holder | None) or _Holder()).properties or ()
        else:
            written = msgspec.json.decode(json, type=list[_Written])
        return tuple(Property(p.type, property_value(p.type, bytes(p.value))) for p in written)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
