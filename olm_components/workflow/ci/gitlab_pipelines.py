"""GitLab's pipelines: the one in the repository, and the child that each run writes for itself."""

from collections.abc import Collection, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

from olm_components.stack.lock import as_yaml
from olm_components.workflow.ci.settings import HOSTED, CiSettings, Runner, Wave
from olm_components.workflow.ci.tally import PASSED

FILE = Path(".gitlab-ci.yml")
# In the project's folder.
SETUP = Path(".gitlab/setup.yml")
_CHILD = "pipeline.yml"
type Job = dict[str, Any]


def _start(folder: str) -> dict[str, Any]:
    return {
        "include": [{"local": f"/{Path(folder, SETUP).as_posix()}"}],
        "variables": {"OLM_PROJECT": folder},
    }


def _job(script: Sequence[str], runner: Runner, access: str = "none", **more: Any) -> Job:
    tags = {} if runner == HOSTED else {"tags": [runner] if isinstance(runner, str) else runner}
    variables = {"OLM_ACCESS": access} | more.pop("variables", {})
    return {"extends": ".olmctl", **tags, **more, "variables": variables, "script": script}


def _kept(folder: str, path: str | Path, **more: str) -> dict[str, Any]:
    return {"paths": [Path(folder, path).as_posix()], **more}


def pipeline(settings: CiSettings, folder: str) -> str:
    """Return .gitlab-ci.yml. It names no stack, so it stays as the fleet grows."""
    on_branch = f'$CI_COMMIT_BRANCH == "{settings.branch}"'
    scheduled = f'{on_branch} && $CI_PIPELINE_SOURCE == "schedule"'
    write = [
        "since=",
        'if [ "$CI_PIPELINE_SOURCE" = push ]; then since=$(olmctl ci last-success); fi',
        f'olmctl ci pipeline "$OLM_JOBS" --since "$since" > {_CHILD}',
    ]
    rules = [
        {"if": scheduled, "variables": {"OLM_JOBS": "drift"}},
        {"if": on_branch, "variables": {"OLM_JOBS": "deploy"}},
    ]
    child = {"artifact": Path(folder, _CHILD).as_posix(), "job": "affected"}
    jobs = {
        "plan": _job(
            ['olmctl ci plan --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" > plan.md'],
            settings.pull_requests.runner,
            stage="plan",
            rules=[{"if": "$CI_MERGE_REQUEST_IID"}],
            artifacts=_kept(folder, "plan.md", expose_as="plan", when="always"),
        ),
        "affected": _job(
            write, settings.runner, stage="plan", rules=rules, artifacts=_kept(folder, _CHILD)
        ),
        "stacks": {
            "stage": "stacks",
            "rules": [{"if": on_branch}],
            "trigger": {"include": [child], "strategy": "depend"},
        },
    }
    return as_yaml(_start(folder) | {"stages": ["plan", "stacks"]} | jobs)


