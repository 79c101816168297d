"""How two OpenAPI schemas of a CRD differ in meaning. Descriptions and order mean nothing."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from olm_components.model.manifest import Manifest, at, list_at, shown
from olm_components.model.wording import listed
from olm_components.planner.checks.cel_rules import held_before, rules_of
from olm_components.planner.checks.patterns import allows_all_of

KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
COMBINATORS = ("allOf", "anyOf", "oneOf", "not")
ANYTHING: Manifest = {KEEPS_UNKNOWN: True}
UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "maxProperties")
LOWER_BOUNDS = ("minimum", "minLength", "minItems", "minProperties")
NOW_REQUIRED = "now required"
UNDECLARED_GO = "undeclared fields are no longer kept"
_FORMAT_RANGES = {f"uint{bits}": {"minimum": 0, "maximum": 2**bits - 1} for bits in (8, 16, 32)}
# Formats that only say how a number is stored, or how a string is displayed.
_IDLE_FORMATS = (None, "int32", "int64", "float", "double", "password")
_EITHER = [{"type": "integer"}, {"type": "string"}]
# The fields by which an embedded PersistentVolumeClaim's spec is known.
_CLAIM_SPEC = {"accessModes", "resources", "storageClassName", "volumeMode", "volumeName"}
_ENVELOPE = ("apiVersion", "kind", "metadata")


class Effect(Enum):
    # Values are pruned.
    REMOVED = auto()
    # Values are rejected, by OLM too when it updates the CRD.
    TIGHTENED = auto()
    # Writes are rejected by a rule that is not tried on the live resources.
    RULED = auto()
    # A default changes or goes.
    REDEFAULTED = auto()
    # A field gets its first default, which as a rule is what the operator assumed anyway.
    DEFAULTED = auto()
    HARMLESS = auto()


class SchemaChange(NamedTuple):
    effect: Effect
    path: str
    text: str


def field_schema(schema: Manifest, name: str, root: bool = False) -> Manifest | None:
    """Return a field's schema, or None if the API server prunes that field."""
    if name in _ENVELOPE and (root or schema.get("x-kubernetes-embedded-resource")):
        return ANYTHING
    declared = (schema.get("properties") or {}).get(name)
    return _other_fields(schema) if declared is None else declared


def item_schema(schema: Manifest) -> Manifest:
    items: Manifest = schema.get("items") or ANYTHING
    return {**items, KEEPS_UNKNOWN: True} if schema.get(KEEPS_UNKNOWN) else items


def prunes_anything(schema: Manifest) -> bool:
    """Tell whether there is an object, at any depth, from which undeclared fields are dropped."""
    if schema is ANYTHING:
        return False
    if schema.get("type") == "array":
        return prunes_anything(item_schema(schema))
    if _types(schema) - {"object"}:
        return False
    others = _other_fields(schema)
    inner = (schema.get("properties") or {}).values()
    return others is None or any(map(prunes_anything, (others, *inner)))


def _other_fields(schema: Manifest) -> Manifest | None:
    others = schema.get("additionalProperties")
    if isinstance(others, dict):
        return others
    return ANYTHING if others or schema.get(KEEPS_UNKNOWN) else None


def compare_schemas(old: Manifest, new: Manifest, path: str = "") -> Iterator[SchemaChange]:
    if old == new:
        return
    before, after = _types(old), _types(new)
    if before != after:
        # A resource as a whole is an object, whatever its schema says.
        wider = not after or (before and before <= after) or not path
        text = f"type {_type_name(old)} → {_type_name(new)}"
        yield SchemaChange(Effect.HARMLESS if wider else Effect.TIGHTENED, path, text)
        if before and after and not before & after:
            return
    for effect, text in (*_constraints(old, new), *_rules(old, new), *_defaults(old, new)):
        yield SchemaChange(effect, path, text)
    if "array" in after:
        yield from compare_schemas(item_schema(old), item_schema(new), f"{path}[]")
    elif not after or "object" in after:
        yield from _fields(old, new, path)


