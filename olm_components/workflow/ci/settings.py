"""ci.yaml: which stacks CI deploys, gates and bumps, and what its jobs are given."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from olm_components.model.errors import did_you_mean
from olm_components.model.kubernetes import Fields
from olm_components.stack.convert import convert
from olm_components.stack.load import MAX_BYTES, STACK_NAME, stack_exists
from olm_components.stack.selection import Selection, Term
from olm_components.stack.tree import Node, read_tree

FILE = Path("ci.yaml")
BRANCH = r"\w[\w./-]*"
_Stack = Annotated[str, Meta(extra={"pattern": STACK_NAME, "meaning": "a stack's name"})]
# Both go into the workflows, where anything more could be an expression.
_Label = Annotated[str, Meta(extra={"pattern": r"\w[\w .:/=,+@-]*", "meaning": "a runner's label"})]
_TAKEN = "GITHUB_|RUNNER_|(STACK|STACKS|WAVE|BRANCH|OLM_ACCESS|OLM_REVIEWED_RUN)$"
_MEANING = "a name in capitals, other than those that GitHub and the workflows set"
_Name = Annotated[
    str, Meta(extra={"pattern": f"(?!{_TAKEN})[A-Z_][A-Z0-9_]*", "meaning": _MEANING})
]
Runner = _Label | tuple[_Label, ...]
HOSTED = "ubuntu-latest"
# GitHub runs so many jobs of one matrix.
MATRIX = 256
# The wait is a job, and GitHub's runners end one after six hours.
_LONGEST_SOAK = 5 * 3600
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_WaveName = Annotated[
    str,
    Meta(extra={"pattern": r"[a-z0-9][a-z0-9-]{0,19}", "meaning": "up to 20 of a-z, 0-9 and -"}),
]
_Duration = Annotated[
    str, Meta(extra={"pattern": r"[0-9]{1,6}[smh]", "meaning": "a time such as 90s, 30m or 2h"})
]


def _selection(labels: Mapping[str, str]) -> Selection:
    return Selection(terms=tuple(Term(key, value) for key, value in labels.items()))


class Wave(Fields, frozen=True):
    name: _WaveName
    # The labels of its stacks. With none, it takes all that are left.
    select: dict[str, str] = {}
    # How long its operators must stay ready before the next wave starts.
    soak: _Duration = ""
    parallel: Annotated[int, Meta(gt=0, le=MATRIX)] = 10
    # How many of its stacks may fail without halting the rollout.
    max_failures: Annotated[int, Meta(ge=0)] = 0
    gated: bool = False

    @property
    def soak_seconds(self) -> int:
        return int(self.soak[:-1]) * _SECONDS[self.soak[-1]] if self.soak else 0

    @property
    def environment(self) -> str:
        """Where a gated wave is approved."""
        return f"wave-{self.name}"

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.select.items() <= labels.items()


class Promotion(Fields, frozen=True):
    """A pull request that carries one stack's pins `into` a shared file, or to other stacks."""

    source: _Stack = field(name="from")
    into: str = ""
    to: tuple[_Stack, ...] = ()
    select: dict[str, str] = {}

    @property
    def target(self) -> Selection | Path:
        if self.into:
            return Path(self.into)
        return Selection(self.to) if self.to else _selection(self.select)

    @property
    def goal(self) -> str:
        return self.into or ", ".join(self.to or map(str, _selection(self.select).terms))


class PullRequests(Fields, frozen=True):
    """What the job that plans a pull request gets. It inherits no runner and no credentials."""

    runner: Runner = HOSTED
    oidc: bool = False
    secrets: tuple[_Name, ...] = ()