class Child:
    """Builds a child pipeline, whose stages run in the order in which they are added."""

    def __init__(self, settings: CiSettings, folder: str) -> None:
        self._settings, self._folder = settings, folder
        self._jobs: dict[str, Job] = {}

    def drift(self, stacks: Sequence[str]) -> str:
        for stack in stacks:
            self._read("drift", stack, "drift", ['olmctl ci drift "$STACK"'])
        return self._text()

    def deploy(self, affected: Collection[str], waves: Mapping[str, Sequence[str]]) -> str:
        for stack in (each for each in self._settings.deploy if each in affected):
            if gated := stack in self._settings.gated:
                self._plan(stack, f"plan {stack}")
            manual = {"when": "manual", "allow_failure": False} if gated else {}
            self._apply(stack, f"deploy {stack}", [f"plan {stack}"] * gated, **manual)
        due = [(wave, waves[wave.name]) for wave in self._settings.waves if wave.name in waves]
        for wave, stacks in due:
            self._wave(wave, stacks)
        # A failure that was tolerated must still fail the pipeline, or none would make up for it.
        for wave, stacks in (each for each in due if each[0].max_failures):
            self._tally(wave, stacks, "result", _last_step(wave), "--strict", stage="result")
        return self._text()

    def _wave(self, wave: Wave, stacks: Sequence[str]) -> None:
        name, review = wave.name, f"{wave.name}: review"
        if wave.gated:
            for stack in stacks:
                self._plan(stack, f"{name}: plan", allow_failure=True)
            self._of_wave(
                wave,
                stacks,
                "review",
                'olmctl ci review "$WAVE" --stacks "$STACKS" > review.md',
                artifacts={
                    "paths": [
                        Path(self._folder, each).as_posix() for each in ("review.md", "*.plan")
                    ],
                    "when": "always",
                },
            )
            approve = _job(["echo Approved."], self._settings.runner, stage=f"{name}: approve")
            self._jobs[f"{name}: approve"] = approve | {
                "when": "manual",
                "allow_failure": False,
                "environment": wave.environment,
                "before_script": [],
                "dependencies": [],
            }
        begun: list[str] = []
        for number, batch in enumerate(batched(stacks, wave.parallel, strict=False), 1):
            for stack in batch:
                self._apply(stack, f"{name}: deploy {number}", [review] * wave.gated)
                self._tolerate(wave, "deploy", stack)
            begun += batch
            if wave.max_failures:
                self._tally(wave, begun, f"tally {number}", "deploy", "--so-far")
        for stack in stacks if wave.soak_seconds else ():
            # A delayed job holds no runner while it waits.
            delay = {"when": "delayed", "start_in": f"{wave.soak_seconds} seconds"}
            self._read("check", stack, f"{name}: check", ['olmctl ci check "$STACK"'], **delay)
            self._tolerate(wave, "check", stack)
        if wave.max_failures:
            self._tally(wave, stacks, "verdict", _last_step(wave))

    def _tolerate(self, wave: Wave, step: str, stack: str) -> None:
        """Leave the halt to a tally. Where no failure is allowed, a failed job halts by itself."""
        if wave.max_failures:
            job = self._jobs[f"{step} {stack}"]
            job["script"] = [*job["script"], f'mkdir -p {PASSED} && touch "{PASSED}/{step}-$STACK"']
            job |= {"allow_failure": True, "artifacts": _kept(self._folder, PASSED)}

    def _tally(
        self, wave: Wave, stacks: Sequence[str], title: str, after: str, *options: str, **more: Any
    ) -> None:
        line = " ".join(['olmctl ci tally "$WAVE" --stacks "$STACKS" --after', after, *options])
        self._of_wave(wave, stacks, title, line, **more)

    def _of_wave(
        self, wave: Wave, stacks: Sequence[str], title: str, line: str, **more: Any
    ) -> None:
        name, variables = f"{wave.name}: {title}", {"WAVE": wave.name, "STACKS": " ".join(stacks)}
        more = {"stage": name, "variables": variables} | more
        self._jobs[name] = _job([line], self._settings.runner, **more)

    def _plan(self, stack: str, stage: str, **more: Any) -> None:
        script, kept = (
            ['olmctl plan "$STACK" --save "$STACK.plan"'],
            _kept(self._folder, f"{stack}.plan"),
        )
        self._read("plan", stack, stage, script, artifacts=kept, **more)

    def _read(self, step: str, stack: str, stage: str, script: Sequence[str], **more: Any) -> None:
        self._jobs[f"{step} {stack}"] = _job(
            script,
            self._settings.runner_of(stack),
            "read",
            stage=stage,
            variables={"STACK": stack},
            environment={"name": f"{stack}-read", "action": "prepare"},
            dependencies=[],
            **more,
        )

    def _apply(self, stack: str, stage: str, plans: Sequence[str], **more: Any) -> None:
        script = [
            'git fetch --quiet origin "+refs/heads/$BRANCH:refs/remotes/origin/$BRANCH"',
            'olmctl ci deploy "$STACK" --tip "origin/$BRANCH"',
        ]
        self._jobs[f"deploy {stack}"] = _job(
            script,
            self._settings.runner_of(stack),
            "deploy",
            stage=stage,
            variables={"STACK": stack, "BRANCH": self._settings.branch},
            environment=stack,
            resource_group=stack,
            dependencies=plans,
            **more,
        )

    def _text(self) -> str:
        # GitLab fails a pipeline that has no job.
        idle = _job(["echo No stack is affected."], self._settings.runner, stage="idle")
        jobs = self._jobs or {"nothing to do": idle | {"before_script": []}}
        stages = list(dict.fromkeys(job["stage"] for job in jobs.values()))
        return as_yaml(_start(self._folder) | {"stages": stages} | jobs)


def _last_step(wave: Wave) -> str:
    return "check" if wave.soak_seconds else "deploy"
