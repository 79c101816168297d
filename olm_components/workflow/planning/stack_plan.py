"""The one way to a Plan, for `olmctl plan`, `pulumi preview` and `pulumi up` alike."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import BeyondExcerptError, Bundle, BundleContents, Catalog
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.manifest import CsvKey, Manifest, OperatorKey
from olm_components.model.objects import DesiredObject
from olm_components.model.plan import Action, Finding, Plan, Severity
from olm_components.model.properties import REQUIREMENTS
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.desired import Desired
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import Repair, Uninstall, Work
from olm_components.model.v1.observed import V1State
from olm_components.model.v1.work import Route
from olm_components.model.wording import count
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.csv_drift import csv_drift, was_edited
from olm_components.planner.v0.moved_catalogs import differences, moved_findings
from olm_components.planner.v0.olm_changes import key_of, leaving_catalogs, source_keys
from olm_components.planner.v0.placement import home_placement, planned_placement
from olm_components.planner.v0.predict import Prediction, predict
from olm_components.planner.v0.resolution import VisibleCatalog
from olm_components.planner.v0.verdict import judge, under_policy
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.both_olms import with_v1
from olm_components.workflow.planning.declared_objects import desired_objects, with_objects
from olm_components.workflow.planning.extension_routes import RouteReader
from olm_components.workflow.planning.lost_catalogs import lock_findings, with_whole_catalog
from olm_components.workflow.planning.object_checks import CheckedObjects, ObjectChecker
from olm_components.workflow.planning.read_paths import bundle_contents, check_paths
from olm_components.workflow.planning.removals import extension_removal, operator_removal


@dataclass(frozen=True)
class Baseline:
    """What a plan starts from."""

    # cluster, empty or git:REF.
    name: str
    state: ClusterState = field(default_factory=ClusterState)
    # For an assumed state: where the installed bundles came from, by namespace and package.
    catalogs: Mapping[OperatorKey, OpenCatalog] = field(default_factory=dict)
    objects: Sequence[DesiredObject] = ()
    # The stack that led to an assumed state.
    desired: Desired | None = None

    @classmethod
    def live(cls, access: Access) -> Baseline:
        from olm_components.cluster.v0.observe import observe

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
    objects: Sequence[DesiredObject]
    review: CheckedObjects
    # Of CSVs that were edited by hand.
    repairs: Sequence[Repair]
    # Every operator that goes, whether before the rollouts or after them.
    removals: Sequence[Uninstall]
    # Of the extensions that are not paused, by name: each one's route, and why it must be taken.
    routes: Mapping[str, tuple[Route, Sequence[str]]]


def plan_stack(locked: LockedStack, baseline: Baseline, upgrade: Upgrade | None = None) -> Planned:
    try:
        return _plan_stack(locked, baseline, upgrade)
    except BeyondExcerptError as error:
        return plan_stack(with_whole_catalog(locked, baseline.state, error), baseline, upgrade)


def _plan_stack(locked: LockedStack, baseline: Baseline, upgrade: Upgrade | None) -> Planned:
    state, declaration = baseline.state, locked.stack.declaration
    if state.live and declaration.cluster.uid not in ("", state.uid):
        raise locked.stack.error(
            ("cluster", "uid"),
            f"context {declaration.cluster.context} leads to another cluster, whose kube-system "
            f"has UID {state.uid}",
        )
    desired = locked.desired(state)
    objects = desired_objects(locked, desired, state)
    desired = with_objects(desired, objects)
    opened, contents = dict(locked.opened), dict(locked.contents)
    live = {key_of(each) for each in state.catalogs if state.live and not each.broken}
    for name, key in source_keys(desired).items():
        entry, snapshot = declaration.catalogs[name], locked.lock.catalogs[name].packages
        same = not entry.address or any(c.spec.address == entry.address for c in state.catalogs)
        indexed = entry.existing and entry.existing.image
        if (snapshot or indexed) and not entry.locked and key in live and same:
            # OLM resolves against what is served now, whatever the lock says.
            opened[name] = (
                locked.refreshed([name])[name]
                if indexed
                else locked.access.served_catalog(key.name, key.namespace)
            )
            contents[name] = opened[name].catalog
    stale = list(lock_findings(locked, desired, state))
    planned = evaluate(
        desired, baseline, opened, contents, locked.access, upgrade, objects, locked.contents, stale
    )
    plan = replace(planned.plan, cluster_uid=state.uid, inputs=locked.fingerprint())
    return dataclasses.replace(planned, plan=plan)


def evaluate(
    desired: Desired,
    baseline: Baseline,
    opened: Mapping[str, OpenCatalog],
    contents: Mapping[str, Catalog],
    access: Access,
    upgrade: Upgrade | None = None,
    objects: Sequence[DesiredObject] | None = None,
    as_locked: Mapping[str, Catalog] = {},
    of_the_lock: Sequence[Finding] = (),
) -> Planned:
    """Predict, read the bundles on the way, check them, and judge what is found.

    `contents` is what the cluster will serve of each `opened` catalog. `as_locked` is what the lock
    says of them, and so what was reviewed.
    """
    state, upgrade = baseline.state, upgrade or Upgrade()
    catalogs = CatalogSet(desired, state, contents)
    prediction = predict(desired, state, catalogs)
    others, unread_catalogs = _other_catalogs(
        desired, state, prediction, catalogs, contents, access
    )
    if others:
        prediction = predict(desired, state, CatalogSet(desired, state, contents, others))
    general = list(of_the_lock)
    if moved := {n: each for n, each in as_locked.items() if any(differences(each, contents[n]))}:
        reviewed = predict(desired, state, CatalogSet(desired, state, as_locked, others))
        general += moved_findings(moved, contents, reviewed.work, prediction.work)

    both = with_v1(
        prediction, desired, state, {name: each.catalog for name, each in opened.items()}
    )
    prediction = both.prediction

    unread_csvs: set[str] = set()
    catalog_of = {o.name: opened[o.catalog] for n in desired.namespaces for o in n.everyone}
    children = {c.path.operator: c for c in prediction.children if c.path}
    catalog_of |= {name: opened[child.catalog] for name, child in children.items()}
    paths = [
        _readable(path, catalog, baseline, desired.pull_bundles, unread_csvs)
        for path in (*prediction.paths, *(c.path for c in children.values() if c.path))
        if path.package.name in (catalog := catalog_of[path.operator]).catalog.packages
    ]
    gone = [
        (each.namespace, csv) for each in prediction.work.preparation.uninstall for csv in each.csvs
    ]
    client = access.client if state.live else None
    unread = (
        (Severity.WARNING if access.offline else Severity.ERROR) if desired.pull_bundles else None
    )
    olm_version = olm.version if (olm := desired.olm or state.olm) else ""
    compared = CheckedObjects()
    if objects is not None:
        checker = ObjectChecker(desired, state, baseline.objects, paths, client, unread)
        compared = checker.check(objects)
    general += compared.findings.get("", ())
    paths = _placed(paths, desired, state, compared)
    staying = _other_csvs(paths, state, prediction)
    found = check_paths(
        paths,
        client,
        upgrade.kubernetes,
        upgrade.openshift,
        gone,
        unread,
        olm_version,
        staying,
        desired.policy,
        access.memo,
    )
    general += found.get("", ())

    more: dict[OperatorKey, list[Finding]] = {}
    repairs: list[Repair] = []
    for path in paths:
        own = more[path.namespace, path.package.name] = list(found[path.operator])
        own += compared.findings.get(path.operator, ())
        if path.hops:
            own += (*unread_catalogs, *_tolerated(opened, path.package.name))
        # A child's CSV is its parent's to edit.
        for each in () if path.operator in children else _hand_edits(path, state, unread):
            (repairs if isinstance(each, Repair) else own).append(each)  # type: ignore[arg-type]
    moving = {wanted.package for _, wanted in desired.extensions}
    for removal in (each for each in prediction.removals if each.package not in moving):
        more[removal.namespace, removal.package] = list(
            operator_removal(removal, prediction, state, client)
        )
    for extension in both.leaving:
        more[extension.namespace, extension.package] = list(
            extension_removal(extension, prediction, state, client)
        )
    today, routes = datetime.now(UTC).date(), {}
    for path in (each for each in paths if each.olm == "v1"):
        outcome = both.outcomes[path.operator]
        reader = RouteReader(outcome, path, (state.v1 or V1State()).needs_account, client, today)
        routes[path.operator] = (route := reader.route()), outcome.pending
        more[path.namespace, path.package.name] += reader.findings(route)
    if unread_csvs and not desired.pull_bundles:
        message = (
            f"{count(len(unread_csvs), 'bundle')} went unread, as the stack says `pullBundles: "
            "false`. The blocking checks of each hop run on the cluster before it is approved."
        )
        general.append(
            finding("checks-skipped", message, sorted(unread_csvs), severity=Severity.WARNING)
        )

    plan = judge(prediction, desired, baseline.name, general, more, today, baseline.desired)
    goals = {
        name: replace(
            under_policy(goal, desired, today),
            unread=tuple(m.csv for step in goal.steps for m in step if m.csv in unread_csvs),
        )
        for name, goal in prediction.work.goals.items()
    }
    return Planned(
        plan,
        replace(prediction.work, goals=goals),
        desired,
        objects or (),
        compared,
        repairs,
        prediction.removals,
        routes,
    )


def _placed(
    paths: Sequence[UpgradePath], desired: Desired, state: ClusterState, compared: CheckedObjects
) -> list[UpgradePath]:
    placements = {}
    for namespace in desired.namespaces:
        listed = (identity for each in namespace.everyone for identity in each.objects)
        objects_change = any(identity in compared.differences for identity in listed)
        for extension in namespace.extensions:
            placements[extension.name] = home_placement(namespace, state, objects_change)
        for each in namespace.operators:
            placements[each.name] = planned_placement(
                each, namespace, desired, state, objects_change
            )
    # A child's path comes with its own.
    return [
        dataclasses.replace(path, placement=placements.get(path.operator, path.placement))
        for path in paths
    ]


def _other_csvs(
    paths: Sequence[UpgradePath], state: ClusterState, prediction: Prediction
) -> dict[CsvKey, Manifest]:
    """Return the cluster's CSVs that no path leads from or to, and that are not removed."""
    removed = (*prediction.removals, *prediction.work.preparation.uninstall)
    planned = {(each.namespace, csv) for each in removed for csv in each.csvs}
    for path in paths:
        lineage = state.namespace(path.namespace).lineage(path.package.name, path.package.bundles)
        planned |= {(path.namespace, each.name) for each in lineage}
    return {
        (namespace, name): csv
        for namespace, live in state.namespaces.items()
        for name, csv in live.manifests.items()
        if (namespace, name) not in planned
    }


