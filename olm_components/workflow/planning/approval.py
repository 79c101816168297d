"""The last look before an InstallPlan is approved.

The plan may be hours old, and may not have seen the bundle at all. So the hop's checks run again,
on the cluster as it is now and on the manifests that OLM has unpacked.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from olm_components.catalog.contents import from_manifests
from olm_components.cluster.client import Client
from olm_components.cluster.v0.unpacked import unpacked_manifests
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.errors import OlmError
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.api import InstallPlan
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.work import Goal, Target
from olm_components.planner.checks.policy import apply_policy
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.workflow.planning.read_paths import check_paths

_ROLES = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


def blockers(
    client: Client, goal: Goal, live: NamespaceState, plan: InstallPlan
) -> Iterator[tuple[str, Finding]]:
    """Yield each error that the stack has not accepted, with the CSV that it is about."""
    moving = {csv: each for each in goal.targets for csv in plan.csvs if csv in each.versions}
    path_of = {csv: _path(client, goal, live, plan, csv, each) for csv, each in moving.items()}
    found = check_paths(list(path_of.values()), client)
    for csv, target in sorted(moving.items()):
        accepted = {(each.code, each.version) for each in target.accept}
        # After a reinstall nothing runs to compare with, and all that the bundle has looks new.
        compared = csv in goal.unread or path_of[csv].live_csv or not target.reinstall
        judged = apply_policy(
            found[csv], accepted, goal.block if compared else (), target.version, CODES
        )
        yield from ((csv, each) for each in judged if each.severity is Severity.ERROR)


def _path(
    client: Client, goal: Goal, live: NamespaceState, plan: InstallPlan, csv: str, target: Target
) -> UpgradePath:
    running = live.lineage(target.package, {target.installed_csv, *target.versions})[-1:]

    def contents(bundle: Bundle) -> BundleContents:
        if (unpacked := from_manifests(unpacked_manifests(client, plan, csv))) is None:
            raise OlmError(f"InstallPlan {plan.name} holds no manifest of {csv}")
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
        contents=contents,
    )
