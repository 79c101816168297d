"""The one way to a Plan, for `olmctl plan`, `pulumi preview` and `pulumi up` alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Bundle, BundleContents, Catalog
from olm_components.model.codes import finding
from olm_components.model.desired import Desired
from olm_components.model.errors import OlmError
from olm_components.model.observed import ClusterState
from olm_components.model.ownership import Removal, removal_of
from olm_components.model.plan import Finding, Plan
from olm_components.model.work import Uninstall, Work
from olm_components.planner.cluster_wide import key_of, leaving_catalogs, source_keys
from olm_components.planner.namespace import Transition
from olm_components.planner.removal import crds_in_use, describe_removal, owned_crds
from olm_components.planner.resolution import Source
from olm_components.planner.transitions import Draft, draft, finish, visible_from
from olm_components.workflow.access import Access
from olm_components.workflow.project import LockedStack
from olm_components.workflow.review import Route, review

Key = tuple[str, str]
_REQUIREMENTS = ("olm.package.required", "olm.gvk.required", "olm.label.required", "olm.constraint")


@dataclass(frozen=True)
class Baseline:
    """What a plan starts from."""

    # cluster, empty or git:REF.
    name: str
    state: ClusterState = field(default_factory=ClusterState)
    # For an assumed state: where the installed bundles came from, by namespace and package.
    catalogs: Mapping[Key, OpenCatalog] = field(default_factory=dict)

    @classmethod
    def live(cls, access: Access) -> Baseline:
        from olm_components.cluster.observe import observe

        return cls("cluster", observe(access.client))


@dataclass(frozen=True)
class Upgrade:
    """The versions that the cluster itself is to reach."""

    kubernetes: str | None = None
    openshift: str | None = None


@dataclass(frozen=True)
class Planned:
    plan: Plan
    work: Work
    desired: Desired


def plan_stack(locked: LockedStack, baseline: Baseline, upgrade: Upgrade | None = None) -> Planned:
    state, declaration = baseline.state, locked.stack.declaration
    if state.live and declaration.cluster.uid not in ("", state.uid):
        raise locked.stack.error(
            ("cluster", "uid"),
            f"context {declaration.cluster.context} leads to another cluster, whose kube-system "
            f"has UID {state.uid}",
        )
    desired = locked.desired(state)
    found: list[Finding] = []
    opened, contents = dict(locked.opened), dict(locked.contents)
    live = {key_of(each) for each in state.catalogs if state.live and not each.broken}
    for name, key in source_keys(desired).items():
        entry, snapshot = declaration.catalogs[name], locked.lock.catalogs[name].packages
        same = not entry.address or any(c.spec.address == entry.address for c in state.catalogs)
        if snapshot and not entry.locked and key in live and same:
            # OLM resolves against what is served now, whatever the lock says.
            opened[name] = locked.access.served_catalog(key.name, key.namespace)
            found += _moved(name, contents[name], opened[name].catalog)
            contents[name] = opened[name].catalog
    planned = evaluate(desired, baseline, opened, contents, locked.access, upgrade, found)
    plan = replace(planned.plan, cluster_uid=state.uid, inputs=locked.fingerprint())
    return Planned(plan, planned.work, desired)


def evaluate(
    desired: Desired,
    baseline: Baseline,
    opened: Mapping[str, OpenCatalog],
    contents: Mapping[str, Catalog],
    access: Access,
    upgrade: Upgrade | None = None,
    found: Sequence[Finding] = (),
) -> Planned:
    """`contents` is what the cluster will serve of each `opened` catalog."""
    state, upgrade = baseline.state, upgrade or Upgrade()
    priorities = {key_of(each): each.spec.priority for each in state.catalogs}
    sources = [
        Source(key, contents[name], spec.priority if spec else priorities.get(key, 0))
        for name, key in source_keys(desired).items()
        for spec in [desired.catalogs[name].spec]
    ]
    drafted = draft(desired, state, sources)
    others, unread = _other_catalogs(desired, state, drafted, contents, access)
    if others:
        drafted = draft(desired, state, [*sources, *others])

    routes = [route for each in drafted.transitions if (route := _route(each, baseline, opened))]
    gone = [
        (each.namespace, csv) for each in drafted.work.preparation.uninstall for csv in each.csvs
    ]
    client = access.client if state.live else None
    reviewed = review(routes, client, upgrade.kubernetes, upgrade.openshift, gone)
    more = {(each.namespace, each.package.name): reviewed[each.operator] for each in routes}
    for route in (each for each in routes if each.hops):
        faults = (p for each in opened.values() for p in each.catalog.tolerated)
        more[route.namespace, route.package.name] += tuple(
            finding("catalog-unread", f"{each.where}: {each.message}")
            for each in faults
            if each.package == route.package.name
        )
    for each in drafted.removals:
        more[each.namespace, each.package] = tuple(_removal(each, drafted, state, access))
    plan = finish(drafted, desired, baseline.name, [*found, *unread], more)
    return Planned(plan, drafted.work, desired)


def _moved(name: str, locked: Catalog, live: Catalog) -> Iterator[Finding]:
    details = []
    for package in locked.packages.values():
        now = live.packages.get(package.name)
        for channel in package.channels.values():
            there = now.channels.get(channel.name) if now else None
            old = {(each, package.bundles[each.name].image) for each in channel.entries}
            new = (
                {(e, now.bundles[e.name].image) for e in there.entries} if now and there else set()
            )
            if names := sorted({entry.name for entry, _ in old ^ new}):
                details.append(f"{package.name}, channel {channel.name}: {', '.join(names)}")
    if details:
        message = f"Catalog {name} has moved away from the lock. This plan uses what it serves now."
        yield finding("catalog-moved", message, details)


def _other_catalogs(
    desired: Desired,
    state: ClusterState,
    drafted: Draft,
    contents: Mapping[str, Catalog],
    access: Access,
) -> tuple[list[Source], list[Finding]]:
    """Undeclared catalogs matter only to a requirement, or to a neighbour that uses one."""
    known = {*source_keys(desired).values(), *map(key_of, leaving_catalogs(desired, state))}
    busy = {each.plan.namespace for each in drafted.transitions if each.moving}
    seen: set[str] = set()
    for namespace in (each for each in desired.namespaces if state.live and each.name in busy):
        packages = (
            contents[each.catalog].packages.get(each.package) for each in namespace.operators
        )
        bundles = (bundle for each in packages if each for bundle in each.bundles.values())
        ours = {each.package for each in namespace.operators}
        if any(p.type in _REQUIREMENTS for bundle in bundles for p in bundle.properties) or any(
            each.spec.package not in ours for each in state.namespace(namespace.name).subscriptions
        ):
            seen |= visible_from(namespace, desired, state)
    sources, unread = [], []
    for each in state.catalogs:
        if (key := key_of(each)) not in known and key.namespace in seen and not each.broken:
            try:
                catalog = access.served_catalog(key.name, key.namespace).catalog
                sources.append(Source(key, catalog, each.spec.priority))
            except OlmError as error:
                message = f"OLM may take dependencies from {key.namespace}/{key.name}, but {error}"
                unread.append(finding("catalog-unread", message))
    return sources, unread


def _route(each: Transition, baseline: Baseline, opened: Mapping[str, OpenCatalog]) -> Route | None:
    if each.operator is None:
        return None
    plan, catalog = each.plan, opened[each.operator.catalog]
    if not (package := catalog.catalog.packages.get(plan.package)):
        return None
    former = baseline.catalogs.get((plan.namespace, plan.package), catalog)
    start = former.catalog.packages[plan.package].bundles.get(each.start_csv)

    def contents(bundle: Bundle) -> BundleContents:
        return (former if bundle is start else catalog).contents(bundle)

    def summary(bundle: Bundle) -> BundleContents | None:
        return (former if bundle is start else catalog).summary(bundle)

    state = baseline.state
    live_csv = state.namespace(plan.namespace).manifests.get(each.start_csv) if state.live else None
    return Route(
        plan.name,
        plan.namespace,
        package,
        plan.channel,
        each.targets,
        start,
        live_csv,
        each.bundles,
        contents,
        summary,
        each.reinstall,
    )


def _removal(
    operator: Uninstall, drafted: Draft, state: ClusterState, access: Access
) -> Iterator[Finding]:
    live, name = state.namespace(operator.namespace), operator.namespace
    subscription = live.subscription(operator.package)
    policy = removal_of(subscription) if subscription and not operator.returning else Removal()
    crds = owned_crds(live.lineage(operator.package))
    # Those that go before it no longer use anything.
    earlier = drafted.removals[: drafted.removals.index(operator) + 1]
    gone = {(each.namespace, csv) for each in earlier for csv in each.csvs}
    staying = [
        (namespace, csv)
        for namespace, each in state.namespaces.items()
        for csv in each.csvs
        if (namespace, csv.name) not in gone
    ]
    counts, objects = dict.fromkeys(crds), None
    if state.live:
        from olm_components.cluster.removal import count_custom_resources, count_objects

        counts = {crd: count_custom_resources(access.client, crd) for crd in crds}
        objects = count_objects(access.client, name) if policy.delete_namespace else None
    shared = crds_in_use(csv for _, csv in staying)
    occupied = operator.namespace_needed or any(namespace == name for namespace, _ in staying)
    return describe_removal(policy, name, counts, shared, objects, occupied)
