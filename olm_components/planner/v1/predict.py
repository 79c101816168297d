"""Plans one operator under OLM v1, before any bundle is read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from olm_components.model.catalog import Bundle, Package
from olm_components.model.codes import V1_CODES, finding
from olm_components.model.ownership import LABELS, OBJECTS, ON_REMOVAL, owner_of
from olm_components.model.plan import Action, Finding, Hop, OperatorPlan
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.desired import DesiredExtension
from olm_components.model.v1.extension import InstalledBundle, exact
from olm_components.model.v1.observed import LiveExtension
from olm_components.model.v1.work import Settings
from olm_components.model.versions import Version, is_lower
from olm_components.planner.other_tools import handover
from olm_components.planner.pin_findings import PAUSED, below_installed
from olm_components.planner.v1.checks.moving import channel_findings
from olm_components.planner.v1.manifests import records, request_of
from olm_components.planner.v1.resolver import under_pin
from olm_components.planner.v1.route import Leg, entries_of, route, ways
from olm_components.planner.v1.status import trouble_of

_KEPT = "CRDs and custom resources stay."


@dataclass(frozen=True)
class Outcome:
    wanted: DesiredExtension
    plan: OperatorPlan
    path: UpgradePath
    # The ClusterExtension that stays, and the one that is removed first.
    live: LiveExtension | None
    removed: LiveExtension | None
    # Whether the catalog still lists the pin.
    offered: bool
    # Why the rollout must run.
    pending: tuple[str, ...]


def move_finding(to: str, version: str, allowed: str) -> Finding:
    """Describe a move to the other OLM, or ask for the consent to it."""
    how = f"is removed and installed again at {version}, so it is down meanwhile. {_KEPT}"
    if allowed == version:
        return finding("reinstall", f"Moves to OLM {to}: it {how}")
    message = f"To move to OLM {to}, it {how} To allow that, add `allowReinstall: {version}`."
    return V1_CODES.finding("v1-reinstall-needed", message)


def plan_extension(
    wanted: DesiredExtension,
    settings: Settings,
    package: Package,
    live: LiveExtension | None,
    former: InstalledBundle | None,
) -> Outcome:
    """`former` is the same package as it runs under OLM v0, if it does."""
    way = _Way(wanted, settings, package, live)
    start = live.installed if live else None
    offered = any(entry.name == wanted.csv for entry in entries_of(package, wanted.channel))
    if former and not live:
        start = former
        way.found.append(move_finding("v1", wanted.version, wanted.allow_reinstall))
    way.find(offered)
    changes = list(_changes(way.live, settings, way.legs)) if way.live else []
    found = [*way.found, *changes, *(_ownership(live, settings.owner) if live else ())]
    if way.legs:
        found += channel_findings(wanted.channel)
    if way.legs or way.blocked:
        action = Action.UPGRADE if way.live and way.live.installed else Action.INSTALL
    else:
        action = Action.RECONFIGURE if changes else Action.UNCHANGED
    hops = tuple(Hop(b.name, b.version, b.image, edge) for b, edge in way.legs)
    plan = OperatorPlan(
        name=wanted.name,
        namespace=settings.namespace,
        package=wanted.package,
        action=action,
        from_=start.version if start else None,
        to=wanted.version,
        channel=wanted.channel,
        catalog=wanted.catalog,
        hops=hops,
        findings=tuple(found),
        olm="v1",
    )
    path = UpgradePath(
        wanted.name,
        settings.namespace,
        package,
        wanted.channel,
        (),
        tuple(leg.bundle for leg in way.legs),
        installed_csv=start.name if start else "",
        start=running_bundle(live, package) if live else None,
        reinstall=bool(start) and action is Action.INSTALL,
        olm="v1",
        former_olm="v0" if former and not live else "",
    )
    removed = None if way.live else live
    return Outcome(wanted, plan, path, way.live, removed, offered, _pending(plan, way))


def plan_paused(
    wanted: DesiredExtension, namespace: str, package: Package, live: LiveExtension | None
) -> OperatorPlan:
    """Plan no change, but block a rebuild in its catalog, on which v1 acts despite the pause."""
    found, version = [PAUSED], None
    if live and (here := live.installed):
        version, steps = here.version, under_pin(package, wanted.channel, here.version, here).steps
        if steps or (here.name in package.bundles and running_bundle(live, package)):
            message = (
                f"Catalog {wanted.catalog} has another bundle for its pin {version}, which OLM v1 "
                "applies at once and unchecked. End the pause, or keep the catalog as it was."
            )
            found.append(V1_CODES.finding("v1-pin-inexact", message))
    return OperatorPlan(
        name=wanted.name,
        namespace=namespace,
        package=wanted.package,
        action=Action.UNCHANGED,
        from_=version,
        to=version,
        channel=wanted.channel,
        catalog=wanted.catalog,
        findings=tuple(found),
        olm="v1",
    )


def running_bundle(live: LiveExtension, package: Package) -> Bundle | None:
    """Return the installed bundle, if the catalog lacks it or has it from another image."""
    if not (live.installed and live.image):
        return None
    known = package.bundles.get(live.installed.name)
    if known and known.image == live.image:
        return None
    return Bundle(live.installed.name, package.name, live.installed.version, live.image)


def _pending(plan: OperatorPlan, way: _Way) -> tuple[str, ...]:
    """Say why the rollout must run. With no reason, `pulumi up` leaves the extension alone."""
    if plan.hops:
        first = plan.from_ if plan.action is Action.UPGRADE else "install"
        return (f"{plan.name}: {' -> '.join([str(first), *(hop.version for hop in plan.hops)])}",)
    notes = way.live.metadata.annotations if way.live else {}
    if plan.action is not Action.UNCHANGED or notes.get(OBJECTS) != records(way.settings)[OBJECTS]:
        return (f"{plan.name}: {Action.RECONFIGURE}",)
    return tuple(f"{plan.name}: not ready" for each in plan.findings if each.code == "not-ready")


@dataclass
class _Way:
    """Finds the hops. `live` becomes None if the ClusterExtension must be removed first."""

    wanted: DesiredExtension
    settings: Settings
    package: Package
    live: LiveExtension | None
    legs: list[Leg] = field(default_factory=list)
    found: list[Finding] = field(default_factory=list)
    blocked: bool = False

    def find(self, offered: bool) -> None:
        wanted, live = self.wanted, self.live
        consents = wanted.allow_reinstall == wanted.version
        stays = live and live.installed and live.installed.name == wanted.csv
        if live and live.version and is_lower(wanted.version, live.version) and not consents:
            return self._block(below_installed(wanted.version, live.version))
        if live and live.metadata.deletion_timestamp:
            self._start_over("Its ClusterExtension is being deleted.")
        elif live and live.namespace != self.settings.namespace:
            self.live = None
            message = f"Moves from namespace {live.namespace}: it is removed there first, then "
            message += f"installed here at {wanted.version}. {_KEPT}"
            self.found.append(finding("namespace-move", message))
        elif live and live.installed:
            trouble = trouble_of(live, resolves=offered or not stays)
            if consents and trouble and not stays:
                self._start_over(f"{trouble.rstrip('.')}.")
            else:
                self.found += [finding("not-ready", f"{trouble.rstrip('.')}.")] if trouble else []
                self._upgrade(live, live.installed, consents)
        if not (self.live and self.live.installed):
            self._install(offered)
        return None

    def _install(self, offered: bool) -> None:
        if offered:
            self.legs = [Leg(self.package.bundles[self.wanted.csv], "install")]
        else:
            message = f"Channel {self.wanted.channel} no longer has {self.wanted.version}."
            self._block(finding("pin-unreachable", message))

    def _upgrade(self, live: LiveExtension, here: InstalledBundle, consents: bool) -> None:
        wanted, package = self.wanted, self.package
        legs = [] if here.name == wanted.csv else route(package, wanted.channel, here, wanted.csv)
        if legs is None:
            if consents:
                return self._start_over(f"OLM cannot go from {here.version} to the pin.")
            ends = (each[-1].bundle.version for each in ways(package, wanted.channel, here, bool))
            reachable = ", ".join([here.version, *sorted(ends, key=Version.tolerant)])
            message = (
                f"OLM would not get to {wanted.version}: no edges in channel {wanted.channel} lead "
                f"there. Versions that can be reached: {reachable}."
            )
            return self._block(finding("pin-unreachable", message))
        # Under the pin that it has now, v1 acts as soon as the catalog is written.
        unasked = under_pin(package, wanted.channel, here.version, here).steps
        if unasked and [each.bundle for each in unasked] != [each.bundle for each in legs[:1]]:
            other = unasked[0].bundle
            message = (
                f"No pin holds it: for {exact(here.version)}, OLM v1 would take {other.name}. "
                f"Pin {other.version} first."
            )
            return self._block(V1_CODES.finding("v1-pin-inexact", message))
        listed = any(entry.name == here.name for entry in entries_of(package, wanted.channel))
        rebuilt = listed and running_bundle(live, package)
        self.legs = [Leg(package.bundles[here.name], "rebuild"), *legs] if rebuilt else legs
        return None

    def _start_over(self, why: str) -> None:
        self.live = None
        how = "Its ClusterExtension is deleted and made again, so it is down meanwhile."
        self.found.append(finding("reinstall", f"{why} {how} {_KEPT}"))

    def _block(self, found: Finding) -> None:
        self.found.append(found)
        self.blocked = True


def _ownership(live: LiveExtension, owner: str) -> Iterator[Finding]:
    if (holder := owner_of(live)) not in ("", owner):
        message = (
            f"ClusterExtension {live.name} is managed by {holder}. To take it over, remove its "
            "olm-components.io/owner annotation."
        )
        yield finding("owned-elsewhere", message)
    yield from handover("ClusterExtension.olm.operatorframework.io", live.metadata)


def _changes(live: LiveExtension, settings: Settings, legs: list[Leg]) -> Iterator[Finding]:
    """Yield what writing the ClusterExtension changes, beside the hops."""
    if not owner_of(live):
        message = f"Takes over ClusterExtension {live.name}, which was made outside this stack."
        yield finding("adopted", f"{message} It is pinned, and selects this stack's catalog.")
        return
    has, wanted = live.request, request_of(settings, live.version or "")
    if has.channels != wanted.channels:
        old, new = (", ".join(each.channels) or "any" for each in (has, wanted))
        yield finding("channel-switch", f"Its channel goes from {old} to {new}.")
    if has.selector != wanted.selector:
        yield finding("catalog-switch", f"It now selects ClusterCatalog {settings.catalog}.")
    notes, due = live.metadata.annotations, records(settings)
    if notes.get(ON_REMOVAL) != due[ON_REMOVAL]:
        yield finding("config-changed", "Its onRemoval policy changes.")
    if (
        notes.get(LABELS) != due[LABELS]
        or not settings.labels.items() <= live.metadata.labels.items()
    ):
        yield finding("config-changed", "The labels of its ClusterExtension change.")
    # A rollout that was interrupted leaves the pin of its next hop.
    pins = {wanted.version, *(exact(leg.bundle.version) for leg in legs)}
    edits = [f"version {has.version or 'any'}"] * (has.version not in pins)
    edits += ["upgradeConstraintPolicy SelfCertified"] * has.self_certified
    edits += ["its CRD preflight off"] * (not live.preflight and not legs)
    if edits:
        yield finding(
            "drift", f"Its ClusterExtension has {' and '.join(edits)}, which is put back."
        )
