"""The last look before an InstallPlan is approved.

The plan may be hours old, and may not have seen the bundle at all. So the hop's checks run again,
on the cluster as it is now and on the manifests that OLM has unpacked.
"""

from msgspec.structs import replace

from olm_components.catalog.contents import from_manifests
from olm_components.cluster import kinds
from olm_components.cluster.client import Client
from olm_components.cluster.v0.unpacked import unpacked_manifests
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.manifest import Manifest, at, of_kind
from olm_components.model.plan import Finding, Severity
from olm_components.model.policy import NO_POLICY, Acceptance
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.api import InstallPlan
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.work import Goal, Target
from olm_components.planner.checks.policy import apply_policy
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v0.checks.immutable import (
    ROLE_REF_CHANGED,
    rebinding_findings,
    rebound,
    written_by_olm,
)
from olm_components.planner.v0.placement import live_placement
from olm_components.workflow.planning.read_paths import check_paths

_BINDINGS = {kind.kind: kind for kind in (kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)}
_ROLES = ("Role", "ClusterRole", *_BINDINGS)


def clear_the_way(
    client: Client, goal: Goal, live: NamespaceState, plan: InstallPlan
) -> list[tuple[str, Finding]]:
    """Return each error that the stack has not accepted, with the CSV that it is about.

    If there is none, first delete the bindings whose change of role the stack has accepted.
    """
    moving = {csv: each for each in goal.targets for csv in plan.csvs if csv in each.versions}
    path_of = {csv: _path(client, goal, live, plan, csv, each) for csv, each in moving.items()}
    found = check_paths(list(path_of.values()), client, policy=goal.policy or NO_POLICY)
    errors, in_the_way = [], []
    for csv, target in sorted(moving.items()):
        bindings, problems = _rebound(client, goal, plan, csv, target)
        findings = dict.fromkeys((*found[csv], *problems))
        in_the_way += bindings
        # After a reinstall nothing runs to compare with, and all that the bundle has looks new.
        compared = csv in goal.unread or path_of[csv].live_csv or not target.reinstall
        blocking = goal.block if compared else ()
        judged = apply_policy(findings, target.accept, blocking, target.version, CODES)
        errors += [(csv, each) for each in judged if each.severity is Severity.ERROR]
    for binding in () if errors else in_the_way:
        metadata = binding["metadata"]
        kind, same = _BINDINGS[binding["kind"]], {"uid": metadata["uid"]}
        client.delete(kind, metadata["name"], goal.namespace, preconditions=same)
    return errors


def _unpacked(client: Client, plan: InstallPlan, csv: str) -> BundleContents:
    if (unpacked := from_manifests(unpacked_manifests(client, plan, csv))) is None:
        raise OlmError(f"InstallPlan {plan.name} holds no manifest of {csv}")
    return unpacked


def _rebound(
    client: Client, goal: Goal, plan: InstallPlan, csv: str, target: Target
) -> tuple[list[Manifest], list[Finding]]:
    """Return the bindings on the cluster to which the bundle gives another role, and findings."""
    version = target.versions[csv]
    try:
        unpacked = _unpacked(client, plan, csv)
        new = of_kind(unpacked, *_BINDINGS)
        names = ((_BINDINGS[each["kind"]], at(each, "metadata", "name") or "") for each in new)
        old = [
            there
            for kind, name in names
            if name and (there := client.get(kind, name, goal.namespace))
        ]
    except OlmError as error:
        # Otherwise the plan has compared the bindings, bundle with bundle, and found no change.
        needed = csv in goal.unread or Acceptance(ROLE_REF_CHANGED, version) in target.accept
        message = "The bundle's bindings were not compared with those on the cluster."
        return [], [
            finding("checks-skipped", message, [str(error)], version=version)
        ] if needed else []
    changed = rebound(old, new)
    found = [replace(each, version=version) for each in rebinding_findings(changed, version)]
    return list(filter(written_by_olm, changed)), found


def _path(
    client: Client, goal: Goal, live: NamespaceState, plan: InstallPlan, csv: str, target: Target
) -> UpgradePath:
    running = live.lineage(target.package, {target.installed_csv, *target.versions})[-1:]

    def contents(bundle: Bundle) -> BundleContents:
        unpacked = _unpacked(client, plan, csv)
        if csv in goal.unread:
            return unpacked
        # Of what runs, only the CSV is at hand, beside which each bundled role would look new.
        # The plan has compared those, bundle with bundle.
        objects = tuple(each for each in unpacked.objects if each["kind"] not in _ROLES)
        return replace(unpacked, objects=objects)

    return UpgradePath(
        operator=csv,
        namespace=goal.namespace,
        package=Package(target.package, "", {}, {}),
        channel="",
        target_namespaces=tuple(filter(None, live.groups[0].status.namespaces)),
        live_csv=live.manifests[running[0].name] if running else None,
        hops=(Bundle(csv, target.package, target.versions[csv]),),
        placement=live_placement(live, target.package),
        contents=contents,
    )
