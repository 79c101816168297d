"""Runs a check once for all the stacks in which an operator takes the same upgrade path."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import date
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from olm_components.files.memo import Memo
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.checks.check import Check, Site, guarded

# What these give is settled by the path's package and bundles, which belong to one catalog.
_READERS = ("contents", "summary")


def shared_checks(checks: Sequence[Check], site: Site, memo: Memo) -> Sequence[Check]:
    """Return the same checks for this site, remembering their findings. A cluster's are its own.

    A check that never looks at the other paths is remembered for its path alone, so it is shared
    with stacks that differ elsewhere. That is observed and not declared, so it holds for any check.
    """
    if site.facts or not memo.enabled:
        return checks

    def numbered(value: UpgradePath | Site, omit: Sequence[str]) -> int:
        parts = tuple(_key(getattr(value, f.name)) for f in fields(value) if f.name not in omit)
        # The memo holds on to the value, so that no other object can get an id that is in the key.
        return id(memo.get((type(value).__name__, parts), lambda: value))

    keys = {id(path): numbered(path, _READERS) for path in site.paths}
    setting, everything = numbered(replace(site, paths=()), ["paths"]), tuple(keys.values())

    def watched(check: Check, path: UpgradePath) -> tuple[list[Finding], bool]:
        others = _Watched(site.paths)
        run = partial(check.run, path, replace(site, paths=others))
        return list(guarded("Requirements", run)), others.looked_at

    def run(check: Check, path: UpgradePath, _: Site) -> list[Finding]:
        key = check.run, keys[id(path)], setting
        among_these = partial(memo.get, (key, everything), partial(watched, check, path))
        return memo.get(key, among_these, keep=lambda result: not result[1])[0]

    return [replace(check, run=partial(run, check)) for check in checks]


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


class _Watched(Sequence[UpgradePath]):
    def __init__(self, paths: Sequence[UpgradePath]) -> None:
        self._paths, self.looked_at = paths, False

    def __getitem__(self, index: Any) -> Any:
        self.looked_at = True
        return self._paths[index]

    def __len__(self) -> int:
        self.looked_at = True
        return len(self._paths)

    def __iter__(self) -> Iterator[UpgradePath]:
        self.looked_at = True
        return iter(self._paths)
