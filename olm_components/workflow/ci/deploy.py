"""`pulumi up` for one stack, once it is safe to run unattended."""

import os
import shutil
import subprocess
from pathlib import Path

from olm_components.model.errors import OlmError
from olm_components.model.plan import Plan
from olm_components.stack.load import MAX_BYTES, find_stack
from olm_components.stack.tree import read_tree
from olm_components.workflow.ci.affected import affected, differing
from olm_components.workflow.ci.settings import read_settings
from olm_components.workflow.planning import saved
from olm_components.workflow.workspace import Workspace

# Says that a file:// back end is on a disk that outlives the job.
DURABLE_FILES = "OLM_DURABLE_FILE_STATE"
# A rollout holds one of Pulumi's slots while it only waits, and a small runner has eight.
PARALLEL = 64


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


def up_command(
    workspace: Workspace, stack: str, tip: str | None
) -> tuple[list[str], dict[str, str]]:
    """Run every check and select the Pulumi stack. Return the command and its environment."""
    root = workspace.root
    find_stack(stack, root)
    _check_backend(root)
    environment = dict(os.environ)
    if stack in read_settings(root).gated:
        plan = root / (environment.get(saved.VARIABLE) or f"{stack}.plan")
        if not plan.is_file():
            raise OlmError(f"{stack} is gated: first run `olmctl plan {stack} --save {plan}`")
        environment[saved.VARIABLE] = str(plan.resolve())
    if tip and stack in affected(workspace, differing(root, tip)):
        raise OlmError(f"{tip} declares {stack} differently from this commit; its run deploys that")
    if not (pulumi := shutil.which("pulumi")):
        raise OlmError("pulumi is not installed")
    select = [pulumi, "--non-interactive", "stack", "select", "--create", stack]
    if subprocess.run(select, cwd=root, check=False).returncode:
        raise OlmError(f"Pulumi could not select stack {stack}")
    # The program plans, and stops at a blocked plan, before its first write.
    up = [pulumi, "--non-interactive", "up", "--yes", "--skip-preview", "-s", stack]
    return [*up, "--parallel", environment.get("PULUMI_PARALLEL") or str(PARALLEL)], environment


def has_drifted(plan: Plan) -> bool:
    """Tell whether the cluster is unhealthy or not as declared. A held update is not drift."""
    findings = (found for operator in plan.operators for found in operator.findings)
    return plan.blocked or plan.writes or any(finding.code == "not-ready" for finding in findings)
