"""From a namespace's Subscriptions and CSVs to its next InstallPlan, and the ones after that."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from olm_components.planner.v0.resolution import explain
from olm_components.planner.v0.resolution.index import index_of
from olm_components.planner.v0.resolution.offers import Offer
from olm_components.planner.v0.resolution.problem import Variables
from olm_components.planner.v0.resolution.solver import members
from olm_components.planner.v0.resolution.values import (
    Choice,
    Installed,
    Request,
    Resolution,
    UnresolvableError,
    VisibleCatalog,
)


class Resolver:
    def __init__(self, namespace: str, sources: Iterable[VisibleCatalog]) -> None:
        """`sources` are the namespace's own catalogs and, unless it excludes them, the global."""
        self.namespace = namespace
        self.sources = sorted(
            sources, key=lambda s: (-s.priority, s.key.namespace != namespace, s.key.name)
        )
        self._catalogs = {source.key: index_of(source.catalog) for source in self.sources}
        self._offers: dict[str, Offer] = {}

    def resolve(self, requests: Iterable[Request], installed: Iterable[Installed]) -> Resolution:
        """Return the InstallPlan that OLM makes next.

        Raises UnresolvableError where OLM would fail.
        """
        problem = self._problem(requests, installed)
        plans = list(_outcomes(problem).values())
        if all(choice.generated for choice in plans[0]):
            return Resolution((), unplanned=plans[0])
        return Resolution(plans[0], explain.differences(plans))

    def _problem(self, requests: Iterable[Request], installed: Iterable[Installed]) -> Variables:
        offers = []
        for csv in installed:
            if csv.name not in self._offers or self._offers[csv.name].csv != csv:
                self._offers[csv.name] = Offer(csv)
            offers.append(self._offers[csv.name])
        return Variables(self._catalogs, tuple(requests), offers)


def _outcomes(problem: Variables) -> dict[int, tuple[Choice, ...]]:
    """Return each answer that OLM may end on, with its plan."""
    answers = dict.fromkeys(problem.answers())
    if not answers:
        raise UnresolvableError(explain.failure(problem))
    plans = {answer: _choices(problem, answer) for answer in answers}
    # An attempt that changes no Subscription leaves no trace, and OLM keeps trying.
    moving = {a: plan for a, plan in plans.items() if not all(c.generated for c in plan)}
    return moving or plans


def _choices(problem: Variables, answer: int) -> tuple[Choice, ...]:
    taken = {v: problem.candidates[v] for v in members(answer) if v in problem.candidates}
    subscription = {
        variable: i
        for i in range(len(problem.requests))
        for variable in members(problem.needs[i][0].mask & answer)
    }
    choices = []
    for variable, candidate in taken.items():
        offer, i = candidate.offer, subscription.get(variable)
        replaces = problem.requests[i].installed_csv if i in problem.current else ""
        # A CSV whose skipRange covers its own version can win as its own successor.
        if candidate.source is None or offer.name == replaces:
            continue
        dependents = {
            other.offer.package or other.offer.name
            for v, other in taken.items()
            if v != variable and any(need.mask >> variable & 1 for need in problem.needs[v])
        }
        package = problem.catalogs[candidate.source].catalog.packages[offer.package]
        choices.append(
            Choice(
                bundle=package.bundles[offer.name],
                source=candidate.source,
                channel=candidate.channel,
                replaces=replaces,
                edge="install" if i is None else problem.edges[i].get(offer.name, "install"),
                generated=i is None,
                required_by=tuple(sorted(dependents)),
            )
        )
    return tuple(sorted(choices, key=lambda choice: choice.bundle.package))


def advance(
    requests: Iterable[Request], installed: Iterable[Installed], resolution: Resolution
) -> tuple[tuple[Request, ...], tuple[Installed, ...]]:
    """Return the namespace after an InstallPlan, with the Subscriptions that it generated."""
    choices = resolution.choices
    moved = {c.bundle.package: c.bundle.name for c in choices if not c.generated}
    after = [
        replace(r, installed_csv=moved[r.package]) if r.package in moved else r for r in requests
    ]
    after += [
        Request(c.bundle.package, c.source, c.channel, c.bundle.name, c.bundle.name)
        for c in choices
        if c.generated
    ]
    gone = {name for c in choices for name in (c.replaces, c.bundle.name)}
    staying = [csv for csv in installed if csv.name not in gone]
    return tuple(after), (*staying, *(Installed.from_bundle(c.bundle) for c in choices))


def walk(
    resolver: Resolver, requests: Sequence[Request], installed: Sequence[Installed]
) -> Iterator[Resolution]:
    """Yield each InstallPlan in turn, if every one were approved."""
    seen = set()
    while (resolution := resolver.resolve(requests, installed)).choices:
        state = frozenset(requests)
        if state in seen:
            names = ", ".join(choice.bundle.name for choice in resolution.choices)
            raise UnresolvableError(
                f"OLM would upgrade in a circle for ever, and is back at {names}. An older "
                "entry has an edge from a newer one: narrow its skipRange, or name a channel."
            )
        seen.add(state)
        yield resolution
        requests, installed = advance(requests, installed, resolution)


def held_back(
    resolver: Resolver, requests: Iterable[Request], installed: Iterable[Installed], package: str
) -> str | None:
    """Say why a Subscription does not take its preferred bundle next.

    None if it does, or has none.
    """
    problem = resolver._problem(requests, installed)
    answer = next(iter(_outcomes(problem)))
    for i, request in enumerate(problem.requests):
        if request.package == package:
            return explain.passed_over(problem, i, answer)
    return None
