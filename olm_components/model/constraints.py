"""What a bundle requires of the other bundles in its namespace, read from its properties."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from olm_components.model.catalog import Property
from olm_components.model.versions import Range

MAX_CONSTRAINT_BYTES = 131_072  # OLM's limit.
MAX_CONSTRAINT_DEPTH = 100


class ApiCondition(Struct, frozen=True):
    group: str
    version: str
    kind: str

    def __str__(self) -> str:
        return f"API {self.kind} ({self.group}/{self.version})"


class PackageRange(Struct, frozen=True):
    package: str
    range: str

    def __post_init__(self) -> None:
        Range.parse(self.range)

    def __str__(self) -> str:
        return f"package {self.package} {self.range}"


class Label(Struct, frozen=True):
    label: str

    def __str__(self) -> str:
        return f"label {self.label}"


class Cel(Struct, frozen=True):
    rule: str

    def __str__(self) -> str:
        return f"a match for the rule `{self.rule}`"


class Compound(Struct, frozen=True):
    """All of its parts are tested on one bundle, so `not` bans nothing from the namespace."""

    operator: Literal["all", "any", "not"]
    parts: tuple[Condition, ...]

    def __str__(self) -> str:
        word = "none" if self.operator == "not" else self.operator
        return f"one bundle with {word} of ({', '.join(map(str, self.parts))})"


Condition = ApiCondition | PackageRange | Label | Cel | Compound


class Requirement(Struct, frozen=True):
    """Some bundle in the namespace, perhaps the requirer itself, must meet the condition."""

    condition: Condition
    failure_message: str = ""

    def __str__(self) -> str:
        note = f' ("{self.failure_message}")' if self.failure_message else ""
        return f"{self.condition}{note}"


def requirements(properties: Iterable[Property]) -> tuple[Requirement, ...]:
    """Return them in the properties' order. Raises ValueError for one that OLM cannot read."""
    found = []
    for prop in properties:
        try:
            match prop.type:
                case "olm.gvk.required":
                    found.append(Requirement(api(prop.value)))
                case "olm.package.required":
                    found.append(Requirement(_package_range(prop.value)))
                case "olm.label.required":
                    found.append(Requirement(Label(*texts(prop.value, "label"))))
                case "olm.constraint":
                    found.append(_constraint(prop.value))
        except ValueError as error:
            raise ValueError(f"{prop.type}: {error}") from None
    return tuple(found)


def api(value: object, *, strict: bool = False) -> ApiCondition:
    return ApiCondition(*texts(value, "group", "version", "kind", strict=strict))


def texts(value: object, *names: str, strict: bool = False) -> list[str]:
    """Return the named text fields of a property's value; empty where one is absent."""
    # Nearly every value has just these fields, spelled so, and a catalog has tens of thousands.
    if isinstance(value, dict) and len(value) == len(names):
        exact = [text for name in names if isinstance(text := value.get(name), str)]
        if len(exact) == len(names):
            return exact
    return [_text(found) for found in _fields(value, *names, strict=strict)]


def _text(value: object) -> str:
    if not isinstance(value, str | None):
        raise ValueError(f"{value!r} should be text")
    return value or ""


def _fields(value: object, *names: str, strict: bool) -> list[Any]:
    """Like Go's JSON decoder, which ignores the case of field names."""
    if not isinstance(value, dict | None):
        raise ValueError(f"expected a mapping with {', '.join(names)}")
    given = {str(key).lower(): field for key, field in (value or {}).items()}
    found = [given.pop(name.lower(), None) for name in names]
    if strict and given:
        raise ValueError(f"unknown field {next(iter(given))!r}")
    return found


def _package_range(value: object, *, strict: bool = False) -> PackageRange:
    return PackageRange(*texts(value, "packageName", "versionRange", strict=strict))


def _constraint(value: object) -> Requirement:
    condition = _condition(value, 0)
    if len(msgspec.json.encode(value)) > MAX_CONSTRAINT_BYTES:
        raise ValueError(f"larger than {MAX_CONSTRAINT_BYTES} bytes")
    return Requirement(condition, *texts(value, "failureMessage"))


def _condition(value: object, depth: int) -> Condition:
    if depth > MAX_CONSTRAINT_DEPTH:
        raise ValueError(f"nested more than {MAX_CONSTRAINT_DEPTH} deep")
    gvk, package, all_, any_, not_, cel, _ = _fields(
        value, "gvk", "package", "all", "any", "not", "cel", "failureMessage", strict=True
    )
    # Of several kinds in one constraint, OLM takes the first in this order.
    if gvk is not None:
        return api(gvk, strict=True)
    if package is not None:
        return _package_range(package, strict=True)
    if all_ is not None:
        return Compound("all", _parts(all_, depth))
    if any_ is not None:
        return Compound("any", _parts(any_, depth))
    if not_ is not None:
        return Compound("not", _parts(not_, depth))
    if cel is not None:
        return Cel(*texts(cel, "rule", strict=True))
    raise ValueError("it has none of gvk, package, all, any, not and cel")


def _parts(value: object, depth: int) -> tuple[Condition, ...]:
    (parts,) = _fields(value, "constraints", strict=True)
    if not isinstance(parts, list | tuple | None):
        raise ValueError("constraints should be a list")
    return tuple(_condition(part, depth + 1) for part in parts or ())
