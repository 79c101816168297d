"""The text of each GitHub workflow that a ci.yaml calls for."""

import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from olm_components.workflow.ci.log import GUARD
from olm_components.workflow.ci.settings import MATRIX, CiSettings
from olm_components.workflow.ci.templates import filled
from olm_components.workflow.ci.wave_jobs import NO_FAILURE, approved_jobs, deploy_jobs
from olm_components.workflow.ci.waves import shape

ACTION = Path(".github/actions/setup/action.yml")

_OIDC = "id-token: write"
_BACK_END_SECRETS = ("PULUMI_ACCESS_TOKEN", "PULUMI_CONFIG_PASSPHRASE")
_BACK_END_VARIABLES = ("OLM_DURABLE_FILE_STATE", "PULUMI_BACKEND_URL")
_NAMES = (
    *("plan", "bump", "promote", "drift", "deploy", "deploy-stack", "approve"),
    *("wave-deploy", "wave-read", "approve-wave"),
)
# What bump.yml says for each of the two jobs that open pull requests.
_BUMP = {
    "title": "Bump",
    "step": "bump",
    "cron": "43 5 * * 1",
    "reads": "Only a catalog that is `existing` is read from the cluster.",
}
_PROMOTE = {
    "title": "Promote",
    "step": "promote",
    "cron": "43 6 * * *",
    "reads": "The source's cluster must run the versions that it hands on.",
}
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


def workflow_texts(settings: CiSettings, folder: str, header: str) -> dict[str, str]:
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
        "runner": json.dumps(settings.runner),
        "plain_setup": _setup(folder, passed, cluster=False),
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
        own["bump"] = _BUMP | {"matrix": _matrix(settings, settings.bump)}
    if sources := dict.fromkeys(each.source for each in settings.promote):
        own["promote"] = _PROMOTE | {"matrix": _matrix(settings, sources)}
    templates = {"promote": "bump"}
    if settings.waves or len(settings.deploy) > MATRIX:
        # Stacks with equal locks share one cache, or a fleet would evict its own.
        shared_cache = _reading(settings, f"key: olmctl-${{{{ {lock} }}}}")
        own["wave-read"] = {"setup": shared_cache + _setup(folder, passed, cluster=True)}
        own["drift"], templates["drift"] = {}, "drift-fleet"
    elif settings.deploy:
        own["drift"] = {"matrix": _matrix(settings, settings.deploy)}
    own |= _deploying(settings, shared, own.get("wave-read", {}))
    return {
        name: filled(f"github/{templates.get(name, name)}.yml", **{**shared, **own[name]})
        if name in own and settings.system == "github"
        else ""
        for name in _NAMES
    }


def _deploying(
    settings: CiSettings, shared: Mapping[str, str], of_waves: Mapping[str, str]
) -> dict[str, Mapping[str, str]]:
    """Return what goes into each of the workflows that deploy."""
    own: dict[str, Mapping[str, str]] = {}
    manual, gate = settings.gate == "manual", _GATES[settings.gate]
    secrets = (*_BACK_END_SECRETS, *settings.secrets)
    deploying = _passed(secrets, (*_BACK_END_VARIABLES, *settings.variables))

    def apply(artifact: str, **more: str) -> str:
        values = {**shared, **gate, "deploying": deploying, "artifact": artifact, **more}
        return filled("github/apply-steps.yml", **values)

    ids = _job_ids(settings.deploy)
    if settings.deploy or settings.waves:
        waves = deploy_jobs(settings.waves, list(ids.values()), manual, shared)
        # Also without waves, so that adding some without new workflows is not passed over.
        lines = f'waves=$(olmctl ci waves --since "$since" --shape "{shape(settings)}" -o json)\n'
        own["deploy"] = {
            "jobs": _deploy_jobs(settings, ids) + waves,
            "waves_output": "waves: ${{ steps.affected.outputs.waves }}",
            "waves_lines": lines + 'echo "waves=$waves" >> "$GITHUB_OUTPUT"',
        }
    if settings.deploy:
        own["deploy-stack"] = gate | {"apply": apply("${{ inputs.stack }}.plan")}
    if settings.waves:
        own["wave-deploy"] = {"apply": apply("wave-${{ inputs.wave }}", **of_waves)}
    if settings.gated and manual:
        reviewed = "reviewed: ${{ inputs.run }}"
        jobs = (
            _job(settings, s, ids[s], f"if: inputs.stack == '{s}'", reviewed)
            for s in settings.gated
        )
        own["approve"] = {"gated": json.dumps(settings.gated), "jobs": "".join(jobs)}
    if (gated := [wave.name for wave in settings.waves if wave.gated]) and manual:
        approved = approved_jobs(settings.waves, shared)
        own["approve-wave"] = {
            "gated": json.dumps(gated),
            "jobs": approved,
            "shape": shape(settings),
        }
    return own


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


def _deploy_jobs(settings: CiSettings, ids: Mapping[str, str]) -> str:
    jobs, needs = [], ["affected"]
    for stack, job in ids.items():
        wanted = f"contains(fromJSON(needs.affected.outputs.stacks), '{stack}')"
        when = f"needs: [{', '.join(needs)}]\nif: ${{{{ {NO_FAILURE} && {wanted} }}}}"
        jobs.append(_job(settings, stack, job, when))
        needs.append(job)
    return "".join(jobs)


def _job_ids(stacks: Iterable[str]) -> dict[str, str]:
    """Give each stack's job an id of its own. GitHub takes no dot in one, and ignores its case."""
    ids: dict[str, str] = {}
    for stack in stacks:
        plain, taken = f"deploy-{stack.replace('.', '_')}", {each.lower() for each in ids.values()}
        spellings = itertools.chain([plain], (f"{plain}_{number}" for number in itertools.count(2)))
        ids[stack] = next(each for each in spellings if each.lower() not in taken)
    return ids


def _job(settings: CiSettings, stack: str, job: str, when: str, reviewed: str = "") -> str:
    return filled(
        "github/deploy-job.yml",
        job=job,
        when=when,
        stack=stack,
        gated=json.dumps(stack in settings.gated),
        runner=json.dumps(json.dumps(settings.runner_of(stack))),
        oidc=_OIDC if settings.oidc else "",
        reviewed=reviewed,
    )