def _tolerated(opened: Mapping[str, OpenCatalog], package: str) -> Iterator[Finding]:
    for problem in (each for catalog in opened.values() for each in catalog.catalog.tolerated):
        if problem.package == package:
            message = f"{problem.where}: {problem.message}"
            yield finding("catalog-unread", message, severity=Severity.WARNING)


def _hand_edits(
    path: UpgradePath, state: ClusterState, unread: Severity | None
) -> Iterator[Finding | Repair]:
    live = path.live_csv
    csv = state.namespace(path.namespace).csv(live["metadata"]["name"]) if live else None
    if not (live and csv and was_edited(csv)) or path.reinstall:
        return
    if path.start is None:
        message = (
            f"{csv.name} was edited on the cluster, and no catalog has it to put it back from."
        )
        yield finding("checks-skipped", message, severity=Severity.WARNING)
        return
    try:
        yield from csv_drift(csv, live, path.contents(path.start)) or ()
    except OlmError as error:
        message = f"{csv.name} was edited on the cluster, and its bundle could not be read."
        yield finding("checks-skipped", message, [str(error)], severity=unread or Severity.WARNING)


def _other_catalogs(
    desired: Desired,
    state: ClusterState,
    prediction: Prediction,
    catalogs: CatalogSet,
    contents: Mapping[str, Catalog],
    access: Access,
) -> tuple[list[VisibleCatalog], list[Finding]]:
    """Undeclared catalogs matter only to a requirement, or to a neighbour that uses one."""
    known = {*source_keys(desired).values(), *map(key_of, leaving_catalogs(desired, state))}
    moving = (Action.INSTALL, Action.UPGRADE, Action.BLOCKED)
    busy = {plan.namespace for plan in prediction.operators if plan.action in moving}
    seen: set[str] = set()
    for namespace in (each for each in desired.namespaces if state.live and each.name in busy):
        packages = (
            contents[each.catalog].packages.get(each.package) for each in namespace.operators
        )
        bundles = (bundle for each in packages if each for bundle in each.bundles.values())
        ours = {each.package for each in namespace.operators}
        if any(p.type in REQUIREMENTS for bundle in bundles for p in bundle.properties) or any(
            each.spec.package not in ours for each in state.namespace(namespace.name).subscriptions
        ):
            seen |= catalogs.homes_seen_from(namespace.name)
    sources, unread = [], []
    for each in state.catalogs:
        if (key := key_of(each)) not in known and key.namespace in seen and not each.broken:
            try:
                catalog = access.served_catalog(key.name, key.namespace).catalog
                sources.append(VisibleCatalog(key, catalog, each.spec.priority))
            except OlmError as error:
                message = f"OLM may take dependencies from {key.namespace}/{key.name}, but {error}"
                unread.append(finding("catalog-unread", message))
    return sources, unread


def _readable(
    path: UpgradePath, catalog: OpenCatalog, baseline: Baseline, pull: bool, unread: set[str]
) -> UpgradePath:
    """Give a path its catalog. `unread` gains each bundle that is asked for and cannot be read."""
    name, state = path.package.name, baseline.state
    former = baseline.catalogs.get((path.namespace, name), catalog)
    start = path.start or former.catalog.packages[name].bundles.get(path.installed_csv)

    def contents(bundle: Bundle) -> BundleContents:
        try:
            return bundle_contents(former if bundle is start else catalog, bundle, pull)
        except OlmError:
            unread.add(bundle.name)
            raise

    def summary(bundle: Bundle) -> BundleContents | None:
        return (former if bundle is start else catalog).summary(bundle)

    manifests = state.namespace(path.namespace).manifests if state.live else {}
    return dataclasses.replace(
        path,
        # The cluster may serve only a part of it.
        package=catalog.catalog.packages[name],
        start=start,
        live_csv=manifests.get(path.installed_csv),
        contents=contents,
        summary=summary,
    )
