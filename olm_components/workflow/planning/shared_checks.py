"""Runs a check once for all the stacks in which an operator takes the same upgrade path."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import date
from functools import partial
from typing import Any, NamedTuple, cast

from msgspec import Struct
from msgspec.structs import astuple

from olm_components.files.memo import Memo
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import Placement, UpgradePath
from olm_components.planner.checks.check import Check, Site, guarded

type ByOlm = Mapping[str, Sequence[Check]]

# What these give is settled by the path's package and bundles, which belong to one catalog.
_READERS = ("contents", "summary")
_PATHS, _PLACEMENT = "the other paths", "a placement"


def shared_checks(checks: ByOlm, site: Site, memo: Memo) -> ByOlm:
    """Return the same checks for this site, remembering their findings. A cluster's are its own.

    A check that never looks at the other paths, or at any placement, is remembered without those,
    so it is shared with stacks that differ there. That is observed and not declared, so it holds
    for any check.
    """
    if site.facts or not memo.enabled:
        return checks

    def numbered(value: UpgradePath | Site, omit: Sequence[str]) -> int:
        parts = tuple(_key(getattr(value, f.name)) for f in fields(value) if f.name not in omit)
        # The memo holds on to the value, so that no other object can get an id that is in the key.
        return id(memo.get((type(value).__name__, parts), lambda: value))

    keys = {id(path): numbered(path, (*_READERS, "placement")) for path in site.paths}
    setting, others = numbered(replace(site, paths=()), ["paths"]), tuple(keys.values())
    placed = tuple(_key(path.placement) for path in site.paths)
    placements = id(memo.get(("placements", placed), lambda: site))
    seen: set[str] = set()
    watched = {
        id(path): replace(path, placement=cast(Placement, _WatchedPlacement(path.placement, seen)))
        for path in site.paths
    }

    def observe(check: Check, path: UpgradePath) -> _Observed:
        seen.clear()
        around = replace(site, paths=_WatchedPaths(list(watched.values()), seen))
        findings = list(guarded("Requirements", partial(check.run, watched[id(path)], around)))
        return _Observed(findings, frozenset(seen))

    def run(check: Check, path: UpgradePath, _: Site) -> list[Finding]:
        key = check.run, keys[id(path)], setting
        as_placed = partial(memo.get, (key, others, placements), partial(observe, check, path))
        among_these = partial(
            memo.get, (key, others), as_placed, lambda o: _PLACEMENT not in o.seen
        )
        return memo.get(key, among_these, keep=lambda observed: not observed.seen).findings

    return {
        olm: [replace(check, run=partial(run, check)) for check in checks[olm]]
        for olm in {path.olm for path in site.paths}
    }


class _Observed(NamedTuple):
    findings: list[Finding]
    # What the check has looked at, beyond its own path.
    seen: frozenset[str]


def _key(value: object) -> Hashable:
    """Compare values by their parts, and what is large or of an unknown kind by its identity."""
    match value:
        case str() | None:
            return value
        case int() | float() | date():
            return repr(value), None
        case Package() | Bundle() | BundleContents():
            return "id", id(value)
        case tuple() | list():
            return type(value), *map(_key, value)
        case frozenset():
            return frozenset(map(_key, value))
        case dict():
            return dict, *map(_key, value.items())
        case Struct():
            return type(value), *map(_key, astuple(value))
        case _ if is_dataclass(value):
            return id(type(value)), *(_key(getattr(value, each.name)) for each in fields(value))
    return "id", id(value)


class _WatchedPaths(Sequence[UpgradePath]):
    def __init__(self, paths: Sequence[UpgradePath], seen: set[str]) -> None:
        self._paths, self._seen = paths, seen

    def __getitem__(self, index: Any) -> Any:
        self._seen.add(_PATHS)
        return self._paths[index]

    def __len__(self) -> int:
        self._seen.add(_PATHS)
        return len(self._paths)

    def __iter__(self) -> Iterator[UpgradePath]:
        self._seen.add(_PATHS)
        return iter(self._paths)


class _WatchedPlacement:
    def __init__(self, placement: Placement, seen: set[str]) -> None:
        self._placement, self._seen = placement, seen

    def __getattr__(self, name: str) -> Any:
        self._seen.add(_PLACEMENT)
        return getattr(self._placement, name)
