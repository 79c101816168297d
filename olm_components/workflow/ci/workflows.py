"""The GitHub workflows that a ci.yaml calls for, and where they go."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from olm_components.files.cache import write_together
from olm_components.model.errors import InputError
from olm_components.workflow.ci.log import GUARD
from olm_components.workflow.ci.settings import FILE, CiSettings, read_settings
from olm_components.workflow.ci.templates import filled
from olm_components.workflow.git import GitError, top_of

# The Python that runs this is known to have builds of all our libraries; `python3` may not.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
ACTION = Path(".github/actions/setup/action.yml")
Files = dict[Path, bytes]

_WORKFLOWS = Path(".github/workflows")
_GENERATED = "# Written by `olmctl ci workflows`"
_OIDC = "id-token: write"
_BACK_END_SECRETS = ("PULUMI_ACCESS_TOKEN", "PULUMI_CONFIG_PASSPHRASE")
_BACK_END_VARIABLES = ("OLM_DURABLE_FILE_STATE", "PULUMI_BACKEND_URL")
_NO_FAILURE = (
    "!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')"
)
# What deploy-stack.yml says for each kind of gate.
_GATES = {
    "reviewers": {
        "released": "needs.plan.result == 'success'",
        "invitation": "",
        "earlier_run": "",
    },
    "manual": {
        "released": "inputs.reviewed != ''",
        "invitation": (
            "printf '\\nNot deployed yet. Run the Approve workflow with stack %s and run %s.\\n' "
            '"$STACK" "$GITHUB_RUN_ID" >> "$GITHUB_STEP_SUMMARY"'
        ),
        "earlier_run": "run-id: ${{ inputs.reviewed }}\ngithub-token: ${{ github.token }}",
    },
}


def write_workflows(root: Path) -> list[Path]:
    """Write the workflows that ci.yaml calls for and delete our others. Return those written."""
    if not (root / FILE).exists():
        raise InputError(root / FILE, None, "no such file; `olmctl init` writes one")
    try:
        files = workflow_files(root, read_settings(root))
    except InputError as error:
        raise InputError(error.file, error.line, f"{error.cause}. Nothing was written") from None
    written = {root / file: data for file, data in files.items() if data}
    if not (root / ACTION).exists():
        written[root / ACTION] = setup_action()
    elif (
        folder_in_repository(root) != "."
        and b"working-directory" not in (root / ACTION).read_bytes()
    ):
        cause = "needs a working-directory below the top of the repository; delete it for a new one"
        raise InputError(root / ACTION, None, f"{cause}. Nothing was written")
    write_together(written)
    # Also those in the project's own folder, if that is not the top: nothing runs them.
    for file in {root / place for each in files for place in (each, _WORKFLOWS / each.name)}:
        if file not in written and _first_line(file).startswith(_GENERATED):
            file.unlink()
    return list(written)


def setup_action() -> bytes:
    return filled("github/action.yml", python=PYTHON).encode()


def folder_in_repository(root: Path) -> str:
    """Return the project's path from the top of its repository, or "." if there is none yet."""
    try:
        return root.resolve().relative_to(top_of(root)).as_posix()
    except GitError, ValueError:
        return "."


def workflow_files(root: Path, settings: CiSettings) -> Files:
    """Return the workflows by their paths from the project. One of ours that is to go is empty.

    They are at the top of the repository, because GitHub looks nowhere else.
    """
    folder = folder_in_repository(root)
    # It goes into YAML, expressions and globs, which have no quoting in common.
    if not re.fullmatch(r"[\w./-]+", folder, re.ASCII):
        cause = "workflows need a path of letters, digits, -, _ and . to the project; rename it"
        raise InputError(folder, None, cause)
    header = f"{_GENERATED}." if folder == "." else f"{_GENERATED} in {folder}."
    top, files = Path(os.path.relpath(".", folder)), {}
    for name, text in _texts(settings, folder, header).items():
        file = top / _WORKFLOWS / f"{name}.yml"
        first = _first_line(root / file)
        if first == header or (text and not (root / file).exists()):
            files[file] = text.encode()
        elif text and first.startswith(_GENERATED):
            cause = "written for a project in another folder; delete it if that project is gone"
            raise InputError(root / file, 1, cause)
        elif text:
            raise InputError(root / file, 1, "not written by olmctl; rename it")
    return files


def _first_line(file: Path) -> str:
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    return text.partition("\n")[0]


