"""ci.yaml: which stacks CI deploys, gates and bumps, and what its jobs are given."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from olm_components.model.errors import did_you_mean
from olm_components.model.kubernetes import Fields
from olm_components.stack.convert import convert
from olm_components.stack.load import MAX_BYTES, STACK_NAME
from olm_components.stack.tree import Node, read_tree

FILE = Path("ci.yaml")
BRANCH = r"\w[\w./-]*"
_Stack = Annotated[str, Meta(extra={"pattern": STACK_NAME, "meaning": "a stack's name"})]
# Both go into the workflows, where anything more could be an expression.
_Label = Annotated[str, Meta(extra={"pattern": r"\w[\w .:/=,+@-]*", "meaning": "a runner's label"})]
_TAKEN = "GITHUB_|RUNNER_|(STACK|BRANCH|OLM_ACCESS|OLM_REVIEWED_RUN)$"
_MEANING = "a name in capitals, other than those that GitHub and the workflows set"
_Name = Annotated[
    str, Meta(extra={"pattern": f"(?!{_TAKEN})[A-Z_][A-Z0-9_]*", "meaning": _MEANING})
]
Runner = _Label | tuple[_Label, ...]
_HOSTED = "ubuntu-latest"


class PullRequests(Fields, frozen=True):
    """What the job that plans a pull request gets. It inherits no runner and no credentials."""

    runner: Runner = _HOSTED
    oidc: bool = False
    secrets: tuple[_Name, ...] = ()


class CiSettings(Fields, frozen=True):
    branch: Annotated[str, Meta(extra={"pattern": BRANCH, "meaning": "a branch's name"})] = "main"
    deploy: tuple[_Stack, ...] = ()
    gated: tuple[_Stack, ...] = ()
    bump: tuple[_Stack, ...] = ()
    gate: Literal["reviewers", "manual"] = "reviewers"
    runner: Runner = _HOSTED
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
    _check_order(tree, settings)
    _check_runners(tree, settings)
    return settings


def _check_order(tree: Node, settings: CiSettings) -> None:
    """Refuse a stack that would overtake one whose manual gate does not hold up the run."""
    for index, (before, name) in enumerate(pairwise(settings.deploy), 1):
        if settings.gate == "manual" and before in settings.gated and name not in settings.gated:
            cause = f"{name} would not wait for the manual gate of {before}; gate it, or move it up"
            raise tree.at("deploy", index).error(cause)


def _check_runners(tree: Node, settings: CiSettings) -> None:
    stacks = (*settings.deploy, *settings.bump)
    runners: dict[tuple[str, ...], Runner] = {
        ("runner",): settings.runner,
        ("pullRequests", "runner"): settings.pull_requests.runner,
    }
    for name, runner in settings.runners.items():
        if name not in stacks:
            cause = f"{name} is not under deploy or bump; {did_you_mean(name, stacks)}"
            raise tree.at("runners", name).error(cause)
        runners["runners", name] = runner
    for path, runner in runners.items():
        if not runner:
            raise tree.at(*path).error(f"{'.'.join(path)} needs at least one label")
