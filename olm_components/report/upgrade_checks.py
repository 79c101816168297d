"""What `olmctl catalog check-upgrades` prints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from olm_components.model.plan import Finding, Severity
from olm_components.model.wording import count, listed
from olm_components.report.escape import one_line
from olm_components.report.junit import Case, junit
from olm_components.report.tables import columns

if TYPE_CHECKING:
    from olm_components.planner.v0.inspection.upgrade_checks import CheckedUpgrades, Row

_MOST_HOPS = 4
_MOST_DETAILS = 5


def as_text(checked: CheckedUpgrades) -> str:
    """Return a row for each version, and then each cause once, however many versions meet it."""
    rows = checked.versions
    if not rows:
        return one_line(f"{checked.package} has no version before {checked.to}.") + "\n"
    table = [(row.version, " then ".join(row.channels), _path(row), _result(row)) for row in rows]
    lines = [*columns([("FROM", "CHANNEL", "PATH", "RESULT"), *table]), ""]
    causes = [
        f"error: {one_line(text)}" for text in dict.fromkeys(r.obstacle for r in rows) if text
    ]
    findings = dict.fromkeys(found for row in rows for found in row.findings)
    for found in sorted(findings, key=lambda each: each.severity is not Severity.ERROR):
        causes += _lines(found)
    failed, of = sum(not row.passed for row in rows), count(len(rows), "released version")
    verdict = f"{failed} of {of} cannot" if failed else f"{len(rows)} of {of} can"
    summary = one_line(f"{verdict} reach {checked.package} {checked.to}.")
    return "\n".join([*lines, *causes, *[""] * bool(causes), summary, ""])


def as_junit(checked: CheckedUpgrades) -> str:
    def case(row: Row) -> Case:
        said = [one_line(row.obstacle)] * bool(row.obstacle)
        text = "\n".join([*said, *(line for found in row.findings for line in _lines(found))])
        path = " -> ".join((row.version, *row.hops))
        name = f"{row.version} to {checked.to}"
        return Case(name, "" if row.passed else _result(row), text, f"{path}\n{text}".strip())

    cases = [case(row) for row in checked.versions]
    return junit(f"check-upgrades {checked.package}", cases, {"to": checked.to}) + "\n"


def _path(row: Row) -> str:
    if len(row.hops) <= _MOST_HOPS:
        return " -> ".join(row.hops) or "none"
    return f"{row.hops[0]} -> ({len(row.hops) - 2} more) -> {row.hops[-1]}"


def _result(row: Row) -> str:
    errors = (found for found in row.findings if found.severity is Severity.ERROR)
    causes = dict.fromkeys(f"{found.code} at {found.version or row.version}" for found in errors)
    if row.obstacle:
        causes["OLM does not get there"] = None
    return f"fails: {listed(causes, 3)}" if causes else "ok"


def _lines(found: Finding) -> Iterator[str]:
    parts = filter(None, (found.severity, found.version, found.message))
    yield one_line(f"{': '.join(parts)} [{found.code}]")
    yield from (f"    {one_line(detail)}" for detail in found.details[:_MOST_DETAILS])
    if (rest := len(found.details) - _MOST_DETAILS) > 0:
        yield f"    and {rest} more"
