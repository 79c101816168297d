"""Compares a stack's objects with what is there, and checks those that it is about to write."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import Object, ObjectMeta
from olm_components.model.objects import DesiredObject
from olm_components.model.ownership import OBJECTS, OWNER, owner_of, recorded
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.desired import Desired
from olm_components.model.v0.observed import ClusterState
from olm_components.model.wording import listed
from olm_components.planner.checks.check import guarded
from olm_components.planner.checks.crds import read_crd
from olm_components.planner.checks.objects import schema_findings
from olm_components.planner.other_tools import handover
from olm_components.planner.v0.objects import Difference, against_cluster, against_revision
from olm_components.planner.v0.olm_changes import changing_catalogs, source_keys
from olm_components.workflow.locking.manifests import ManifestDict
from olm_components.workflow.locking.opm_server import UNPACK_SUFFIX
from olm_components.workflow.planning.declared_objects import crd_for, provides

if TYPE_CHECKING:
    from olm_components.cluster.client import Client

_READERS = 8


@dataclass
class CheckedObjects:
    # By identity.
    differences: dict[str, Difference] = field(default_factory=dict)
    live: dict[str, ManifestDict] = field(default_factory=dict)
    # By the operator's name. The rest are under the empty name.
    findings: dict[str, list[Finding]] = field(default_factory=dict)

    def add(self, operator: str, found: Finding) -> None:
        if found not in self.findings.setdefault(operator, []):
            self.findings[operator].append(found)


@dataclass(frozen=True)
class ObjectChecker:
    desired: Desired
    state: ClusterState
    # What an assumed state was made from.
    earlier: Sequence[DesiredObject]
    paths: Sequence[UpgradePath]
    client: Client | None
    # How grave it is that a bundle could not be read.
    unread: Severity | None

    def check(self, objects: Sequence[DesiredObject]) -> CheckedObjects:
        paused = {each.name for each in self.desired.namespaces if each.paused}
        resting = {o.name for n in self.desired.namespaces if n.paused for o in n.everyone}
        active = [
            each
            for each in objects
            if each.operator not in resting
            and not (each.role in ("namespace", "group") and _home(each) in paused)
        ]
        result = self._compare(active)
        self._describe(active, result)
        self._check_access(active, result)
        for identity in sorted(self._formerly_listed(paused) - {each.identity for each in objects}):
            message = f"{identity} is no longer declared. It stays on the cluster."
            result.add(self._former_operator(identity), finding("object-changed", message))
        checked = [each for each in active if each.listed]
        with ThreadPoolExecutor(_READERS) as pool:
            check = partial(self._check, [each.manifest for each in checked], result)
            for desired, found in zip(checked, pool.map(check, checked), strict=True):
                for each in found:
                    result.add(desired.operator, each)
        return result

    def _compare(self, objects: Sequence[DesiredObject]) -> CheckedObjects:
        result, compared = CheckedObjects(), dict[str, Difference | None]()
        if self.client is None:
            earlier = {each.identity: each for each in self.earlier}
            compared = {e.identity: against_revision(e, earlier.get(e.identity)) for e in objects}
        else:
            from olm_components.cluster.objects import read_objects

            others = [each.manifest for each in objects if each.listed or each.role == "server"]
            read, refused = read_objects(self.client, others)
            result.live = self.state.objects | read
            for each in objects:
                live = result.live.get(each.identity)
                if why := refused.get(each.identity):
                    message = f"{each.identity} was not compared: the cluster refused to show it."
                    result.add(each.operator, finding("checks-skipped", message, [why]))
                elif live and live["metadata"].get("deletionTimestamp"):
                    result.add(each.operator, _deleting(each.identity, live))
                else:
                    compared[each.identity] = against_cluster(each, live)
        result.differences = {identity: each for identity, each in compared.items() if each}
        return result

    def _describe(self, objects: Sequence[DesiredObject], result: CheckedObjects) -> None:
        created: dict[str, list[str]] = {}
        records = self._records()
        for each in objects:
            difference, record = result.differences.get(each.identity), records.get(each.operator)
            is_new = record is not None and each.identity not in record
            if difference is None:
                if is_new:
                    message = f"{each.identity} is already as declared, and is taken over."
                    result.add(each.operator, finding("object-changed", message))
            elif self._goes_without_saying(difference, result):
                continue
            elif difference.missing and not (self.client and self._was_written(each, record)):
                created.setdefault(each.operator, []).append(each.identity)
            else:
                result.add(each.operator, difference.describe())
        for operator, names in created.items():
            details = names if len(names) > 4 else ()
            result.add(operator, finding("object-changed", f"Creates {listed(names)}.", details))

    def _check_access(self, objects: Sequence[DesiredObject], result: CheckedObjects) -> None:
        """Add what another tool or the cluster's own rules would do to the run's writes."""
        if self.client is None:
            return
        from olm_components.workflow.planning.admission import denials, isolation

        for each in objects:
            live, difference = result.live.get(each.identity), result.differences.get(each.identity)
            # Another tool may go on managing a Namespace, as long as the two set other fields.
            contested = each.role == "namespace" and difference and difference.writers
            if live and (each.listed or contested):
                metadata = msgspec.convert(live["metadata"], ObjectMeta)
                for found in handover(each.identity.partition("/")[0], metadata):
                    result.add(each.operator, found)
        changing = [each for each in objects if each.identity in result.differences]
        for found in (*denials(self.client, changing), *isolation(self.client, objects)):
            result.add("", found)

    def _was_written(self, desired: DesiredObject, record: Sequence[str] | None) -> bool:
        if desired.role == "group":
            live = self.state.namespace(_home(desired))
            return any(owner_of(each) == self.desired.owner for each in live.subscriptions)
        if desired.role == "server":
            # Whether that one is needed depends on OLM's release, so it can be new at any time.
            return not desired.identity.endswith(UNPACK_SUFFIX)
        return desired.identity in (record or ())

    def _goes_without_saying(self, difference: Difference, result: CheckedObjects) -> bool:
        """An install implies its namespace and group, and other findings cover declared specs."""
        desired = difference.desired
        if difference.drifted or desired.listed:
            return False
        if desired.catalog:
            key = source_keys(self.desired)[desired.catalog]
            metadata = result.live.get(desired.identity, {}).get("metadata", {})
            ours = desired.role == "catalog" and (
                not self.client or OWNER in metadata.get("annotations", ())
            )
            return key in changing_catalogs(self.desired, self.state) and (
                difference.missing or ours
            )
        if difference.missing:
            here = [each for each in self.paths if each.namespace == _home(desired)]
            return bool(here) and not any(each.start or each.live_csv for each in here)
        return desired.role == "group" and all(each.path[0] == "spec" for each in difference.fields)

    def _records(self) -> dict[str, Sequence[str]]:
        """Return the objects that each operator's Subscription or ClusterExtension lists."""
        holders: dict[str, Object | None] = {
            operator.name: self.state.namespace(namespace.name).subscription(operator.package)
            for namespace in self.desired.namespaces
            for operator in namespace.operators
        }
        if v1 := self.state.v1:
            holders |= {
                each.name: v1.extension(each.package) for _, each in self.desired.extensions
            }
        return {
            name: recorded(holder, OBJECTS)
            for name, holder in holders.items()
            if holder and OBJECTS in holder.metadata.annotations
        }

    def _formerly_listed(self, paused: set[str]) -> set[str]:
        active = {
            o.name for n in self.desired.namespaces if n.name not in paused for o in n.everyone
        }
        found = {
            name
            for operator, names in self._records().items()
            if operator in active
            for name in names
        }
        kept = self.desired.catalogs
        return found | {
            each.identity for each in self.earlier if each.listed and each.catalog in kept
        }

    def _former_operator(self, identity: str) -> str:
        return next((name for name, names in self._records().items() if identity in names), "")

    def _check(
        self, declared: Sequence[ManifestDict], result: CheckedObjects, desired: DesiredObject
    ) -> list[Finding]:
        changes = desired.identity in result.differences
        return list(guarded("Objects", partial(self._rejections, desired, declared, changes)))

    def _rejections(
        self, desired: DesiredObject, declared: Sequence[ManifestDict], changes: bool
    ) -> Iterator[Finding]:
        """The CRD that counts is the one that this run leaves, which may not be there yet."""
        manifest = desired.manifest
        path = next((p for p in self.paths if p.end and provides(p.end, manifest)), None)
        bundle = path.end if path else None
        if crd := crd_for(manifest, declared):
            yield from schema_findings(desired, read_crd(crd), "the stack")
        elif path and bundle and (path.hops or (changes and not self.client)):
            origin = f"{path.operator} {bundle.version}"
            try:
                if crd := crd_for(manifest, path.contents(bundle).objects):
                    yield from schema_findings(desired, read_crd(crd), origin)
            except OlmError as error:
                if self.unread and not path.hops:
                    message = f"{desired.identity} was not validated: {origin} could not be read."
                    yield finding("checks-skipped", message, [str(error)], severity=self.unread)
        elif not path and (dropping := self._dropping(manifest)):
            yield finding(
                "object-rejected",
                f"{desired.identity} is declared, but {dropping.operator} "
                f"{dropping.hops[-1].version} no longer has its CRD. Take it out of the stack.",
            )
        elif changes and self.client:
            from olm_components.cluster.objects import refusal

            if why := refusal(self.client, manifest, desired.manager):
                yield finding(
                    "object-rejected", f"The API server refuses {desired.identity}.", [why]
                )

    def _dropping(self, manifest: ManifestDict) -> UpgradePath | None:
        moving = (each for each in self.paths if each.hops)
        return next(
            (each for each in moving if each.start and provides(each.start, manifest)), None
        )


def _home(desired: DesiredObject) -> str:
    metadata = desired.manifest["metadata"]
    return str(metadata.get("namespace") or metadata["name"])


def _deleting(identity: str, live: Mapping[str, ManifestDict]) -> Finding:
    finalizers = listed(live["metadata"].get("finalizers", ()))
    return finding(
        "object-deleting",
        f"{identity} is being deleted, so it cannot be put right yet. Wait until it has gone"
        f"{f', which is up to {finalizers}' if finalizers else ''}, or take it out of the stack.",
    )
