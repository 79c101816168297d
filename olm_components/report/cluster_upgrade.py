"""What an upgrade of the cluster asks of a stack, step by step, as text."""

import shlex
from collections.abc import Iterable, Iterator

from olm_components.model.cluster_upgrade import ClusterUpgrade, Move, Obstacle, Step, StepKind
from olm_components.model.wording import count, listed
from olm_components.report.escape import one_line
from olm_components.report.tables import columns

type _Row = tuple[str, str]


def render_upgrade(upgrade: ClusterUpgrade) -> str:
    parts = [[one_line(_verdict(upgrade))]]
    if any(step.kind is not StepKind.CLUSTER for step in upgrade.steps):
        parts += [list(_step(upgrade, n, step)) for n, step in enumerate(upgrade.steps, 1)]
    parts.append(list(columns(_remarks(upgrade))))
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def after_bump(upgrade: ClusterUpgrade) -> Iterator[str]:
    """Yield why `bump` has made its moves, and what is left to do once they are applied."""
    steps = list(upgrade.steps)
    if steps and steps[0].kind is not StepKind.CLUSTER:
        yield from (f"{each.operator}: {_sentence(each.reasons)}" for each in steps.pop(0).moves)
    yield from obstacle_lines(upgrade)
    yield from upgrade.notes
    if steps and not upgrade.stuck:
        later = next((each for each in steps if each.kind is not StepKind.CLUSTER), None)
        cluster = steps[0].kind is StepKind.CLUSTER
        todo = [f"upgrade the cluster to {upgrade.product} {steps[0].version}"] * cluster
        todo += [f"run `{_command(upgrade, later)}`"] if later else []
        yield f"Once the stack is applied, {', then '.join(todo)}."


def obstacle_lines(upgrade: ClusterUpgrade) -> Iterator[str]:
    for each in upgrade.stuck:
        yield f"{each.operator} {each.version} is stuck: {_sentence(each.reasons)}"
    for each in upgrade.unread:
        yield f"{each.operator} {each.version} was not checked: {_sentence(each.reasons)}"


def _verdict(upgrade: ClusterUpgrade) -> str:
    moving = {move.operator for step in upgrade.steps for move in step.moves}
    counts = {
        "must move": len(moving),
        "stuck": len({each.operator for each in upgrade.stuck}),
        "not checked": len(upgrade.unread),
    }
    told = [f"{count(number, 'operator')} {what}" for what, number in counts.items() if number]
    goal = f"{upgrade.product} {upgrade.version}" + " and its catalogs" * bool(upgrade.catalogs)
    if upgrade.clear:
        caveat = ", as far as the bundles could be read" * bool(upgrade.partly_read)
        return f"{upgrade.stack}: nothing stands in the way of {goal}{caveat}."
    return f"{upgrade.stack}: not ready for {goal}: {', '.join(told) or 'a step is blocked'}."


def _step(upgrade: ClusterUpgrade, number: int, step: Step) -> Iterator[str]:
    if step.kind is StepKind.CLUSTER:
        yield f"{number}. Upgrade the cluster to {upgrade.product} {step.version}."
        return
    pins = count(len(step.moves), "pin")
    if step.kind is StepKind.PINS:
        yield f"{number}. Move {pins}, and apply the stack."
    else:
        along = f" together with {pins}" * bool(step.moves)
        names = listed(upgrade.catalogs)
        yield one_line(f"{number}. Change catalog {names}{along}, and apply the stack.")
    rows = [row for move in step.moves for row in _move(step, move)]
    rows += [("BLOCKED", error) for error in step.errors]
    yield from (f"   {line}" for line in columns(rows))
    yield f"   $ {one_line(_command(upgrade, step))}"


def _move(step: Step, move: Move) -> Iterator[_Row]:
    if step.kind is StepKind.CATALOG:
        label = "REINSTALL" if move.reinstall else "WITH catalog"
    else:
        label = f"BEFORE {move.before}" if move.before else "ALONG"
    versions = move.to if move.to == move.from_ else f"{move.from_} -> {move.to}"
    channel = f" in channel {move.channel}" * (move.channel != move.from_channel)
    yield label, f"{move.operator} {versions}{channel}: {_sentence(move.reasons)}"
    yield from (("", f"First {edit}.") for edit in move.edits)


def _command(upgrade: ClusterUpgrade, step: Step) -> str:
    """Return the command line that makes the step."""
    option = "--openshift-version" if upgrade.product == "OpenShift" else "--kube-version"
    words = ["olmctl", "bump", upgrade.stack, option, upgrade.version]
    words += ["--current-version", step.version] if step.version else []
    for name, source in upgrade.catalogs.items():
        words += ["--catalog", f"{name}={source}"]
    return shlex.join(words)


def _remarks(upgrade: ClusterUpgrade) -> Iterator[_Row]:
    def each_of(label: str, obstacles: Iterable[Obstacle]) -> Iterator[_Row]:
        return ((label, f"{o.operator} {o.version}: {_sentence(o.reasons)}") for o in obstacles)

    yield from each_of("STUCK", upgrade.stuck)
    yield from each_of("NOT CHECKED", upgrade.unread)
    yield from each_of("ACCEPTED", upgrade.accepted)
    yield from (("CLAIM", f"{name}: {limit}.") for name, limit in upgrade.claims.items())
    if silent := upgrade.no_claim:
        subject = f"{count(len(silent), 'operator')} state{'s' * (len(silent) == 1)}"
        yield "NO CLAIM", f"{subject} no last version of {upgrade.product}: {listed(silent, 12)}."
    if partly := upgrade.partly_read:
        names = listed((each.operator for each in partly), 12)
        yield "PARTLY READ", f"Only the catalog's summary of {names} was checked."
        yield "", _sentence(partly[0].reasons)
    yield from (("NOTE", note) for note in upgrade.notes)


def _sentence(reasons: Iterable[str]) -> str:
    return f"{'; '.join(reasons).rstrip('.')}."