def _fields(old: Manifest, new: Manifest, path: str) -> Iterator[SchemaChange]:
    before, after = old.get("properties") or {}, new.get("properties") or {}
    was_required, required = set(list_at(old, "required")), set(list_at(new, "required"))
    for name in sorted({*before, *after, *required}, key=str):
        here = f"{path}.{name}".removeprefix(".")
        was = before.get(name) or field_schema(old, name, root=not path)
        now = after.get(name) or field_schema(new, name, root=not path)
        if name in required - was_required and (path or name not in _ENVELOPE):
            yield SchemaChange(Effect.TIGHTENED, here, NOW_REQUIRED)
        elif name in was_required - required and now is not None:
            yield SchemaChange(Effect.HARMLESS, here, "now optional")
        if not path and name in _ENVELOPE:
            # The API server keeps and types these itself. Only metadata's fields can be limited.
            if now and now.get("properties"):
                typed = {**now, "properties": (was or {}).get("properties"), KEEPS_UNKNOWN: True}
                yield from _fields(typed, {**now, KEEPS_UNKNOWN: True}, here)
        elif was is None:
            yield SchemaChange(Effect.HARMLESS, here, "added")
        elif now is None:
            yield SchemaChange(Effect.REMOVED, here, "removed")
        elif was is ANYTHING and _types(now):
            yield SchemaChange(Effect.TIGHTENED, here, "was free-form, now has a schema")
        elif now is ANYTHING and _types(was):
            yield SchemaChange(Effect.HARMLESS, here, "now free-form")
        else:
            for change in compare_schemas(was, now, here):
                idle = change.effect is Effect.REMOVED and _is_idle(
                    old, name, change.path.removeprefix(here)
                )
                yield change._replace(effect=Effect.HARMLESS) if idle else change
    was, now = _other_fields(old), _other_fields(new)
    if was is not None and now is None:
        yield SchemaChange(Effect.REMOVED, path, UNDECLARED_GO)
    elif was is None and now is not None:
        yield SchemaChange(Effect.HARMLESS, path, "undeclared fields are now kept")
    elif was is not None and now is not None:
        yield from compare_schemas(was, now, f"{path}.*")


def _is_idle(parent: Manifest, name: str, rest: str) -> bool:
    """Tell whether Kubernetes ignores what is set at `rest` below a field of a claim's template.

    Those are its status and `resources.claims`, which follow the publisher's Kubernetes library.
    """
    if name == "status":
        return _CLAIM_SPEC.issubset(at(parent, "properties", "spec", "properties") or ())
    is_claim = _CLAIM_SPEC.issubset(parent.get("properties") or ())
    return is_claim and (name, rest) == ("resources", ".claims")


def _types(schema: Manifest) -> set[str]:
    """Return the types that it allows, or none if any will do."""
    if _int_or_string(schema):
        return {"integer", "string"}
    kind = schema.get("type")
    return {"number", "integer"} if kind == "number" else {kind} if kind else set()


def _int_or_string(schema: Manifest) -> bool:
    spelled = schema.get("anyOf") in (_EITHER, _EITHER[::-1])
    return bool(schema.get(INT_OR_STRING)) or spelled


def _type_name(schema: Manifest) -> str:
    return "integer or string" if _int_or_string(schema) else schema.get("type") or "any"


def _effect(tighter: object) -> Effect:
    return Effect.TIGHTENED if tighter else Effect.HARMLESS


def _constraints(old: Manifest, new: Manifest) -> Iterator[tuple[Effect, str]]:
    def moved(key: str) -> str:
        was, now = (shown(side.get(key, "none")) for side in (old, new))
        return f"{key} {was} → {now}" if len(was + now) < 50 else f"has a new {key}"

    was, now = old.get("enum") or [], new.get("enum") or []
    if now and not was:
        yield Effect.TIGHTENED, f"now one of {listed(map(shown, now), 8)}"
    elif now and (gone := [value for value in was if value not in now]):
        yield Effect.TIGHTENED, f"no longer allows {listed(map(shown, gone), 8)}"
    elif (was and not now) or any(value not in was for value in now):
        yield Effect.HARMLESS, "allows more values"
    for key in (*UPPER_BOUNDS, *LOWER_BOUNDS):
        # Without a lower bound, a length or a count still cannot be negative.
        floor = 0 if key in LOWER_BOUNDS[1:] else None
        was, now = old.get(key, floor), new.get(key, floor)
        if was != now:
            tighter = now is not None and (was is None or (now < was) == (key in UPPER_BOUNDS))
            # Generators have begun to spell out the range that an integer's format already had.
            implied = _FORMAT_RANGES.get(old.get("format", ""), {}).get(key)
            yield _effect(tighter and not (was is None and now == implied)), moved(key)
    for key in ("pattern", "multipleOf", "exclusiveMinimum", "exclusiveMaximum", "uniqueItems"):
        if (old.get(key) or None) != (new.get(key) or None):
            was, now = old.get(key), new.get(key)
            wider = key == "pattern" and was and now and allows_all_of(now, was)
            yield _effect(now and not wider), moved(key)
    if old.get("format") != new.get("format") and new.get("format") not in _IDLE_FORMATS:
        yield Effect.RULED, moved("format")
    if bool(old.get("nullable")) != bool(new.get("nullable")):
        nullable = new.get("nullable")
        yield _effect(not nullable), "now nullable" if nullable else "no longer nullable"
    for key in COMBINATORS:
        was, now = (None if _int_or_string(s) else _essence(s.get(key)) for s in (old, new))
        if was != now:
            tighter = now and not _only_adds_choices(key, old, new)
            yield _effect(tighter), f"{key} {'changed' if now else 'removed'}"


