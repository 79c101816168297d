"""Puts the moves, the change of catalogs and the cluster's own upgrade in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.cluster_upgrade import ClusterUpgrade, Move, Obstacle, Step, StepKind
from olm_components.model.errors import LineError
from olm_components.model.plan import Severity
from olm_components.model.platform import Platform, platform
from olm_components.model.removed_apis import NEWEST
from olm_components.planner.v0.checks.cluster_upgrade import BLOCKS
from olm_components.planner.v0.checks.platforms import stated_limit
from olm_components.planner.v0.legs import Stops
from olm_components.planner.v0.pins import exact_version, fits
from olm_components.stack.lock import LockedOperator
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.updates.changes import Moves
from olm_components.workflow.updates.cluster_upgrade.limits import Limits
from olm_components.workflow.updates.cluster_upgrade.needs import Outlook
from olm_components.workflow.updates.cluster_upgrade.settling import Need, settle
from olm_components.workflow.updates.cluster_upgrade.stage import Stage

# No limit that a bundle can state lies before this minor version of Kubernetes, OpenShift 4.1's.
_EARLIEST = 14


@dataclass(frozen=True)
class Request:
    target: Platform
    # The cluster's version now, `cluster` to ask it, or empty if it is not known.
    current: str
    # The new sources, by the catalogs' names. A stack passes over those that it does not declare.
    catalogs: Mapping[str, str]


@dataclass(frozen=True)
class Route:
    upgrade: ClusterUpgrade
    # Where the stack is after each step.
    stages: tuple[Stage, ...]


def find_route(locked: LockedStack, request: Request) -> Route:
    return _Finder(locked, request).run()


def _current(locked: LockedStack, request: Request) -> Platform | None:
    target, version = request.target, request.current
    if version == "cluster":
        from olm_components.cluster.v0.facts import read_facts

        facts = read_facts(locked.access.client, (), (), (), ())
        if not (version := facts.openshift_version if target.openshift else facts.kube_version):
            cause = facts.unread.get("ClusterVersion", "it has no ClusterVersion")
            raise LineError(f"the cluster does not tell its version of OpenShift: {cause}")
    current = platform(None, version) if target.openshift else platform(version, None)
    if current and current.kube.minor > target.kube.minor:
        raise LineError(f"the cluster is on {current.name}, which is later than {target.name}")
    return current


def _coming(locked: LockedStack, sources: Mapping[str, str]) -> Iterator[tuple[str, OpenCatalog]]:
    """Open the new catalogs, leaving out one that the stack has already changed to."""
    for name, source in sources.items():
        if entry := locked.stack.declaration.catalogs.get(name):
            opened = locked.access.reader.open(source)
            here = (
                entry.path and locked.stack.locate(entry.path).resolve() == Path(source).resolve()
            )
            if not (here or entry.image == source) or opened.digest != locked.opened[name].digest:
                yield name, opened


class _Finder:
    """Takes the cluster one stretch at a time, as far as its operators let it."""

    def __init__(self, locked: LockedStack, request: Request) -> None:
        self.stack, self.target = locked.stack, request.target
        self.coming = dict(_coming(locked, request.catalogs))
        self.sources = {name: request.catalogs[name] for name in self.coming}
        self.switched: dict[str, OpenCatalog] = {}
        self.refreshed = cache(lambda name: locked.refreshed([name])[name])
        current = _current(locked, request)
        # Without the cluster's version, moves are made at the last moment that would do for all.
        self.known = current is not None
        self.release = current or self.target.release(self.target.kube.minor - 1)
        self.stage, self.limits = Stage.first(locked), Limits(locked.stack.declaration.pull_bundles)
        self.excused: set[tuple[str, str]] = set()
        # Why OLM would not make the moves that each operator last needed.
        self.refused: dict[str, str] = {}
        self.steps: list[Step] = []
        self.stages: list[Stage] = []
        self.stuck: list[Obstacle] = []
        self.notes: list[str] = []

    def run(self) -> Route:
        accepted, last = tuple(self._accepted()), self.target.kube.minor
        while True:
            while self._move_pins():
                pass
            if (now := self.release.kube.minor) == last:
                if not self.coming:
                    break
                self._change_catalogs()
                continue
            outlooks = self._outlooks().values()
            if holding := [each for each in outlooks if each.lasts_until == now]:
                # Where only the new catalog has a way on, it has to come before the cluster.
                if any(each.coming and each.lands for each in holding):
                    self._change_catalogs()
                else:
                    self._give_up(holding)
                continue
            reach = min((each.lasts_until for each in outlooks), default=last)
            self.release, self.known = self.target.release(reach), True
            self._add(Step(kind=StepKind.CLUSTER, version=self.release.version), self.stage)
        return Route(self._upgrade(accepted), tuple(self.stages))

    def _accepted(self) -> Iterator[Obstacle]:
        """Yield what the stack accepts, as far as the policy of a plan lets it."""
        entries = self.stack.declaration.operators.values()
        if not any(each.code == BLOCKS for entry in entries for each in entry.accept):
            return
        for operator in self.stage.plan(self.stage.baseline, self.target).operators:
            for found in operator.findings:
                if found.code == BLOCKS and found.accepted:
                    running = self.stage.running[operator.name]
                    self.excused.add((operator.name, running.name))
                    yield Obstacle(operator.name, running.version, found.details)

    def _offered(self, catalog: str) -> OpenCatalog:
        return self.switched.get(catalog) or self.refreshed(catalog)

    def _outlooks(self) -> dict[str, Outlook]:
        common = self.stage, self.release, self.target, self.limits, self.excused
        return {
            name: Outlook(
                name, *common, partial(self._offered, pin.catalog), self.coming.get(pin.catalog)
            )
            for name, pin in self.stage.pins.items()
        }

    def _settled(
        self, needs: Mapping[str, Need], changing: Mapping[str, OpenCatalog]
    ) -> tuple[Moves, dict[str, OpenCatalog], dict[str, str]]:
        """Return the moves, the catalogs that they take, and why some operators cannot move."""
        moves: dict[str, LockedOperator] = {}
        opened, refused = {**self.stage.locked.opened, **changing}, dict[str, str]()
        for home, names in self.stage.namespaces.items():
            if moving := [name for name in names if needs[name].legs]:
                # A catalog keeps its digest unless something that moves needs the new one.
                used = {self.stage.pins[name].catalog for name in names} - changing.keys()
                fresh = opened | {catalog: self._offered(catalog) for catalog in used}
                found, why = settle(self.stage, home, {n: needs[n] for n in names}, fresh)
                if found:
                    moves, opened = moves | dict(found), fresh
                else:
                    refused |= dict.fromkeys(moving, why)
        return moves, opened, refused

    def _move_pins(self) -> bool:
        outlooks = self._outlooks()
        needs = {name: outlook.need_today() for name, outlook in outlooks.items()}
        moves, opened, self.refused = self._settled(needs, {})
        if moves:
            self._take(StepKind.PINS, self.stage.after(moves, opened), outlooks, [])
        return bool(moves)

    def _change_catalogs(self) -> None:
        """Change them all in one step, leaving behind the operators that cannot come along."""
        while True:
            outlooks = self._outlooks()
            found = {name: outlook.need_with_catalog() for name, outlook in outlooks.items()}
            needs = {name: need for name, need in found.items() if need}
            if homeless := [name for name in found if name not in needs]:
                self._leave_behind(outlooks, dict.fromkeys(homeless, ""))
                continue
            moves, opened, refused = self._settled(needs, self.coming)
            if not refused:
                break
            self._leave_behind(outlooks, refused)
        reinstall = [name for name in moves if needs[name].reinstall]
        self._take(
            StepKind.CATALOG, self.stage.after(moves, opened, reinstall), outlooks, reinstall
        )
        self.switched, self.coming = self.coming, {}

    def _give_up(self, holding: list[Outlook]) -> None:
        for each in holding:
            why = self.refused.get(each.name) or (
                f"no upgrade from it that {self.release.name} can install lasts longer"
            )
            reasons = (*each.too_old_for(self.target), why)
            self.stuck.append(Obstacle(each.name, each.running.version, reasons))
            self.excused.add((each.name, each.running.name))

    def _leave_behind(self, outlooks: Mapping[str, Outlook], refused: Mapping[str, str]) -> None:
        """Go on without these operators, and so without those that require them."""
        pins, left = self.stage.pins, {}
        for name, why in refused.items():
            outlook = outlooks[name]
            offered = outlook.coming and pins[name].package in outlook.coming.catalog.packages
            none = "the new catalog has no version that it can go to" if offered else ""
            left[name] = (*outlook.lost(), *filter(None, [why or none]))
        for name in (queue := list(left)):
            for other in self.stage.namespaces[pins[name].namespace]:
                if other not in left and pins[other].package in pins[name].required_by:
                    left[other] = (f"it requires {name}",)
                    queue.append(other)
        self.stuck += [Obstacle(n, outlooks[n].running.version, why) for n, why in left.items()]
        self.stage = self.stage.without(left)

    def _take(
        self, kind: StepKind, after: Stage, outlooks: Mapping[str, Outlook], reinstall: list[str]
    ) -> None:
        """Add the step that leads to a stage, with the errors of the plan that makes it."""
        moves = tuple(
            self._move(kind, outlook, after, name in reinstall)
            for name, outlook in outlooks.items()
            if name in after.pins
            and (after.running[name].name, after.pins[name].channel)
            != (outlook.running.name, outlook.pin.channel)
        )
        plan = after.plan(self.stage.baseline, self.release)
        errors = tuple(
            f"{subject}: {found.message} ({found.code})"
            for subject, findings in (
                (self.stack.name, plan.findings),
                *((each.name, each.findings) for each in plan.operators),
            )
            for found in findings
            if found.severity is Severity.ERROR and found.code != BLOCKS
        )
        version = self.release.version if self.known else ""
        self._add(Step(kind=kind, version=version, moves=moves, errors=errors), after)

    def _add(self, step: Step, after: Stage) -> None:
        self.steps.append(step)
        self.stages.append(after)
        self.stage = after

    def _move(self, kind: StepKind, outlook: Outlook, after: Stage, reinstall: bool) -> Move:
        name, old, new = outlook.name, outlook.running, after.running[outlook.name]
        reasons = list(outlook.too_old_for(self.target))
        deadline = self._deadline(outlook) if reasons else None
        stranded = kind is StepKind.PINS and not reasons and not outlook.lands
        if kind is StepKind.CATALOG:
            reasons += outlook.lost()
        if reinstall or stranded:
            reasons.append(f"the new catalog has no upgrade from {old.version}")
        if not reasons:
            follows = after.stops_of(name) is Stops.AT_THE_END
            reasons.append("it is Automatic" if follows else "it moves with its namespace")
        if deadline and not self.known:
            catalog = after.locked.opened[outlook.pin.catalog]
            latest = self.target.release(deadline.kube.minor - 1)
            if early := self.limits.too_new(catalog, new, latest):
                self.notes.append(
                    f"{name} {new.version} is not for {latest.name}: {early[0]}. If the cluster is "
                    "that old, it takes more steps. Give --current-version to get them."
                )
        return Move(
            operator=name,
            from_=old.version,
            to=new.version,
            from_channel=outlook.pin.channel,
            channel=after.pins[name].channel,
            reasons=tuple(reasons),
            before=deadline.version if deadline else "catalog" if stranded else "",
            reinstall=reinstall,
            edits=tuple(self._edits(name, after.pins[name], reinstall)),
        )

    def _deadline(self, outlook: Outlook) -> Platform:
        """Return the first release that what runs does not last until."""
        if self.known:
            return self.target.release(outlook.lasts_until + 1)
        catalog = self.stage.locked.opened[outlook.pin.catalog]
        releases = map(self.target.release, range(_EARLIEST, self.target.kube.minor + 1))
        first = next(r for r in releases if self.limits.too_old(catalog, outlook.running, r))
        # A limit that cannot be read bars every release alike.
        return self.target if first.kube.minor == _EARLIEST else first

    def _edits(self, name: str, pin: LockedOperator, reinstall: bool) -> Iterator[str]:
        declaration = self.stack.declaration
        if (home := declaration.namespaces.get(pin.namespace)) and home.paused:
            yield f"end the pause of namespace {pin.namespace}"
        if not (entry := declaration.operators.get(name)):
            return
        if not exact_version(entry.version) and not fits(pin.version, entry.version):
            yield f"widen its range {entry.version} to take in {pin.version}"
        if reinstall and entry.allow_reinstall.removeprefix("v") != pin.version:
            yield f"consent to the reinstall with `allowReinstall: {pin.version}`"

    def _upgrade(self, accepted: tuple[Obstacle, ...]) -> ClusterUpgrade:
        told = {each.operator for each in (*self.stuck, *accepted)}
        unread, partly_read, limits = list[Obstacle](), list[Obstacle](), {}
        for name, bundle in self.stage.running.items():
            read = self.limits.read(self.stage.locked.opened[self.stage.pins[name].catalog], bundle)
            if not read.whole:
                found = Obstacle(name, bundle.version, (read.problem,))
                (partly_read if read.contents else unread).append(found)
            if name not in told:
                limits[name] = stated_limit(bundle.properties, read.contents, self.target)
        if self.target.kube.minor > NEWEST:
            self.notes.append(
                f"Removed APIs are known up to Kubernetes 1.{NEWEST}. For later versions, only "
                "the removals that it announces were checked."
            )
        silent = {name for name, limit in limits.items() if not limit}
        return ClusterUpgrade(
            stack=self.stack.name,
            product=self.target.name.partition(" ")[0],
            version=self.target.version,
            catalogs=self.sources,
            clear=not (self.stuck or unread or any(s.moves or s.errors for s in self.steps)),
            steps=tuple(self.steps),
            stuck=tuple(self.stuck),
            accepted=accepted,
            unread=tuple(unread),
            partly_read=tuple(partly_read),
            claims={name: limit for name, limit in limits.items() if limit},
            no_claim=tuple(sorted(silent - {each.operator for each in unread})),
            notes=tuple(self.notes),
        )
