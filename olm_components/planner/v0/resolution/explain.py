"""Says why a resolution fails, holds an upgrade back or varies, and what would change that."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

from msgspec.structs import replace

from olm_components.model.constraints import Condition, PackageRange
from olm_components.model.wording import listed
from olm_components.planner.v0.resolution.channels import channel_order, version_of
from olm_components.planner.v0.resolution.conflict import Conflict, conflict_in
from olm_components.planner.v0.resolution.problem import Variables
from olm_components.planner.v0.resolution.solver import Need, mask_of, members
from olm_components.planner.v0.resolution.values import Choice, UnresolvableError

_SENTENCES_OF_A_KIND = 3
_STARTS_TRIED_EACH_WAY = 25


def failure(problem: Variables) -> str:
    conflict = conflict_in(problem, {})
    assert conflict, "only an unsatisfiable problem is explained"
    fixes = "; or ".join(_fixes(problem, conflict)) or "use a catalog with other versions"
    return " ".join([*_causes(problem, conflict), f"To fix it, {fixes}."])


def passed_over(problem: Variables, i: int, answer: int) -> str | None:
    """Say why Subscription i does not have its first option in the answer."""
    options = problem.needs[i][0].options
    best = problem.candidates[options[0]].offer.name
    alone = {i: Need.of(v for v in options if problem.candidates[v].offer.name == best)}
    if alone[i].mask & answer:
        return None
    # It may be possible in itself, and yet not beside what the other Subscriptions took.
    taken = (Need.of(members(n[0].mask & answer)) for n in problem.needs[: len(problem.requests)])
    if conflict := conflict_in(problem, alone) or conflict_in(
        problem, dict(enumerate(taken)) | alone
    ):
        return " ".join([f"{best} is held back.", *_causes(problem, conflict, unsaid=i)])
    return f"{best} is passed over while OLM's search backs out of another choice."


def differences(plans: Sequence[tuple[Choice, ...]]) -> tuple[str, ...]:
    """Describe each package on which the possible plans disagree."""

    def outcome(plan: tuple[Choice, ...], package: str) -> str:
        for choice in plan:
            if choice.bundle.package == package:
                # These matter only where OLM writes them into a Subscription.
                origin = f" (channel {choice.channel} of {choice.source})"
                return choice.bundle.name + origin * choice.generated
        return "nothing"

    packages = sorted({choice.bundle.package for plan in plans for choice in plan})
    outcomes = {p: dict.fromkeys(outcome(plan, p) for plan in plans) for p in packages}
    return tuple(
        f"For {package}, OLM's InstallPlan may hold {_either(possible)}: "
        "it weighs competing requirements in a random order."
        for package, possible in outcomes.items()
        if len(possible) > 1
    )


def _either(names: Iterable[str]) -> str:
    return " or ".join(listed(names).rsplit(" and ", 1))


def _names(problem: Variables, variables: Iterable[int]) -> list[str]:
    return list(dict.fromkeys(problem.candidates[v].offer.name for v in variables))


def _causes(problem: Variables, conflict: Conflict, unsaid: int | None = None) -> Iterator[str]:
    for i, options in conflict.subscriptions.items():
        if i != unsaid:
            needed = _either(_names(problem, options)) or "a channel with entries"
            yield f"The Subscription to {problem.requests[i].package} needs {needed}."
    for name in _names(problem, conflict.orphans):
        yield f"{name} is installed and belongs to no Subscription, so it must stay."
    for requirement, providers in conflict.providers.items():
        who = _names(problem, conflict.requirers[requirement])
        demand = f"{listed(who)} {'require' if who[1:] else 'requires'} {requirement}"
        if providers:
            yield f"{demand}, which only {_either(_names(problem, providers))} can provide."
        else:
            yield f"{demand}, which no visible catalog provides."
            yield from _near_misses(problem, requirement.condition)
    groups = [
        *conflict.subscriptions.values(),
        *zip(conflict.orphans),
        *conflict.providers.values(),
    ]
    offers = [problem.candidates[variable].offer for group in groups for variable in group]
    defects = (f"{offer.name} {offer.defect}." for offer in offers if offer.defect)
    for sentences in defects, _clashes(problem, groups):
        yield from islice(dict.fromkeys(sentences), _SENTENCES_OF_A_KIND)


def _clashes(problem: Variables, groups: Sequence[tuple[int, ...]]) -> Iterator[str]:
    """Name what two groups of options that exclude each other compete for."""
    for ours, theirs in combinations(groups, 2):
        others = mask_of(theirs) & ~mask_of(ours)
        if variable := next((v for v in ours if problem.rivals(v) & others), None):
            one = problem.candidates[variable].offer
            other = problem.candidates[next(members(problem.rivals(variable) & others))].offer
            shared = [claim for claim in one.claims if claim in other.claims]
            if one.package in shared:
                yield f"A namespace can hold only one bundle of {one.package}."
            elif shared:
                yield f"{one.name} and {other.name} cannot both provide {shared[0]}."


def _near_misses(problem: Variables, condition: Condition) -> Iterator[str]:
    for key, index in problem.catalogs.items():
        if unusable := sorted(
            name for names in index.matches(condition).values() for name in names
        ):
            yield f"Catalog {key} has {listed(unusable)}, but only as skipped entries."
        elif isinstance(condition, PackageRange):
            if package := index.catalog.packages.get(condition.package):
                found = sorted(
                    filter(None, (version_of(b.version) for b in package.bundles.values()))
                )
                span = " to ".join(dict.fromkeys(map(str, found[:1] + found[-1:])))
                yield f"Catalog {key} has {package.name} {span}."
            for broken in index.catalog.problems:
                if broken.package == condition.package:
                    yield f"In catalog {key} that package cannot be read: {broken.message}."


def _fixes(problem: Variables, conflict: Conflict) -> Iterator[str]:
    for i in conflict.subscriptions:
        if i not in problem.current and (starts := _other_starts(problem, i)):
            yield f"start {problem.requests[i].package} at {' or '.join(starts)}"
    for name in _names(problem, conflict.orphans):
        yield f"delete {name}, or have a Subscription adopt it"
    for requirement, providers in conflict.providers.items():
        if not providers:
            yield f"add a catalog that provides {requirement.condition}"
    if len(conflict.subscriptions) > 1:
        packages = listed(problem.requests[i].package for i in conflict.subscriptions)
        yield f"keep {packages} in separate namespaces"


def _other_starts(problem: Variables, i: int) -> list[str]:
    """Return the nearest newer and older versions from which the namespace would resolve."""
    request = problem.requests[i]
    package = problem.package(request)
    homes: dict[str, str] = {}
    for channel in sorted(channel_order(package), key=lambda name: name != request.channel):
        for entry in package.channels[channel].entries:
            homes.setdefault(entry.name, channel)
    versions = {name: v for name in homes if (v := version_of(package.bundles[name].version))}
    ordered = sorted(versions, key=versions.__getitem__)
    failed = next(iter(_names(problem, problem.needs[i][0].options)), "")
    if failed not in versions:
        return []

    def works(name: str) -> bool:
        requests = list(problem.requests)
        requests[i] = replace(request, channel=homes[name], starting_csv=name)
        try:
            return Variables(problem.catalogs, requests, problem.installed).solver().solvable()
        except UnresolvableError:
            return False

    at = ordered.index(failed)
    sides = ordered[at + 1 :], ordered[:at][::-1]
    nearest = [next(filter(works, side[:_STARTS_TRIED_EACH_WAY]), None) for side in sides]
    return [
        name if request.channel in ("", homes[name]) else f"{name} in channel {homes[name]}"
        for name in filter(None, nearest)
    ]
