"""One namespace's Subscriptions, CSVs and visible catalogs, as variables for the solver."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import groupby, pairwise
from operator import or_

from msgspec import Struct

from olm_components.model.catalog import Package
from olm_components.model.constraints import ApiCondition, Condition
from olm_components.model.wording import listed
from olm_components.planner.v0.resolution.channels import channel_order, successors, unknown_channel
from olm_components.planner.v0.resolution.index import CatalogLookup
from olm_components.planner.v0.resolution.offers import Offer
from olm_components.planner.v0.resolution.solver import Need, Solver, mask_of
from olm_components.planner.v0.resolution.values import Edge, Request, SourceKey, UnresolvableError


class Candidate(Struct, frozen=True):
    """A bundle counts once for each channel and catalog that has it."""

    offer: Offer
    # None for an installed CSV.
    source: SourceKey | None = None
    channel: str = ""


class Variables:
    """Variable i is the Subscription `requests[i]`; the candidates are numbered after those."""

    def __init__(
        self,
        catalogs: Mapping[SourceKey, CatalogLookup],
        requests: Sequence[Request],
        installed: Sequence[Offer],
    ) -> None:
        """`catalogs` is in order of preference."""
        self.catalogs, self.requests = catalogs, requests
        self.installed = sorted(installed, key=lambda offer: offer.package)
        self.candidates: dict[int, Candidate] = {}
        self.needs: list[list[Need]] = [[] for _ in requests]
        # For each Subscription: its installed CSV, and the edges from that to its options.
        self.current: dict[int, int] = {}
        self.edges: list[dict[str, Edge]] = [{} for _ in requests]
        self._numbers: dict[Candidate, int] = {}
        self._unexplored: list[int] = []
        self._providers: dict[tuple[Condition, SourceKey | None], Need] = {}
        self._rivals: dict[int, int] = {}

        present = {offer.name: self._number(Candidate(offer)) for offer in installed}
        for i, request in enumerate(requests):
            if request.installed_csv in present:
                self.current[i] = present[request.installed_csv]
            self.needs[i] = [Need.of(self._options(i))]
        # Like OLM, read every candidate, even a sure loser: a broken one fails the resolution.
        for variable in self._unexplored:
            candidate = self.candidates[variable]
            self.needs[variable] = [
                self._meeting(requirement.condition, candidate.source)
                for requirement in candidate.offer.requirements
            ]
        self.orphans = [v for v in present.values() if v not in self.current.values()]
        self.anchors = [*range(len(requests)), *self.orphans]
        self.forbidden = mask_of(v for v, c in self.candidates.items() if c.offer.defect)

    def solver(self) -> Solver:
        return Solver(self.anchors, self.needs, self.rivals, self.forbidden)

    def answers(self) -> Iterator[int]:
        """Yield the sets of variables that OLM may arrive at, with repeats."""
        yield from self.solver().answers()
        if all(request.channel for request in self.requests):
            return
        # With no channel named, OLM takes a bundle from any channel that has it. From one in
        # which it is skipped, it meets nobody's requirement.
        wanted = reduce(or_, (need.mask for need in self._providers.values()), 0)
        needs = list(self.needs)
        for i in range(len(self.requests)):
            copies = groupby(needs[i][0].options, lambda v: self.candidates[v].offer)
            unlucky = (sorted(same, key=lambda v: wanted >> v & 1) for _, same in copies)
            needs[i] = [Need.of(v for same in unlucky for v in same)]
        if needs != self.needs:
            yield from Solver(self.anchors, needs, self.rivals, self.forbidden).answers()

    def rivals(self, variable: int) -> int:
        """Whatever shares a package or an API with a candidate, or replaces it, or the reverse."""
        if variable not in self._rivals:
            mask = 0
            if variable in self.candidates:
                for claim in self.candidates[variable].offer.claims:
                    mask |= self._holders[claim]
            for i in self.current:
                if self.needs[i][0].mask >> variable & 1:
                    mask |= self.needs[i][0].mask
            self._rivals[variable] = mask & ~(1 << variable)
        return self._rivals[variable]

    @cached_property
    def _holders(self) -> dict[str | ApiCondition, int]:
        holders: dict[str | ApiCondition, int] = {}
        for variable, candidate in self.candidates.items():
            bit = 1 << variable
            for claim in candidate.offer.claims:
                holders[claim] = holders.get(claim, 0) | bit
        return holders

    def _number(self, candidate: Candidate) -> int:
        variable = self._numbers.setdefault(candidate, len(self.needs))
        if variable == len(self.needs):
            self.candidates[variable] = candidate
            self.needs.append([])
            self._unexplored.append(variable)
        return variable

    def _options(self, i: int) -> list[int]:
        """Return what would satisfy a Subscription, best first. Staying put comes last."""
        request, edges = self.requests[i], self.edges[i]
        package = self.package(request)
        index = self.catalogs[request.source]
        channels = [request.channel] if request.channel else channel_order(package)
        found: dict[str, list[str]] = {}
        if i in self.current:
            csv = self.candidates[self.current[i]].offer.csv
            for channel in channels:
                ordered = index.chain(package.name, channel)
                for entry, edge in successors(ordered, csv.name, csv.version):
                    edges.setdefault(entry.name, edge)
                    found.setdefault(entry.name, [channel])
        elif request.starting_csv:
            found[request.starting_csv] = _channels_of_starting_csv(package, channels, request)
        else:
            for channel in channels:
                for entry in index.chain(package.name, channel):
                    found.setdefault(entry.name, [channel])
        if not request.channel:
            # OLM then looks each one up by name, and so finds it in every channel that has it.
            for channel in channels:
                for entry in package.channels[channel].entries:
                    if entry.name in found and channel not in found[entry.name]:
                        found[entry.name].append(channel)
        options = [
            self._number(Candidate(index.offer(package.name, name), request.source, channel))
            for name, holders in found.items()
            for channel in holders
        ]
        return [*options, self.current[i]] if i in self.current else options

    def package(self, request: Request) -> Package:
        if request.source not in self.catalogs:
            raise UnresolvableError(
                f"The Subscription to {request.package} names the catalog {request.source}, which "
                "its namespace cannot see. Use one in that namespace or in the global one."
            )
        package = self.catalogs[request.source].package(
            request.package, f"Catalog {request.source}"
        )
        if request.channel and request.channel not in package.channels:
            raise unknown_channel(package, request.channel)
        return package

    def _meeting(self, condition: Condition, home: SourceKey | None) -> Need:
        """Installed CSVs come first, then the requirer's own catalog, then the others."""
        if (condition, home) not in self._providers:
            present = [offer for offer in self.installed if offer.meets(condition)]
            for one, other in pairwise(present):
                if one.package == other.package:
                    raise UnresolvableError(
                        f"The installed {one.name} and {other.name} both provide {condition}, "
                        "and OLM cannot put them in order. Delete one of them."
                    )
            found = [Candidate(offer) for offer in present]
            for key in sorted(self.catalogs, key=lambda key: key != home):
                providers = self.catalogs[key].providers(condition)
                found += [Candidate(offer, key, channel) for channel, offer in providers]
            self._providers[condition, home] = Need.of(map(self._number, found))
        return self._providers[condition, home]


def _channels_of_starting_csv(package: Package, channels: list[str], request: Request) -> list[str]:
    """Any entry will do, even one that is skipped."""
    name = request.starting_csv

    def having(among: Sequence[str]) -> list[str]:
        return [c for c in among if any(e.name == name for e in package.channels[c].entries)]

    if found := having(channels):
        return found
    meant = [b.name for b in package.bundles.values() if b.version == name.removeprefix("v")]
    if others := having(channel_order(package)):
        hint = f"It is in channel {listed(others)}."
    elif meant:
        hint = f"The CSV with that version is named {meant[0]}."
    else:
        hint = f"It has {listed(e.name for e in reversed(package.channels[channels[0]].entries))}."
    where = f"Channel {request.channel} of package" if request.channel else "Package"
    raise UnresolvableError(f"{where} {package.name} has no {name} to start from. {hint}")
