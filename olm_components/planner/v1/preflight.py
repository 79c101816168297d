"""The changes to a CRD that OLM v1's preflight refuses.

It compares definitions and never looks at custom resources, so it also refuses harmless changes.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

from olm_components.model.manifest import shown
from olm_components.planner.checks.crds import Crd
from olm_components.planner.v1.schemas import Schema, as_text, flattened

_UPPER_BOUNDS = ("maximum", "maxItems", "maxLength", "maxProperties")
_LOWER_BOUNDS = ("minimum", "minItems", "minLength", "minProperties")
# Any change to these is refused, in either direction.
_FIXED = ("type", "default", "pattern", "nullable")
_KNOWN = {*_UPPER_BOUNDS, *_LOWER_BOUNDS, *_FIXED, "enum", "required", "oneOf", "description"}
_REMARKS = ("description", "title", "example", "externalDocs")
_STAGES = {"alpha": 0, "beta": 1, None: 2}


class Fault(NamedTuple):
    # The name by which v1's own message calls the check.
    check: str
    # The version or pair of versions, and the path in the schema. Empty for the CRD as a whole.
    where: str
    change: str
    # What `change` leaves out, so that two faults are equal only if they are the same.
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.change}" if self.where else self.change


def faults(old: Crd, new: Crd, stored: Collection[str]) -> list[Fault]:
    """Compare the CRD on the cluster, whose `storedVersions` are given, with the new one."""
    found = []
    if old.scope != new.scope:
        found.append(Fault("scope", "", f"its scope changes from {old.scope} to {new.scope}"))
    for version in sorted(set(stored) - new.schemas.keys()):
        found.append(Fault("storedVersionRemoval", "", f"the stored version {version} is removed"))
    was, now = ({v: flattened(schema) for v, schema in c.schemas.items()} for c in (old, new))
    for version in (version for version in was if version in now):
        removed = (path for path in was[version] if path not in now[version])
        found += [Fault("existingFieldRemoval", f"{version} {p}", "is removed") for p in removed]
        found += _between(version, was[version], now[version])
    if not new.has_webhook:
        # Nothing converts between the served versions, so they may differ no more than before.
        before = set(_among(old.served, was))
        found += [fault for fault in _among(new.served, now) if fault not in before]
    return found


def _among(served: Collection[str], schemas: Mapping[str, Mapping[str, Schema]]) -> Iterator[Fault]:
    for lower, higher in combinations(sorted(served, key=_maturity), 2):
        yield from _between(f"{lower} to {higher}", schemas[lower], schemas[higher])


def _maturity(version: str) -> tuple[Any, ...]:
    """Order versions as Kubernetes does: other names in reverse, then alpha, beta and stable."""
    if found := re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", version):
        return _STAGES[found[2]], int(found[1]), int(found[3] or 0)
    return -1, *(-ord(letter) for letter in version), 0


def _between(label: str, old: Mapping[str, Schema], new: Mapping[str, Schema]) -> Iterator[Fault]:
    """Compare each old field. One that is gone counts as empty, and a new one is not looked at."""
    for path, was in old.items():
        if was != (now := new.get(path, {})):
            yield from (Fault(c, f"{label} {path}", *rest) for c, *rest in _changes(was, now))


def _changes(was: Schema, now: Schema) -> Iterator[tuple[str, str, str]]:
    """Yield the check, the change and the evidence of each fault in one field."""

    def changed(key: str) -> tuple[str, str, str]:
        old, new = (shown(each.get(key, "none")) for each in (was, now))
        return key, f"{key} changes from {old} to {new}", as_text([was.get(key), now.get(key)])

    yield from (changed(key) for key in _FIXED if was.get(key) != now.get(key))
    for keys, sign in ((_UPPER_BOUNDS, 1), (_LOWER_BOUNDS, -1)):
        for key in (key for key in keys if key in now):
            if key not in was or sign * now[key] < sign * was[key]:
                yield changed(key)
    old, new = (set(each.get("enum", ())) for each in (was, now))
    if lost := sorted(old - new):
        yield "enum", f"no longer allows {shown(', '.join(lost))}", as_text(lost)
    elif new and not old:
        yield "enum", f"now allows only {shown(', '.join(sorted(new)))}", as_text(sorted(new))
    if added := sorted(set(now.get("required", ())) - set(was.get("required", ()))):
        yield "required", f"now requires {shown(', '.join(added))}", as_text(added)
    old, new = _alternatives(was), _alternatives(now)
    if old != new:
        yield "oneOf", "oneOf changes", as_text(sorted((old - new) or (new - old)))
    if rest := sorted(k for k in (was.keys() | now.keys()) - _KNOWN if was.get(k) != now.get(k)):
        evidence = as_text([[was.get(key), now.get(key)] for key in rest])
        yield "unhandled", f"{', '.join(rest)} changes, which v1 cannot judge", evidence


def _alternatives(schema: Schema) -> set[str]:
    return {
        as_text({key: value for key, value in each.items() if key not in _REMARKS})
        for each in schema.get("oneOf", ())
    }
