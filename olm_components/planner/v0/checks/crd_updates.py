"""Follows CRDs and their resources from hop to hop, as OLM's InstallPlans would update them."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import NamedTuple

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import ERROR, FATAL, INFO, WARNING, Codes, finding
from olm_components.model.facts import ClusterFacts
from olm_components.model.manifest import Manifest, list_at
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_change
from olm_components.planner.checks.crds import (
    DEFINITION_CODES,
    Crd,
    Outcome,
    bundled_crds,
    definition_findings,
    described_crds,
    outcome_of,
    read_crd,
    schema_changes,
    schema_finding,
)
from olm_components.planner.checks.resources import as_read, lost_fields, rejections, resource_name
from olm_components.planner.checks.schemas import Effect

CODES = Codes(
    {
        "crd-stored-version-removed": ERROR,
        "crd-rejects-resources": ERROR,
        "crd-drops-data": ERROR,
        "crd-version-not-served": FATAL,
        "crd-removed": WARNING,
        "crd-added": INFO,
    }
)
_MOST_RESOURCES = 100
# From this release on, OLM lets resources fail the schema of a CRD that names a conversion webhook.
_LENIENT_SINCE = "0.28.0"


class _Rejection(NamedTuple):
    """What comes of resources that do not fit a new schema."""

    outcome: str
    severity: Severity | None = None


@dataclass
class _Installed:
    crd: Crd
    stored_versions: set[str]
    # By version. A version is absent if its resources are not known.
    resources: Mapping[str, Sequence[Manifest]]
    # Versions that a cluster, unseen, may have stored before the path begins.
    maybe_stored: Sequence[str] = ()
    # The schema that each version's resources were last validated against, and whether they fit.
    verdicts: dict[str, tuple[Manifest, bool]] = field(default_factory=dict)


class CrdUpdates:
    """Starts from the live CRDs, or, where those are not known, from the ones in `start`."""

    def __init__(
        self, start: BundleContents | None, facts: ClusterFacts | None, olm: str = "v0"
    ) -> None:
        self._previous, self._start, self._facts, self._olm = start, start, facts, olm
        self._installed: dict[str, _Installed] = {}

    def _find(self, name: str) -> _Installed | None:
        if name in self._installed:
            return self._installed[name]
        if self._facts and (live := self._facts.crds.get(name)):
            stored = set(list_at(live.manifest, "status", "storedVersions"))
            self._installed[name] = _Installed(read_crd(live.manifest), stored, live.resources)
        elif self._start and not self._sees(name) and (crd := bundled_crds(self._start).get(name)):
            self._installed[name] = _Installed(crd, {crd.storage}, {}, tuple(crd.schemas))
        return self._installed.get(name)

    def _sees(self, name: str) -> bool:
        return self._facts is not None and name not in self._facts.unread

    def _on_rejection(self, crd: Crd) -> _Rejection:
        if self._olm == "v1":
            return _Rejection("OLM v1 does not look at them, and later writes would be refused")
        strict = self._facts is not None and self._facts.olm_is_before(_LENIENT_SINCE)
        if crd.names_webhook and not strict:
            return _Rejection(
                "OLM lets that pass because the CRD has a conversion webhook, but writes may "
                "be refused",
                Severity.WARNING,
            )
        return _Rejection("OLM fails the InstallPlan unless that is corrected first")

    def apply(self, contents: BundleContents) -> Iterator[Finding]:
        crds = bundled_crds(contents)
        added = []
        changed: dict[Outcome, dict[str, list[str]]] = {}
        for name, crd in crds.items():
            if installed := self._find(name):
                changes = schema_changes(installed.crd, crd)
                removes = bool(changes[Effect.REMOVED])
                cleared = yield from _update(installed, crd, removes, self._on_rejection(crd))
                for effect, lines in changes.items():
                    if lines:
                        outcome = outcome_of(effect, effect in cleared)
                        changed.setdefault(outcome, {}).setdefault(crd.kind, []).extend(lines)
            else:
                added.append(crd)
                known = dict.fromkeys(crd.served if self._sees(name) else (), ())
                self._installed[name] = _Installed(crd, {crd.storage}, known)
        if self._olm == "v0":
            yield from _unserved(contents.csv, crds)
        previous, self._previous = self._previous, contents
        if previous and (dropped := sorted(_names(previous) - _names(contents))):
            message = (
                f"The bundle no longer has {listed(dropped, 3)}. "
                "OLM leaves a CRD and its resources behind, but the operator may not manage them."
            )
            yield CODES.finding("crd-removed", message, dropped if len(dropped) > 3 else ())
        if added:
            message = f"Adds {count(len(added), 'CRD')}: {listed(crd.kind for crd in added)}."
            details = (f"{crd.name} ({', '.join(crd.served)})" for crd in added)
            yield CODES.finding("crd-added", message, details)
        yield from starmap(schema_finding, changed.items())


def _names(contents: BundleContents) -> set[str]:
    return {*bundled_crds(contents), *described_crds(contents.csv, "owned")}


def _unserved(csv: Manifest, crds: Mapping[str, Crd]) -> Iterator[Finding]:
    for name, version in described_crds(csv, "owned").items():
        if name in crds and version not in crds[name].served:
            yield CODES.finding(
                "crd-version-not-served",
                f"The CSV owns {name} as {version}, which the bundle's CRD does not serve. "
                "OLM would leave the CSV Pending.",
            )


def _update(
    installed: _Installed, new: Crd, removes: bool, rejection: _Rejection
) -> Generator[Finding, None, set[Effect]]:
    """Return the effects from which every live resource is known to be safe."""
    old = installed.crd
    if gone := sorted(installed.stored_versions - set(new.schemas)):
        yield CODES.finding(
            "crd-stored-version-removed",
            f"{new.name} drops {listed(gone)}, in which resources have been stored, so OLM fails "
            "the hop. First run a bundle that stores a version which stays, rewrite the "
            "resources, and take the dropped version out of the CRD's status.storedVersions.",
        )
    unsure = [v for v in installed.maybe_stored if v in old.schemas and v not in gone]
    yield from definition_findings(old, new, unsure)
    shared = [version for version in new.served if version in old.served]
    yield from _rejected(installed, new, shared, rejection)
    lost = _lost(installed, new) if removes else {}
    if lost:
        yield CODES.finding(
            "crd-drops-data",
            f"{count(len(lost), f'{new.kind} resource')} would lose fields that the new schema "
            "no longer has. Move or remove those settings first.",
            _by_resource(lost),
        )
    known = all(version in installed.resources for version in {*shared, old.storage})
    fit = known and all(installed.verdicts[version][1] for version in shared)
    installed.resources = _carried(installed, new) if new != old else installed.resources
    installed.stored_versions = installed.stored_versions.difference(gone) | {new.storage}
    installed.crd = new
    safety = {Effect.TIGHTENED: fit, Effect.REMOVED: known and not lost}
    return {effect for effect, safe in safety.items() if safe}


def _rejected(
    installed: _Installed, new: Crd, versions: Collection[str], rejection: _Rejection
) -> Iterator[Finding]:
    """OLM validates even when the schema has not changed."""
    faults: dict[str, list[str]] = {}
    for version in versions:
        schema, resources = new.schemas[version], installed.resources.get(version)
        if resources is None or installed.verdicts.get(version, (None,))[0] == schema:
            continue
        try:
            found = dict(rejections(schema, resources)) if resources else {}
        except ValueError:
            message = f"{new.kind} resources were not validated: the {version} schema is unusable."
            yield finding("checks-skipped", message)
            installed.verdicts[version] = (schema, False)
            continue
        installed.verdicts[version] = (schema, not found)
        for name, fields in found.items():
            faults.setdefault(name, []).extend(fields)
    if faults:
        yield CODES.finding(
            "crd-rejects-resources",
            f"The new schema rejects {count(len(faults), f'{new.kind} resource')}. "
            f"{rejection.outcome}.",
            _by_resource(faults),
            severity=rejection.severity,
        )


def _lost(installed: _Installed, new: Crd) -> dict[str, list[str]]:
    """Return the fields that are pruned, as objects are read from storage or written to it."""
    old = installed.crd
    versions = {old.storage} if new.has_webhook else {old.storage, new.storage}
    lost: dict[str, list[str]] = {}
    for version in versions.intersection(new.schemas):
        for resource in installed.resources.get(old.storage, ()):
            if fields := list(
                lost_fields(resource, old.schemas[old.storage], new.schemas[version])
            ):
                lost.setdefault(resource_name(resource), []).extend(fields)
    return lost


def _carried(installed: _Installed, new: Crd) -> dict[str, Sequence[Manifest]]:
    """Return the resources as the API server would list them once it has the new CRD."""
    storage, resources = installed.crd.storage, installed.resources
    if resources and not any(resources.values()):
        return dict.fromkeys(new.served, ())
    if not new.prunes:
        return {version: resources[version] for version in new.served if version in resources}
    if new.has_webhook or storage not in resources or storage not in new.schemas:
        # What a webhook makes of a version that it did not serve before cannot be known.
        return {
            version: [as_read(each, new.schemas[version], True) for each in resources[version]]
            for version in new.served
            if version in resources
        }
    stored = [as_read(each, new.schemas[storage], True) for each in resources[storage]]
    return {v: [as_read(each, new.schemas[v], False) for each in stored] for v in new.served}


def _by_resource(fields: Mapping[str, list[str]]) -> list[str]:
    names = sorted(fields)
    lines = [f"{name}: {listed(sorted(set(fields[name])), 6)}" for name in names[:_MOST_RESOURCES]]
    return lines + [f"… and {len(names) - len(lines)} more"] * (len(names) > len(lines))


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    updates = CrdUpdates(path.read_start.whole if path.read_start else None, site.facts, path.olm)
    return each_change(path, "CRDs", lambda _, new: updates.apply(new))


CRD_UPDATES = Check(CODES | DEFINITION_CODES, _run)