def _only_adds_choices(key: str, old: Manifest, new: Manifest) -> bool:
    """Tell whether all that fitted before still does. A second match would fail a oneOf."""
    if key == "anyOf" and any(_always_fitted(branch, old) for branch in new[key]):
        return True
    if key not in ("anyOf", "oneOf") or not old.get(key):
        return False
    was, now = _essence(old[key]), _essence(new[key])
    # No stored resource has a field that the old schema pruned.
    fresh = set(new.get("properties") or ()) - set(old.get("properties") or ())
    unmatched = _other_fields(old) is None and all(
        fresh.intersection(list_at(branch, "required")) for branch in now if branch not in was
    )
    return all(branch in now for branch in was) and (key == "anyOf" or unmatched)


def _always_fitted(branch: Manifest, old: Manifest) -> bool:
    """Tell whether a branch asks for no more than the fields that were required already."""
    asks = branch.keys() - {"required"}
    return not asks and set(list_at(branch, "required")) <= set(list_at(old, "required"))


def _essence(schema: Any) -> Any:
    """Drop what constrains nothing. Generators list every field in each branch of a oneOf."""
    if isinstance(schema, list):
        return sorted(map(_essence, schema), key=repr)
    if not isinstance(schema, dict):
        return schema
    inner = {key: _essence(value) for key, value in sorted(schema.items())}
    return {key: value for key, value in inner.items() if value not in ({}, [])}


def _rules(old: Manifest, new: Manifest) -> Iterator[tuple[Effect, str]]:
    was, now = rules_of(old), rules_of(new)
    for rule in sorted(now - was):
        effect = Effect.HARMLESS if held_before(rule, old, new) else Effect.RULED
        # Rules often differ only at their ends, so cut short they would be counted as one.
        yield effect, f"new rule {rule}"
    if was - now and not now - was:
        yield Effect.HARMLESS, "a rule is removed"
    kind, keys = "x-kubernetes-list-type", "x-kubernetes-list-map-keys"
    if new.get(kind) in ("set", "map") and (
        old.get(kind) != new[kind] or set(list_at(old, keys)) - set(list_at(new, keys))
    ):
        by = f" by {listed(new[keys])}" if new.get(keys) else ""
        yield Effect.RULED, f"items must now be unique{by}"


def _defaults(old: Manifest, new: Manifest) -> Iterator[tuple[Effect, str]]:
    was, now = old.get("default"), new.get("default")
    # A key that goes with its field is reported as that field's removal.
    if was != now and (kept := _without_removed(was, old, new)) != now:
        # An empty default is what a controller already takes an absent field to mean.
        effect = Effect.DEFAULTED if now else Effect.HARMLESS
        # An object's default that only gains keys gives those fields their first default.
        grows = (
            isinstance(kept, dict)
            and isinstance(now, dict)
            and all(now.get(key) == value for key, value in kept.items())
        )
        if was is not None and (was or now) and not grows:
            effect = Effect.REDEFAULTED
        yield effect, "default " + " → ".join("none" if v is None else shown(v) for v in (was, now))


def _without_removed(default: Any, old: Manifest, new: Manifest) -> Any:
    """Return a default without the keys, at any depth, whose fields have left the schema."""
    if not isinstance(default, dict):
        return default
    before, after = old.get("properties") or {}, new.get("properties") or {}
    return {
        key: _without_removed(value, before.get(key) or {}, after.get(key) or {})
        for key, value in default.items()
        if key not in before or field_schema(new, key) is not None
    }