def _texts(settings: CiSettings, folder: str, header: str) -> dict[str, str]:
    """Return every workflow's text. One that would have no stack to work on is empty."""
    passed, theirs = _passed(settings.secrets, settings.variables), settings.pull_requests
    shared = {
        "header": header,
        "guard": GUARD,
        "branch": json.dumps(settings.branch),
        "folder": "." if folder == "." else f"./{folder}",
        "defaults": ""
        if folder == "."
        else f"defaults:\n  run:\n    working-directory: ./{folder}",
        "oidc": _OIDC if settings.oidc else "",
        "passed": passed,
        "env": _block("env", passed),
    }
    lock = f"hashFiles(format('{_below(folder, 'stacks/{0}.lock')}', env.STACK))"
    keys = f"key: olmctl-${{{{ env.STACK }}}}-${{{{ {lock} }}}}"
    shared["setup"] = _reading(settings, keys) + _setup(folder, passed, cluster=True)

    # A pull request runs code that nobody has reviewed, so it gets only what is named for it.
    # Only it starts from another key's cache: nothing prunes one, but its own goes with it.
    unreviewed = _passed(theirs.secrets, settings.variables)
    locks = f"hashFiles('{_below(folder, 'stacks/*.lock')}')"
    keys = f"key: olmctl-${{{{ {locks} }}}}\nrestore-keys: olmctl-"
    own: dict[str, Mapping[str, str]] = {
        "plan": {
            "runner": json.dumps(theirs.runner),
            "oidc": _OIDC if theirs.oidc else "",
            "env": _block("env", unreviewed),
            "setup": _reading(settings, keys) + _setup(folder, unreviewed, cluster=False),
        }
    }
    if settings.bump:
        own["bump"] = {"matrix": _matrix(settings, settings.bump)}
    if settings.deploy:
        own["drift"] = {"matrix": _matrix(settings, settings.deploy)}
        own["deploy"] = {
            "runner": json.dumps(settings.runner),
            "setup": _setup(folder, passed, cluster=False),
            "jobs": _deploy_jobs(settings),
        }
        secrets = (*_BACK_END_SECRETS, *settings.secrets)
        deploying = _passed(secrets, (*_BACK_END_VARIABLES, *settings.variables))
        own["deploy-stack"] = _GATES[settings.gate] | {"deploying": deploying}
    if settings.gated and settings.gate == "manual":
        reviewed = "reviewed: ${{ inputs.run }}"
        jobs = (_job(settings, s, f"if: inputs.stack == '{s}'", reviewed) for s in settings.gated)
        own["approve"] = {"gated": json.dumps(settings.gated), "jobs": "".join(jobs)}
    return {
        name: filled(f"github/{name}.yml", **{**shared, **own[name]}) if name in own else ""
        for name in ("plan", "bump", "deploy", "deploy-stack", "drift", "approve")
    }


def _below(folder: str, path: str | Path) -> str:
    return Path(folder, path).as_posix()


def _block(key: str, lines: str) -> str:
    return f"{key}:\n" + "".join(f"  {line}\n" for line in lines.splitlines()) if lines else ""


def _passed(secrets: Iterable[str], variables: Iterable[str]) -> str:
    """Return a step's variables. One that is not set must not blank what a sign-in exported."""
    sources = dict.fromkeys(variables, "vars") | dict.fromkeys(secrets, "secrets")
    return "".join(
        f'"{name}": ${{{{ {source}.{name} || env.{name} }}}}\n'
        for name, source in sorted(sources.items())
    )


def _reading(settings: CiSettings, keys: str) -> str:
    """Return the first steps of a job that reads catalogs."""
    secret = settings.registry_secret
    login = filled("github/registry-step.yml", secret=secret) if secret else ""
    return login + (filled("github/cache-step.yml", keys=keys) if settings.cache else "")


def _setup(folder: str, passed: str, cluster: bool) -> str:
    """Return the step of the project's own action, which cannot read secrets by itself."""
    given = _block("with", "kubeconfig: ${{ secrets.KUBECONFIG_DATA }}" if cluster else "")
    rest = "".join(f"  {line}\n" for line in (given + _block("env", passed)).splitlines())
    return f"- uses: ./{_below(folder, ACTION.parent)}\n{rest}"


def _matrix(settings: CiSettings, stacks: Iterable[str]) -> str:
    rows = ({"stack": stack, "runner": settings.runner_of(stack)} for stack in stacks)
    return "".join(f"- {json.dumps(row)}\n" for row in rows)


def _deploy_jobs(settings: CiSettings) -> str:
    jobs, needs = [], ["affected"]
    for stack in settings.deploy:
        wanted = f"contains(fromJSON(needs.affected.outputs.stacks), '{stack}')"
        when = f"needs: [{', '.join(needs)}]\nif: ${{{{ {_NO_FAILURE} && {wanted} }}}}"
        jobs.append(_job(settings, stack, when))
        needs.append(_job_name(stack))
    return "".join(jobs)


def _job_name(stack: str) -> str:
    return f"deploy-{re.sub('[^A-Za-z0-9_-]', '_', stack)}"


def _job(settings: CiSettings, stack: str, when: str, reviewed: str = "") -> str:
    return filled(
        "github/deploy-job.yml",
        job=_job_name(stack),
        when=when,
        stack=stack,
        gated=json.dumps(stack in settings.gated),
        runner=json.dumps(json.dumps(settings.runner_of(stack))),
        oidc=_OIDC if settings.oidc else "",
        reviewed=reviewed,
    )
