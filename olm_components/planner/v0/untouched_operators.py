"""Operators that a run does not touch: those that are paused, and those that are not ours."""

from collections.abc import Iterator, Sequence

from olm_components.model.codes import finding
from olm_components.model.plan import Action, OperatorPlan
from olm_components.model.v0.api import Subscription
from olm_components.model.v0.desired import Desired, DesiredNamespace
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.planner.pin_findings import PAUSED
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.namespace import hops_of, start_of
from olm_components.planner.v0.olm_changes import changing_catalogs
from olm_components.planner.v0.resolution import Resolver, SourceKey
from olm_components.planner.v0.steps import follow


def paused(namespace: DesiredNamespace, live: NamespaceState) -> Iterator[OperatorPlan]:
    for operator in namespace.operators:
        lineage = live.lineage(operator.package)
        version = lineage[-1].spec.version if lineage else None
        yield OperatorPlan(
            name=operator.name,
            namespace=namespace.name,
            package=operator.package,
            action=Action.UNCHANGED,
            from_=version,
            to=version,
            channel=operator.channel,
            catalog=operator.catalog,
            findings=(PAUSED,),
        )


def moved_by_catalogs(
    desired: Desired,
    state: ClusterState,
    catalogs: CatalogSet,
    leaving: Sequence[Subscription],
) -> Iterator[OperatorPlan]:
    """OLM upgrades an Automatic operator as soon as its catalog offers more, whoever owns it."""
    changing = changing_catalogs(desired, state)
    controlled = {each.name for each in desired.namespaces if each.operators and not each.paused}
    known = {each.key for each in catalogs.catalogs}
    for name, live in state.namespaces.items():
        rest = [each for each in live.subscriptions if each not in leaving]
        keys = {SourceKey(each.spec.source, each.spec.source_namespace) for each in rest}
        if name in controlled or not keys & changing or not all(s.automatic for s in rest):
            continue
        resolver = Resolver(name, catalogs.visible_from(name))
        # Without its catalog's content, a neighbour counts as staying where it is.
        unread = {s.spec.package for s in live.subscriptions if s not in rest} | {
            s.spec.package
            for s in rest
            if SourceKey(s.spec.source, s.spec.source_namespace) not in known
        }
        start = start_of(resolver, live, gone=frozenset(unread))
        steps = follow(start, (), {})
        for each in rest:
            if hops := hops_of(steps.choices(each.spec.package)):
                now = start.current(each.spec.package)
                message = (
                    f"It is Automatic and not under this run's control, so the new content of "
                    f"catalog {each.spec.source} moves it at once, with no check of its bundles."
                )
                yield OperatorPlan(
                    name=each.name,
                    namespace=name,
                    package=each.spec.package,
                    action=Action.UPGRADE if now else Action.INSTALL,
                    from_=now.version if now else None,
                    to=hops[-1].version,
                    channel=each.spec.channel,
                    hops=hops,
                    findings=(finding("automatic-upgrade", message),),
                )
