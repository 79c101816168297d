"""Narrows an unsatisfiable namespace down to the few demands that are to blame."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from olm_components.model.constraints import Requirement
from olm_components.planner.v0.resolution.problem import Variables
from olm_components.planner.v0.resolution.solver import Need, Solver, mask_of


class Conflict(Struct, frozen=True):
    """Demands that cannot all be met, although any fewer can."""

    # The options of each Subscription involved, by its number.
    subscriptions: dict[int, tuple[int, ...]]
    orphans: list[int]
    # For each requirement involved, the candidates that have it, and those that meet it.
    requirers: dict[Requirement, list[int]]
    providers: dict[Requirement, tuple[int, ...]]


def conflict_in(problem: Variables, narrowed: Mapping[int, Need]) -> Conflict | None:
    """`narrowed` leaves some of the Subscriptions fewer options than they have."""
    subscriptions = [narrowed.get(i, problem.needs[i][0]) for i in range(len(problem.requests))]
    owners: dict[Requirement, dict[int, Need]] = {}
    queue = [*problem.orphans, *(v for need in subscriptions for v in need.options)]
    seen = mask_of(queue)
    for variable in queue:
        requirements = problem.candidates[variable].offer.requirements
        for requirement, need in zip(requirements, problem.needs[variable], strict=True):
            owners.setdefault(requirement, {})[variable] = need
            if need.mask & ~seen:
                queue += [v for v in need.options if not seen >> v & 1]
                seen |= need.mask

    def impossible(anchors: Sequence[int], requirements: Iterable[Requirement]) -> bool:
        needs = [[need] for need in subscriptions] + [[] for _ in problem.candidates]
        for requirement in requirements:
            for variable, need in owners[requirement].items():
                needs[variable].append(need)
        return not Solver(anchors, needs, problem.rivals, problem.forbidden).solvable()

    if not impossible(problem.anchors, owners):
        return None
    anchors = _fewest(problem.anchors, lambda some: impossible(some, owners))
    culprits = _fewest(list(owners), lambda some: impossible(anchors, some))
    options = {i: subscriptions[i].options for i in anchors if i < len(subscriptions)}
    orphans = [anchor for anchor in anchors if anchor not in options]
    providers = {r: next(iter(owners[r].values())).options for r in culprits}
    involved = {v for group in (*options.values(), orphans, *providers.values()) for v in group}
    requirers = {r: [v for v in owners[r] if v in involved] for r in culprits}
    return Conflict(options, orphans, requirers, providers)


def _fewest[T](items: Sequence[T], enough: Callable[[Sequence[T]], bool]) -> list[T]:
    """Return a subset that is enough and has nothing to spare, favouring the earlier items."""
    kept = list(items)
    size = len(kept)
    while size:
        for end in range(len(kept), 0, -size):
            if enough(fewer := kept[: max(end - size, 0)] + kept[end:]):
                kept = fewer
        size //= 2
    return kept
