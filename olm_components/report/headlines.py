"""What a reviewer must weigh in a Plan, sorted by what it means and not by operator.

Every view leads with these. A finding that makes no headline is a note.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from olm_components.model.codes import PLAN_CODES
from olm_components.model.plan import Action, Finding, OperatorPlan, Plan, Severity
from olm_components.model.wording import count, listed
from olm_components.report import outline


class Topic(StrEnum):
    """The headings, in the order in which they are read."""

    BLOCKS = "Blocks"
    POLICY = "Changes the rules"
    IRREVERSIBLE = "Cannot be undone"
    PRIVILEGES = "Gains privileges"
    APIS = "Loses APIs"
    REMOVED = "Removed or reinstalled"
    NOTICE = "The publisher says"
    ACCEPTED = "Accepted"
    CHECKED = "Checked"
    WARNINGS = "Other warnings"
    CHANGES = "Other changes"

    @property
    def leads(self) -> bool:
        """Whether it belongs on the first screen."""
        return self not in (Topic.WARNINGS, Topic.CHANGES)


class Headline(Struct, frozen=True):
    """One thing to weigh. Its text is not escaped, and never names the stack."""

    topic: Topic
    # Empty for the stack as a whole.
    operator: str
    # The versions that bring it, as `accept` names them.
    version: str
    text: str
    code: str
    details: tuple[str, ...] = ()
    severity: Severity = Severity.INFO

    @property
    def subject(self) -> str:
        return f"{self.operator} {self.version}".strip()

    @property
    def sentence(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text

    def __str__(self) -> str:
        return f"{self.sentence} [{self.code}]" if self.code else self.sentence


_TOPICS = {
    code: topic
    for topic, codes in {
        Topic.POLICY: ("policy-changed", "acceptance-changed"),
        Topic.IRREVERSIBLE: ("undo-impossible", "removal-deletes", "crd-drops-data"),
        Topic.PRIVILEGES: ("rbac-sensitive", "host-access", "webhook-intercepts", "registry-new"),
        Topic.APIS: ("crd-removed", "crd-version-removed"),
        Topic.REMOVED: ("removal-keeps", "reinstall", "namespace-move"),
        Topic.NOTICE: ("publisher-notice",),
    }.items()
    for code in codes
}
# Their checks make an info of what is harmless.
_ONLY_IF_GRAVE = (Topic.IRREVERSIBLE, Topic.PRIVILEGES, Topic.APIS)
_STORAGE = "crd-storage-changed"
# The decision counts the operators of these topics, in the singular and in the plural.
_COUNTED = {
    Topic.IRREVERSIBLE: ("cannot be undone", "cannot be undone"),
    Topic.PRIVILEGES: ("gains privileges", "gain privileges"),
    Topic.APIS: ("loses APIs", "lose APIs"),
    Topic.NOTICE: ("has a publisher's notice", "have a publisher's notice"),
}


def headlines(plan: Plan) -> list[Headline]:
    """Return the headlines by topic. What several hops say alike stands once."""
    found = [
        *_headlines(plan.findings, None),
        *(each for op in plan.operators for each in _headlines(op.findings, op)),
    ]
    return sorted(found, key=lambda each: list(Topic).index(each.topic))


def _headlines(findings: Sequence[Finding], operator: OperatorPlan | None) -> Iterator[Headline]:
    for finding in outline.merged(each for each in findings if _topic(each, operator)):
        topic, text, details = _topic(finding, operator), finding.message, finding.details
        assert topic
        if text.endswith(":"):
            # The details finish its sentence.
            text, details = f"{text} {'; '.join(details)}.", ()
        if finding.accepted and operator and not _is_announced(finding, operator):
            text = f"{text} {outline.terms(finding)}".strip()
        name, severity = operator.name if operator else "", finding.severity
        # To accept what already runs, a reader needs its version.
        version = (operator.to or "") if operator and finding.running else finding.version
        yield Headline(topic, name, version, text, finding.code, details, severity)


def _topic(finding: Finding, operator: OperatorPlan | None) -> Topic | None:
    if finding.severity is Severity.ERROR:
        return Topic.BLOCKS
    if finding.accepted:
        return None if finding.running else Topic.ACCEPTED
    if meaning := _meaning(finding, operator):
        return meaning
    if finding.code == _STORAGE and operator and outline.undo(operator) == outline.IMPOSSIBLE:
        # The verdict has said it.
        return None
    if finding.severity is Severity.WARNING:
        return Topic.WARNINGS
    is_change = finding.code in PLAN_CODES and finding.code != "update-available"
    if operator is None:
        return Topic.CHANGES if is_change else Topic.CHECKED
    return Topic.CHANGES if is_change and operator.action is not Action.UNCHANGED else None


def _meaning(finding: Finding, operator: OperatorPlan | None) -> Topic | None:
    """Return what the finding amounts to, whether or not it blocks or is accepted."""
    topic = _TOPICS.get(finding.code)
    if finding.code == _STORAGE and operator and not outline.undo(operator):
        topic = Topic.IRREVERSIBLE
    harmless = finding.severity is Severity.INFO and not finding.accepted
    return None if finding.running or (harmless and topic in _ONLY_IF_GRAVE) else topic


def _is_announced(finding: Finding, operator: OperatorPlan) -> bool:
    """Tell whether the acceptance is new, so that its terms have a headline of their own."""
    return any(
        each.code == "acceptance-changed"
        and each.version == (finding.version or operator.to)
        and finding.code in each.message.split()
        for each in operator.findings
    )


def notes(operator: OperatorPlan, verbose: bool = False) -> list[Finding]:
    """Return the findings that make no headline, leaving out what a view says in another place.

    That is the release, the verdict on going back, and each hop where a summary speaks for all.
    """
    summarised = any(each.code == "path-summary" for each in operator.findings)

    def is_said(note: Finding) -> bool:
        in_brief = note.running or note.code in ("undo-safe", "undo-loses-fields", _STORAGE)
        return bool(in_brief or (summarised and note.version))

    rest = (e for e in operator.findings if not _topic(e, operator) and e.code != "release-info")
    return outline.merged(each for each in rest if verbose or not is_said(each))


def routine(plan: Plan) -> list[OperatorPlan]:
    """Return the operators that change with nothing to weigh."""
    return [
        op
        for op in outline.notable(plan)
        if outline.action(op) in (Action.UPGRADE, Action.INSTALL, Action.RECONFIGURE)
        and all(_topic(each, op) in (None, Topic.CHANGES) for each in op.findings)
    ]


def decision(plan: Plan) -> str:
    """Count all that the headlines hold, in one sentence. It is empty if there is nothing."""
    found, parts = headlines(plan), []
    if any(each.code in ("policy-changed", "acceptance-changed") for each in found):
        parts.append("the rules change")
    for topic, (one, several) in _COUNTED.items():
        number = sum(any(_meaning(f, op) is topic for f in op.findings) for op in plan.operators)
        if number:
            parts.append(f"{number} {one if number == 1 else several}")
        elif topic is Topic.PRIVILEGES and _is_checked(plan):
            parts.append("no new privileges")
    if accepted := sum(each.topic is Topic.ACCEPTED for each in found):
        parts.append(count(accepted, "accepted finding"))
    led = {each.operator for each in found if each.topic.leads}
    if warned := {each.operator for each in found if each.topic is Topic.WARNINGS} - {"", *led}:
        parts.append(f"{len(warned)} with other warnings")
    if quiet := routine(plan):
        parts.append(f"{len(quiet)} routine")
    sentence = ", ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}." if parts else ""


def _is_checked(plan: Plan) -> bool:
    """Tell whether bundles are to run, and comparing them has told all that they gain.

    A blocked plan may lack its hops, and a group with other targets spreads the same rights.
    """
    regrouped = any(each.code == "group-changed" for each in outline.all_findings(plan))
    unsure = plan.incomplete or plan.blocked or regrouped
    return any(op.hops for op in plan.operators) and not unsure


def standing(plan: Plan) -> str:
    """Count the findings about what already runs that are accepted, in a sentence or none."""
    found = [each for each in outline.all_findings(plan) if each.running and each.accepted]
    days = [each.expires for each in found if each.expires]
    first = f" The first acceptance to expire lasts until {min(days)}." if days else ""
    return f"Accepted in what already runs: {count(len(found), 'finding')}.{first}" if found else ""


def condensed(found: Iterable[Headline]) -> list[Headline]:
    """Give each operator one line for each code, but leave whatever needs an answer by itself."""
    groups: dict[object, list[Headline]] = {}
    for each in found:
        apart = each.topic in (Topic.BLOCKS, Topic.POLICY, Topic.ACCEPTED) or not each.operator
        groups.setdefault(each if apart else (each.topic, each.operator, each.code), []).append(
            each
        )
    return [_joined(group) for group in groups.values()]


def _joined(group: Sequence[Headline]) -> Headline:
    if len(group) == 1:
        return group[0]
    split = [re.split(r"(?<=\.) (?=[A-Z])", each.text) for each in group]
    # Messages open with their own fact, and close with the same explanation.
    sentences = dict.fromkeys([*(some[0] for some in split), *(s for some in split for s in some)])
    return replace(
        group[0],
        version=", ".join(filter(None, (each.version for each in group))),
        text=" ".join(sentences),
        details=tuple(line for each in group for line in each.details),
    )


def by_code(found: Sequence[Headline]) -> list[Headline]:
    """Shrink the other warnings to one line for each code, which names its operators."""
    names: dict[str, dict[str, None]] = {}
    rest = []
    for each in found:
        if each.topic is Topic.WARNINGS and each.operator:
            names.setdefault(each.code, {})[each.operator] = None
        else:
            rest.append(each)
    lines = (
        Headline(Topic.WARNINGS, "", "", f"{code}: {listed(some, 8)}.", "", (), Severity.WARNING)
        for code, some in names.items()
    )
    return sorted([*rest, *lines], key=lambda each: list(Topic).index(each.topic))