class CiSettings(Fields, frozen=True):
    branch: Annotated[str, Meta(extra={"pattern": BRANCH, "meaning": "a branch's name"})] = "main"
    deploy: tuple[_Stack, ...] = ()
    gated: tuple[_Stack, ...] = ()
    # They follow `deploy`. A stack is in the first of all these that has it.
    waves: tuple[Wave, ...] = ()
    bump: tuple[_Stack, ...] = ()
    promote: tuple[Promotion, ...] = ()
    system: Literal["github", "gitlab"] = "github"
    gate: Literal["reviewers", "manual"] = "reviewers"
    runner: Runner = HOSTED
    runners: dict[_Stack, Runner] = {}
    oidc: bool = False
    secrets: tuple[_Name, ...] = ()
    variables: tuple[_Name, ...] = ()
    registry_secret: _Name = ""
    pull_requests: PullRequests = PullRequests()
    # Off unless asked for: it shows what a private registry holds to every pull request.
    cache: bool = False

    def runner_of(self, stack: str) -> Runner:
        return self.runners.get(stack, self.runner)


def read_settings(root: Path) -> CiSettings:
    if not (root / FILE).exists():
        return CiSettings()
    tree = read_tree(root / FILE, MAX_BYTES)
    settings = convert(tree, CiSettings)
    for index, name in enumerate(settings.deploy):
        if name in settings.deploy[:index]:
            raise tree.at("deploy", index).error(f"{name} is listed twice")
    # A misspelt name here would let the real stack through without its gate.
    for index, name in enumerate(settings.gated):
        if name not in settings.deploy:
            hint = did_you_mean(name, settings.deploy)
            raise tree.at("gated", index).error(f"{name} is not under deploy; {hint}")
    _check_waves(tree, settings)
    _check_promotions(tree, settings)
    _check_order(tree, settings)
    _check_runners(tree, settings, root)
    return settings


def _check_waves(tree: Node, settings: CiSettings) -> None:
    for index, wave in enumerate(settings.waves):
        if wave.name in (each.name for each in settings.waves[:index]):
            raise tree.at("waves", index, "name").error(f"wave {wave.name} is listed twice")
        if wave.soak_seconds > _LONGEST_SOAK:
            raise tree.at("waves", index, "soak").error(
                "a soak takes 5h at most; gate the next wave"
            )


def _check_promotions(tree: Node, settings: CiSettings) -> None:
    for index, each in enumerate(settings.promote):
        if sum(map(bool, (each.into, each.to, each.select))) != 1:
            raise tree.at("promote", index).error("give exactly one of into, to and select")
    if len(settings.bump) > MATRIX:
        raise tree.at("bump").error(f"{MATRIX} stacks at most; bump a few, and promote from them")


def _check_order(tree: Node, settings: CiSettings) -> None:
    """Refuse what would overtake a stack or a wave whose manual gate does not hold up the run."""
    order = [
        *((("deploy", i), name, name in settings.gated) for i, name in enumerate(settings.deploy)),
        *((("waves", i), f"wave {wave.name}", wave.gated) for i, wave in enumerate(settings.waves)),
    ]
    for (_, before, waits), (where, name, gated) in pairwise(order):
        if (settings.system, settings.gate) == ("github", "manual") and waits and not gated:
            cause = f"{name} would not wait for the manual gate of {before}; gate it, or move it up"
            raise tree.at(*where).error(cause)


def _check_runners(tree: Node, settings: CiSettings, root: Path) -> None:
    stacks = (*settings.deploy, *settings.bump, *(each.source for each in settings.promote))
    runners: dict[tuple[str, ...], Runner] = {
        ("runner",): settings.runner,
        ("pullRequests", "runner"): settings.pull_requests.runner,
    }
    for name, runner in settings.runners.items():
        if name not in stacks and not (settings.waves and stack_exists(name, root)):
            cause = f"{name} is not under deploy or bump; {did_you_mean(name, stacks)}"
            raise tree.at("runners", name).error(cause)
        runners["runners", name] = runner
    for path, runner in runners.items():
        if not runner:
            raise tree.at(*path).error(f"{'.'.join(path)} needs at least one label")
