"""Follows OLM from what a namespace has to its pins, or says why it does not get there."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from olm_components.model.catalog import Package
from olm_components.model.codes import finding
from olm_components.model.plan import Finding
from olm_components.model.v0.desired import DesiredOperator
from olm_components.model.versions import is_lower
from olm_components.planner.pin_findings import below_installed
from olm_components.planner.v0.children import child_choices
from olm_components.planner.v0.resolution import (
    Choice,
    Installed,
    Request,
    Resolution,
    Resolver,
    UnresolvableError,
    bridges,
    held_back,
    walk,
)

# Blockers that removing the operator and installing its pin would get past.
CURED_BY_REINSTALL = frozenset({"downgrade", "pin-skipped", "pin-unreachable"})
_SERVE_LOCKED = "set `serve: locked` on its catalog"


@dataclass
class Steps:
    """The InstallPlans that OLM would make, and why they cannot be approved, if they cannot."""

    resolutions: list[Resolution] = field(default_factory=list)
    # By package.
    findings: dict[str, list[Finding]] = field(default_factory=dict)

    def choices(self, package: str) -> list[Choice]:
        return [c for step in self.resolutions for c in step.choices if c.bundle.package == package]

    def taken(self, package: str) -> list[Choice]:
        """Return a package's choices. A finding on any package holds up the whole namespace."""
        return [] if self.findings else self.choices(package)

    def add(self, package: str, found: Finding) -> None:
        if found not in self.findings.setdefault(package, []):
            self.findings[package].append(found)


@dataclass(frozen=True)
class Start:
    """A namespace once its Subscriptions are written, before any InstallPlan."""

    resolver: Resolver
    requests: Sequence[Request]
    installed: Sequence[Installed]
    # The packages of children, which may move along with the stack's own operators.
    children: Collection[str] = ()

    def current(self, package: str) -> Installed | None:
        names = {each.installed_csv for each in self.requests if each.package == package}
        return next((each for each in self.installed if each.name in names), None)


def follow(
    start: Start, operators: Sequence[DesiredOperator], packages: Mapping[str, Package]
) -> Steps:
    """Walk until every pin is met, or to the end if the operators are Automatic."""
    steps, failure = Steps(), ""
    pins = {each.package: each for each in operators if not each.automatic}
    away = {
        package
        for package, operator in pins.items()
        if not (now := start.current(package)) or now.name != operator.csv
    }
    resolutions = walk(start.resolver, start.requests, start.installed)
    try:
        while (away or not pins) and (step := next(resolutions, None)):
            steps.resolutions.append(step)
            met = (c.bundle for c in step.choices if c.bundle.package in away)
            away -= {each.package for each in met if each.name == pins[each.package].csv}
    except UnresolvableError as error:
        failure = str(error)

    for operator in operators:
        package = operator.package
        # One that is above its pin still requires what its newer version does. So the failure may
        # be its own doing, and only a reinstall can tell.
        above = (now := start.current(package)) and is_lower(operator.version, now.version)
        if package in away and (steps.choices(package) or not failure or above):
            steps.add(package, _missed(start, steps, operator, packages.get(package)))
        elif failure and (package in away or not pins):
            steps.add(package, finding("resolution-failed", failure))
        elif package in pins and (descent := _descent(start, steps, operator)):
            steps.add(package, descent)
    if not steps.findings:
        _side_effects(steps, start, operators)
    return steps


def on_offer(start: Start) -> dict[str, str]:
    """Return the version that OLM's next InstallPlan would bring to each package."""
    try:
        choices = start.resolver.resolve(start.requests, start.installed).choices
    except UnresolvableError:
        return {}
    return {each.bundle.package: each.bundle.version for each in choices}


def downgrade(operator: DesiredOperator, installed: str, more: str = "") -> Finding:
    consent = ""
    if operator.implied:
        dependents = " or ".join(operator.required_by)
        consent = f"set `allowReinstall` on {dependents}, which requires it, to that one's own pin"
    return below_installed(operator.version, installed, more, consent)


def _descent(start: Start, steps: Steps, operator: DesiredOperator) -> Finding | None:
    """An old entry's overly wide skipRange leads down, which its publisher never meant."""
    now = start.current(operator.package)
    edges = {each.edge for each in steps.choices(operator.package)}
    if now and edges == {"skipRange"} and is_lower(operator.version, now.version):
        return downgrade(operator, now.version)
    return None


def _missed(
    start: Start, steps: Steps, operator: DesiredOperator, package: Package | None
) -> Finding:
    now = start.current(operator.package)
    versions = [each.bundle.version for each in steps.choices(operator.package)]
    stops = [now.version, *versions] if now else versions
    reachable = f" Versions that can be reached: {', '.join(stops) or 'none'}."
    if now and is_lower(operator.version, now.version):
        return downgrade(operator, now.version, reachable)
    if above := next((v for v in versions if is_lower(operator.version, v)), None):
        return finding(
            "pin-skipped",
            f"OLM would jump over {operator.version}, to {above}.{reachable} "
            f"To stop at {operator.version}, {_SERVE_LOCKED}.",
        )
    cause = held_back(start.resolver, start.requests, start.installed, operator.package)
    if not cause:
        origin = f" from {stops[-1]}" if stops else ""
        cause = f"no upgrade in channel {operator.channel} leads there{origin}"
        if now and package and (ways := bridges(package, now, operator.channel)):
            channel, csv = ways[0]
            cause += f"; go to {package.bundles[csv].version} in channel {channel} first"
    # A locked catalog holds only the way to the pin, so finding no hop says nothing of the others.
    reachable = reachable if versions else ""
    return finding(
        "pin-unreachable",
        f"OLM would not get to {operator.version}: {cause.rstrip('.')}.{reachable}",
    )


def _side_effects(steps: Steps, start: Start, operators: Sequence[DesiredOperator]) -> None:
    """OLM makes one InstallPlan for the namespace, so approving it approves all that is in it."""
    managed = {each.package: each for each in operators}
    at = {package: now.name for package in managed if (now := start.current(package))}
    consented = child_choices(steps.resolutions, start.children)
    for step in steps.resolutions:
        asked, unasked = [], []
        for choice in (each for each in step.choices if each not in consented):
            bundle = choice.bundle
            operator = managed.get(bundle.package)
            if operator and (operator.automatic or at.get(bundle.package) != operator.csv):
                asked.append(bundle.package)
                at[bundle.package] = bundle.name
            else:
                unasked.append(choice)
        for package in asked or managed:
            for sentence in step.ambiguous:
                steps.add(package, finding("resolution-ambiguous", sentence))
            for choice in unasked:
                steps.add(package, _unasked(choice, managed.get(choice.bundle.package)))
        if unasked:
            return


def _unasked(choice: Choice, operator: DesiredOperator | None) -> Finding:
    name, version = choice.bundle.package, choice.bundle.version
    if choice.generated:
        return finding(
            "undeclared-dependency",
            f"On the way OLM would install {name} {version} from catalog {choice.source.name}, "
            f"and upgrade it unreviewed from then on. Declare {name} in this namespace.",
        )
    if operator:
        return finding(
            "neighbour-moves",
            f"Its InstallPlan would also take {name} past its pin {operator.version}, to "
            f"{version}. Raise that pin, give one of them its own namespace, or {_SERVE_LOCKED}.",
        )
    return finding(
        "neighbour-moves",
        f"Its InstallPlan would also move {name}, which this stack does not manage, to {version}. "
        f"Declare {name} too, or use another namespace.",
    )
