"""Tells which Subscriptions and CSVs are an operator's children.

Some operators, such as ODF and ACM, create Subscriptions of their own. A stack lists those under
`children`, and what OLM installs for their sake counts as a child too.
"""

from collections.abc import Collection, Iterable, Sequence

from olm_components.model.catalog import Catalog, Property
from olm_components.model.manifest import OperatorKey
from olm_components.model.ownership import owner_of
from olm_components.model.v0.api import InstallPlan, Subscription, package_in
from olm_components.model.v0.desired import Desired, DesiredOperator
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.planner.v0.resolution import Choice, Resolution

# ACM's hub, under each of its names, labels the Subscription that it creates with its namespace.
_HUBS = ("advanced-cluster-management", "stolostron")
_HUB_NAMESPACE = "installer.namespace"

# A parent, with its namespace.
type Parent = tuple[str, DesiredOperator]


def listed_children(desired: Desired) -> dict[str, dict[str, Parent]]:
    """Return each child's parent, by the child's namespace and package. A pause covers both."""
    paused = {each.name for each in desired.namespaces if each.paused}
    found: dict[str, dict[str, Parent]] = {}
    for home in desired.namespaces:
        for operator in home.operators:
            for child in operator.children:
                if paused.isdisjoint((home.name, child.namespace)):
                    found.setdefault(child.namespace, {})[child.package] = home.name, operator
    return found


def creator_of(subscription: Subscription, state: ClusterState) -> OperatorKey | None:
    """Return the operator that has marked the Subscription as its own, as ODF and ACM do."""
    metadata = subscription.metadata
    owners = {each.name for each in metadata.owner_references if each.kind == "Subscription"}
    for each in state.namespace(metadata.namespace).subscriptions:
        if each.name in owners and each != subscription:
            return metadata.namespace, each.spec.package
    hub = metadata.labels.get(_HUB_NAMESPACE, "")
    for each in state.namespace(hub).subscriptions:
        if each.spec.package in _HUBS and each != subscription:
            return hub, each.spec.package
    return None


def children_in(
    live: NamespaceState, listed: Collection[str], plan: InstallPlan | None = None
) -> set[str]:
    """Return the listed packages, and those to which OLM has subscribed because they need them.

    A Subscription that a person or a stack made is never taken for one.
    """
    if not listed:
        return set()
    properties: dict[str, list[Property]] = {}
    bundles = [csv.properties for csv in live.csvs]
    for each in (*bundles, *(map(plan.properties, plan.csvs) if plan else ())):
        properties.setdefault(package_in(each)[0], []).extend(each)
    generated = {s.spec.package for s in live.subscriptions if s.generated and not owner_of(s)}
    return _with_needed(listed, properties, generated)


def with_dependencies(catalog: Catalog, listed: Collection[str]) -> set[str]:
    """Return those of the listed packages that a catalog has, and all that they may need of it."""
    if not listed:
        return set()
    properties = {
        name: [each for bundle in package.bundles.values() for each in bundle.properties]
        for name, package in catalog.packages.items()
    }
    return _with_needed(listed, properties, properties.keys()) & properties.keys()


def _with_needed(
    listed: Iterable[str], properties: dict[str, list[Property]], candidates: Collection[str]
) -> set[str]:
    offers = {name: _named(properties.get(name, ()), "") | {name} for name in candidates}
    found, new = set(), set(listed)
    while new:
        found |= new
        needs = {each for name in new for each in _named(properties.get(name, ()), ".required")}
        new = {name for name in offers if offers[name] & needs} - found
    return found


def _named(properties: Iterable[Property], suffix: str) -> set[object]:
    """Return the packages and APIs that are provided or, with the suffix, required."""
    names: set[object] = set()
    for each in properties:
        match each.value:
            case {"packageName": str(name)} if each.type == f"olm.package{suffix}":
                names.add(name)
            case {"kind": str(kind)} if each.type == f"olm.gvk{suffix}":
                names.add((str(each.value.get("group")), str(each.value.get("version")), kind))
    return names


def child_csvs(live: NamespaceState, listed: Collection[str], plan: InstallPlan) -> frozenset[str]:
    """Return those of a plan's CSVs that are for children, or are their new dependencies."""
    packages = children_in(live, listed, plan)
    found = frozenset(csv for csv in plan.csvs if package_in(plan.properties(csv))[0] in packages)
    return found | (plan.subscribes & plan.csvs) if found else found


def child_choices(steps: Iterable[Resolution], packages: Collection[str]) -> Sequence[Choice]:
    """Return the same of predicted plans, in their order. `packages` are from `children_in`."""
    known, found = set(packages), []
    for step in steps if packages else ():
        generated = {c.bundle.package: set(c.required_by) for c in step.choices if c.generated}
        while more := {name for name, by in generated.items() if by & known} - known:
            known |= more
        found += [each for each in step.choices if each.bundle.package in known]
    return found
