"""`pulumi up` for one stack, once it is safe to run unattended."""

import os
import shutil
import subprocess
from pathlib import Path

from olm_components.model.errors import OlmError
from olm_components.model.plan import Plan
from olm_components.stack.load import MAX_BYTES, find_stack
from olm_components.stack.tree import read_tree
from olm_components.workflow.ci.affected import differing, touches
from olm_components.workflow.ci.github import GitHub
from olm_components.workflow.ci.log import on_github, warn
from olm_components.workflow.ci.review import plan_file
from olm_components.workflow.ci.settings import FILE, CiSettings, read_settings
from olm_components.workflow.ci.waves import REGENERATE, wave_of
from olm_components.workflow.git import GitError, object_id
from olm_components.workflow.planning import saved
from olm_components.workflow.workspace import Workspace

# Says that a file:// back end is on a disk that outlives the job.
DURABLE_FILES = "OLM_DURABLE_FILE_STATE"
# A rollout holds one of Pulumi's slots while it only waits, and a small runner has eight.
PARALLEL = 64
# Set by the Approve workflow alone.
_REVIEWED = "OLM_REVIEWED_RUN"


def _check_backend(root: Path) -> None:
    """Refuse state that ends with the runner: nothing could update or remove what it made."""
    declared = read_tree(root / "Pulumi.yaml", MAX_BYTES).get("backend", "url")
    url = os.environ.get("PULUMI_BACKEND_URL") or str(declared.value if declared else "")
    local = url.lower().startswith(("file:", "mem:"))
    vouched = url.startswith("file:///") and os.environ.get(DURABLE_FILES) == "true"
    if not url or (local and not vouched):
        raise OlmError(
            "Pulumi's state would be lost with this job. Set PULUMI_BACKEND_URL to a durable back "
            f"end, such as s3://bucket; for a file:/// path that is kept, also {DURABLE_FILES}=true"
        )


def _environment(settings: CiSettings) -> dict[str, str]:
    """Return our variables without the empty ones that CI makes of secrets that are not set.

    Pulumi would take an empty passphrase, and encrypt with it.
    """
    named = {*settings.secrets, *settings.variables}
    return {
        name: value
        for name, value in os.environ.items()
        if value or not (name.startswith("PULUMI_") or name in named)
    }


def _github(workspace: Workspace, question: str) -> GitHub | None:
    """Return the API, or warn that the step has no token, as in the first release's workflows."""
    if os.environ.get("GITHUB_TOKEN"):
        return GitHub()
    warn(workspace.progress, f"Without GITHUB_TOKEN, nothing checks {question}: {REGENERATE}.")
    return None


def _check_gate(workspace: Workspace, stack: str, gate: str, settings: CiSettings) -> None:
    """Refuse a gated stack for which nobody was asked: GitHub makes up a missing environment."""
    if settings.gate == "manual":
        if not os.environ.get(_REVIEWED):
            raise OlmError(
                f"{stack} has a manual gate, so only the Approve workflow deploys it. "
                f"If there is none, {REGENERATE}. Nothing was changed."
            )
    elif (github := _github(workspace, "the gate")) and not github.has_reviewers(gate):
        raise OlmError(
            f"{stack} is gated, but the GitHub environment {gate} has no required reviewers, so "
            f"nobody has approved this. Add some, or say `gate: manual` in {FILE} and "
            f"{REGENERATE}. Nothing was changed."
        )


def _newest(workspace: Workspace, tip: str) -> str:
    """Return where the tip is now. actions/checkout puts origin/BRANCH back at the run's commit."""
    if not on_github() or not tip.startswith("origin/"):
        return tip
    if not (github := _github(workspace, f"whether {tip} has moved on")):
        if os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1":
            raise OlmError("this rerun may be out of date; start a new run. Nothing was changed.")
        return tip
    commit = github.tip(tip.removeprefix("origin/"))
    try:
        return object_id(workspace.root, commit)
    except GitError:
        raise OlmError(
            f"{tip} has moved to {commit[:12]} since the checkout; that commit's run takes over. "
            "Nothing was changed."
        ) from None


def _renew_if_done(workspace: Workspace, stack: str, file: Path) -> None:
    """Let a rerun pass a stack that already has what was approved, holding it to no change."""
    with workspace.planned(stack, "cluster") as (_, plan):
        if not (plan.writes or plan.blocked):
            saved.save_plan(file, plan)


def up_command(
    workspace: Workspace, stack: str, tip: str | None
) -> tuple[list[str], dict[str, str]]:
    """Run every check and select the Pulumi stack. Return the command and its environment."""
    root = workspace.root
    find_stack(stack, root)
    _check_backend(root)
    settings = read_settings(root)
    environment = _environment(settings)
    wave = wave_of(workspace, settings, stack)
    if stack in settings.gated or (wave and wave.gated):
        if on_github():
            _check_gate(workspace, stack, wave.environment if wave else stack, settings)
        plan = root / (environment.get(saved.VARIABLE) or plan_file(Path(), stack))
        if not plan.is_file():
            raise OlmError(f"{stack} is gated: first run `olmctl plan {stack} --save {plan}`")
        if wave:
            _renew_if_done(workspace, stack, plan)
        environment[saved.VARIABLE] = str(plan.resolve())
    if tip and touches(workspace, stack, differing(root, _newest(workspace, tip))):
        raise OlmError(f"{tip} declares {stack} differently from this commit; its run deploys that")
    if not (pulumi := shutil.which("pulumi")):
        raise OlmError("pulumi is not installed")
    select = [pulumi, "--non-interactive", "stack", "select", "--create", stack]
    if subprocess.run(select, cwd=root, env=environment, check=False).returncode:
        raise OlmError(f"Pulumi could not select stack {stack}")
    # The program plans, and stops at a blocked plan, before its first write.
    up = [pulumi, "--non-interactive", "up", "--yes", "--skip-preview", "-s", stack]
    return [*up, "--parallel", environment.get("PULUMI_PARALLEL") or str(PARALLEL)], environment


def has_drifted(plan: Plan) -> bool:
    """Tell whether the cluster is unhealthy or not as declared. A held update is not drift."""
    findings = (found for operator in plan.operators for found in operator.findings)
    return plan.blocked or plan.writes or any(finding.code == "not-ready" for finding in findings)
