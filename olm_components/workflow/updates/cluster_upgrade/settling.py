"""Finds the smallest moves in one namespace that give its operators what they need."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

from msgspec.structs import replace

from olm_components.model.wording import listed
from olm_components.planner.v0.legs import Leg, Test
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.updates.changes import Moves, moved
from olm_components.workflow.updates.cluster_upgrade.stage import Stage

# Each try is a plan, so these bound the legs of one operator, and their combinations.
_MOST_LEGS, _MOST_TRIES = 8, 32


@dataclass(frozen=True)
class Need:
    """What one operator needs of a step."""

    # Whether it may end at a bundle to which a neighbour's InstallPlan takes it.
    allows: Test
    # The legs that would do, the smallest first. None if it can stay.
    legs: Callable[[], Iterable[Leg]] | None = None
    reinstall: bool = False


def settle(stage: Stage, home: str, needs: Mapping[str, Need], opened: Opened) -> tuple[Moves, str]:
    """Return the first moves that OLM would make, or else why it would not make the smallest."""
    reinstall = [name for name, need in needs.items() if need.reinstall]
    refusals: dict[tuple[tuple[str, str, str], ...], str] = {}
    for legs in _tries(stage, home, needs, opened):
        key = tuple(sorted((name, leg.channel, leg.bundle.name) for name, leg in legs.items()))
        if key not in refusals:
            moves = {
                name: replace(moved(stage.pins[name], leg.bundle), channel=leg.channel)
                for name, leg in legs.items()
            }
            if not (why := stage.why_not(home, moves, opened, reinstall)):
                return moves, ""
            tried = (f"{name} {leg.bundle.version}" for name, leg in legs.items())
            refusals[key] = f"not {listed(tried)}: {why}"
    return {}, next(iter(refusals.values()), "")


def _tries(
    stage: Stage, home: str, needs: Mapping[str, Need], opened: Opened
) -> Iterator[dict[str, Leg]]:
    """Yield the smallest legs alone, then with the neighbours that OLM takes along, then more."""
    moving = {name: need.legs for name, need in needs.items() if need.legs}
    walked = []
    for width in (1, _MOST_LEGS):
        choices = product(*(islice(legs(), width) for legs in moving.values()))
        for choice in islice(choices, _MOST_TRIES):
            yield (legs := dict(zip(moving, choice, strict=True)))
            channels = {name: leg.channel for name, leg in legs.items()}
            if len(needs) == 1 or channels in walked:
                continue
            walked.append(channels)
            for stop in stage.together(home, channels, opened):
                if all(needs[name].allows(bundle) for name, bundle in stop.items()):
                    yield legs | {
                        name: Leg(channels.get(name, stage.pins[name].channel), bundle)
                        for name, bundle in stop.items()
                    }
