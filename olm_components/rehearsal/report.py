"""A rehearsal as text, Markdown or JUnit. Each says whether the operators' own code ran."""

from olm_components.rehearsal.outcome import Comparison, Rehearsal
from olm_components.report import escape
from olm_components.report.junit import Case, junit
from olm_components.report.tables import markdown_table


def own_code(rehearsal: Rehearsal) -> str:
    ran, simulated = ", ".join(rehearsal.code_ran), ", ".join(rehearsal.simulated)
    if not ran:
        why = ": the sandbox only simulated the pods" if simulated else ""
        return f"No operator's own code ran{why}."
    how = " as a local program" if rehearsal.backend == "sandbox" else ""
    rest = f" It did not for {simulated}, whose pods were only simulated." if simulated else ""
    return f"The operator's own code ran{how} for {ran}.{rest}"


def as_text(rehearsal: Rehearsal) -> str:
    lines = [escape.one_line(_title(rehearsal)), ""]
    for check in rehearsal.checks:
        lines.append(f"{'ok  ' if check.passed else 'FAIL'}  {escape.one_line(_summary(check))}")
        lines += [f"        {escape.one_line(line)}" for line in check.cause.splitlines()]
    lines += ["", *map(escape.one_line, (own_code(rehearsal), *rehearsal.notes))]
    return "\n".join(lines)


def as_markdown(rehearsal: Rehearsal) -> str:
    lines = [f"### {escape.markdown(_title(rehearsal))}", ""]
    for sentence in (own_code(rehearsal), *rehearsal.notes):
        lines += [escape.markdown(sentence), ""]
    lines.append(
        markdown_table(("Result", "Check", "Predicted", "Observed"), map(_row, rehearsal.checks))
    )
    for check in (check for check in rehearsal.checks if check.cause):
        lines += ["", f"**{escape.markdown(check.name)}**", ""]
        lines += escape.fenced(check.cause.splitlines())
    return "\n".join(lines)


def as_junit(rehearsal: Rehearsal) -> str:
    # Most viewers show a case's output, and few a suite's.
    said = "\n".join((own_code(rehearsal), *rehearsal.notes))
    cases = [
        Case(c.name, "" if c.passed else _summary(c), c.cause, f"{_summary(c)}\n{said}")
        for c in rehearsal.checks
    ]
    facts = {"from": rehearsal.against, "backend": rehearsal.backend, "code": own_code(rehearsal)}
    return junit(f"rehearse {rehearsal.stack}", cases, facts)


def _row(check: Comparison) -> list[str]:
    cells = map(escape.markdown, (check.name, check.predicted, check.observed))
    return ["ok" if check.passed else "**failed**", *cells]


def _title(rehearsal: Rehearsal) -> str:
    where = f"from {rehearsal.against} on {rehearsal.backend}"
    return f"Rehearsal of {rehearsal.stack} {where}: {'passed' if rehearsal.passed else 'failed'}"


def _summary(check: Comparison) -> str:
    difference = "" if check.passed else f" (predicted: {check.predicted})"
    return f"{check.name}: {check.observed}{difference}"
