"""The GitHub jobs that take a wave from its plans to its verdict."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from olm_components.workflow.ci.settings import Wave
from olm_components.workflow.ci.templates import filled

NO_FAILURE = (
    "!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')"
)
_RAN = "!= 'skipped'"
_INVITATION = (
    "printf '\\nNot deployed yet. Run the workflow Approve a wave with wave %s and run %s.\\n' "
    '"$WAVE" "$GITHUB_RUN_ID" >> "$GITHUB_STEP_SUMMARY"'
)


def deploy_jobs(
    waves: Sequence[Wave], earlier: Sequence[str], manual: bool, values: Mapping[str, str]
) -> str:
    """Return the waves' jobs in the deploy workflow, which follow the `earlier` ones."""
    jobs: list[str] = []
    needs = list(earlier)
    for wave in waves:
        own = _Jobs(wave, values)
        when = own.when(needs, f"{NO_FAILURE} && {own.has_work}")
        if wave.gated and manual:
            jobs += own.planning(when, _INVITATION)
            needs.append(own.id("review"))
            continue
        if wave.gated:
            jobs += (*own.planning(when), own.gate())
            when = own.after("approve")
        jobs += own.rollout(when)
        needs.append(own.id("verdict"))
    return "".join(jobs)


def approved_jobs(waves: Sequence[Wave], values: Mapping[str, str]) -> str:
    """Return the jobs that deploy a wave whose manual gate somebody has opened."""
    jobs: list[str] = []
    for own in (_Jobs(wave, values) for wave in waves if wave.gated):
        when = own.when([], f"!cancelled() && {own.has_work}")
        jobs += own.rollout(when, "reviewed: ${{ inputs.run }}")
    return "".join(jobs)


@dataclass(frozen=True)
class _Jobs:
    wave: Wave
    # What every template may use.
    values: Mapping[str, str]

    def id(self, step: str) -> str:
        return f"wave_{self.wave.name}_{step}"

    @property
    def due(self) -> str:
        return f"fromJSON(needs.affected.outputs.waves)['{self.wave.name}']"

    @property
    def has_work(self) -> str:
        return f"needs.affected.result == 'success' && {self.due} != null"

    def when(self, needs: Sequence[str], condition: str) -> str:
        listed = ", ".join(dict.fromkeys(["affected", *needs]))
        return f"needs: [{listed}]\nif: ${{{{ {condition} }}}}"

    def after(self, step: str, result: str = "== 'success'") -> str:
        """Each job has a condition, since without one it is skipped if any job before it was."""
        return self.when([self.id(step)], f"!cancelled() && needs.{self.id(step)}.result {result}")

    def planning(self, when: str, invitation: str = "") -> Iterator[str]:
        yield self._call("plan", when)
        steps = self._filled("review-steps", invitation=invitation)
        yield self._filled("job", step="review", when=self.after("plan", _RAN), steps=steps)

    def gate(self) -> str:
        return self._filled("gate", when=self.after("review"), environment=self.wave.environment)

    def rollout(self, when: str, reviewed: str = "") -> Iterator[str]:
        inputs = (
            f"gated: {json.dumps(self.wave.gated)}\nparallel: ${{{{ {self.due}.parallel }}}}\n"
            f"stacks: ${{{{ {self.due}.stacks }}}}\n{reviewed}"
        )
        # One batch after the other, so that each can see how those before it have fared.
        given = {"step": "deploy", "kind": "deploy", "in_turn": "max-parallel: 1"}
        yield self._filled("call", when=when, inputs=inputs, **given)
        last = "deploy"
        if self.wave.soak_seconds:
            steps = self._filled("tally-step", after="deploy") + '- run: olmctl ci soak "$WAVE"'
            yield self._filled("job", step="soak", when=self.after("deploy", _RAN), steps=steps)
            yield self._call("check", self.after("soak"))
            last = "check"
        # It runs whatever became of the others, so that a wave which was cut short never passes.
        when = self.when([self.id("deploy"), self.id(last)], f"!cancelled() && {self.has_work}")
        steps = self._filled("tally-step", after=last)
        yield self._filled("job", step="verdict", when=when, steps=steps)

    def _call(self, step: str, when: str) -> str:
        given = {"kind": "read", "in_turn": "", "inputs": f"step: {step}"}
        return self._filled("call", step=step, when=when, **given)

    def _filled(self, template: str, **own: str) -> str:
        values = {**self.values, "wave": self.wave.name, "due": self.due, **own}
        return filled(f"github/wave-{template}.yml", **values)
