"""One review of many stacks' plans: each change and each warning once, the odd ones out first."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from olm_components.model.plan import Action, OperatorPlan, Plan, Severity
from olm_components.model.wording import count, listed
from olm_components.report import outline
from olm_components.report.escape import fenced, markdown, one_line
from olm_components.report.headlines import Headline, Topic, decision, headlines
from olm_components.report.markdown import markdown_body
from olm_components.report.stacks import audience, shared_errors
from olm_components.report.tables import markdown_table
from olm_components.report.text import text_body

_BASELINES = {"cluster": "their clusters", "empty": "empty clusters"}
_SHORTENED = "_Shortened to fit. `olmctl plan STACK` shows one stack's whole plan._"
# How many groups get a row, and how many stacks a heading names.
_ROWS, _NAMED = 20, 4


@dataclass
class _Group:
    """Stacks whose plans are equal, but for operators that stay as they are and say nothing."""

    plan: Plan
    headlines: Sequence[Headline]
    stacks: list[str] = field(default_factory=list)


class _Line(NamedTuple):
    # None for an operator's move.
    topic: Topic | None
    subject: str
    text: str
    code: str = ""
    details: tuple[str, ...] = ()


class _Section(NamedTuple):
    """What is true of exactly these stacks."""

    stacks: Sequence[str]
    lines: Sequence[_Line]

    @property
    def blocks(self) -> bool:
        return any(line.topic is Topic.BLOCKS for line in self.lines)


class _Review:
    def __init__(self, plans: Mapping[str, Plan], errors: Mapping[str, str]) -> None:
        self.plans, self.errors = plans, errors

    @cached_property
    def groups(self) -> list[_Group]:
        """The blocked ones first, and then from the smallest to the largest."""
        groups: dict[object, _Group] = {}
        # Stacks that were planned as one share these very objects.
        known: dict[tuple[int, int, bool], _Group] = {}
        for name, plan in self.plans.items():
            if (same := (id(plan.operators), id(plan.findings), plan.blocked)) not in known:
                told = headlines(plan)
                key = msgspec.json.encode((_essence(plan), told))
                known[same] = groups.setdefault(key, _Group(plan, told))
            known[same].stacks.append(name)
        return sorted(groups.values(), key=lambda each: (not each.plan.blocked, len(each.stacks)))

    @property
    def title(self) -> str:
        stacks = count(len(self.plans) + len(self.errors), "stack")
        against = next((plan.against for plan in self.plans.values()), "")
        partly = self.errors or any(plan.incomplete for plan in self.plans.values())
        baseline = f" against {_BASELINES.get(against, against)}" if against else ""
        return f"{'Incomplete plan' if partly else 'Plan'} for {stacks}{baseline}"

    @property
    def trouble(self) -> str:
        blocked = [name for name, plan in self.plans.items() if plan.blocked]
        everyone = [*self.plans, *self.errors]
        said = {"Blocked": blocked, "Cannot be planned": list(self.errors)}
        return " ".join(f"{k}: {audience(names, everyone)}." for k, names in said.items() if names)

    @property
    def summary(self) -> str:
        if len(self.plans) < 2:
            return ""
        usual = max(self.groups, key=lambda each: len(each.stacks))
        odd = [name for each in self.groups if each is not usual for name in each.stacks]
        if not odd:
            return f"{'The others' if self.errors else 'They'} have the same plan."
        if len(usual.stacks) <= len(odd):
            return f"They have {len(self.groups)} different plans."
        differ = "1 differs" if len(odd) == 1 else f"{len(odd)} differ"
        return f"{differ}: {listed(odd, 10)}. The other {len(usual.stacks)} have the same plan."

    def rows(self) -> Iterator[tuple[str, str]]:
        """Yield each group's stacks and what its plan comes to."""
        *first, last = self.groups
        seen = Counter(frozenset(self._lines(each)) for each in self.groups)
        for each in (*first[: _ROWS - 1], last):
            if each is last and (rest := first[_ROWS - 1 :]):
                stacks = [name for group in rest for name in group.stacks]
                yield audience(stacks, self.plans), f"{count(len(rest), 'more plan')}."
            alike = each is not last and seen[frozenset(self._lines(each))] > 1
            remark = " It differs only in details, which --verbose shows." if alike else ""
            yield audience(each.stacks, self.plans, _NAMED), _result(each.plan) + remark

    @cached_property
    def sections(self) -> list[_Section]:
        """Every line once, under the stacks of which it is true."""
        groups: dict[_Line, list[int]] = {}
        versions: dict[_Line, dict[str, None]] = {}
        for index, group in enumerate(self.groups):
            for line, met in self._lines(group).items():
                groups.setdefault(line, []).append(index)
                versions.setdefault(line, {}).update(dict.fromkeys(met))
        lines: dict[tuple[int, ...], list[_Line]] = {}
        for line, indexes in groups.items():
            subject = f"{line.subject} {', '.join(filter(None, versions[line]))}".strip()
            lines.setdefault(tuple(indexes), []).append(line._replace(subject=subject))
        order = {name: position for position, name in enumerate(self.plans)}
        sections = [
            _Section(
                sorted((n for i in indexes for n in self.groups[i].stacks), key=order.__getitem__),
                sorted(own, key=_rank),
            )
            for indexes, own in lines.items()
        ]
        sections.sort(key=lambda each: (not each.blocks, len(each.stacks)))
        return list(self._without_repeats(sections))

    def _without_repeats(self, sections: Sequence[_Section]) -> Iterator[_Section]:
        """Refer back to a finding that other stacks have too, but block on or have accepted."""
        told: dict[tuple[str, str], list[tuple[_Line, Sequence[str]]]] = {}
        for section in sections:
            lines = list(section.lines)
            for index, line in enumerate(section.lines):
                earlier = told.setdefault((line.subject.partition(" ")[0], line.code), [])
                for other, stacks in earlier if line.code else ():
                    same = other.text.startswith(line.text) or line.text.startswith(other.text)
                    if same and stacks is not section.stacks:
                        rest = line.text[len(other.text) :]
                        text = f"As above for {audience(stacks, self.plans)}.{rest}"
                        details = () if line.details == other.details else line.details
                        lines[index] = line._replace(text=text, details=details)
                        break
                else:
                    earlier.append((line, section.stacks))
            yield section._replace(lines=lines)

    def _lines(self, group: _Group) -> dict[_Line, list[str]]:
        """Return each line with its versions, which a stack that starts elsewhere has others of."""
        moving = (each for each in group.plan.operators if each.action is not Action.UNCHANGED)
        lines: dict[_Line, list[str]] = {_Line(None, op.name, self._move(op)): [] for op in moving}
        for each in group.headlines:
            line = _Line(each.topic, each.operator, each.text, each.code, each.details)
            lines.setdefault(line, []).extend(each.version.split(", "))
        return lines

    def _move(self, operator: OperatorPlan) -> str:
        """Say where the operator goes, and also where it is, if the stacks differ in that."""
        places = (f", {k} {getattr(operator, k)}" for k in self._varying.get(operator.name, ()))
        return f"{outline.action(operator)} {outline.movement(operator)}{''.join(places)}"

    @cached_property
    def _varying(self) -> dict[str, list[str]]:
        met: dict[str, list[OperatorPlan]] = {}
        for operator in (each for group in self.groups for each in group.plan.operators):
            met.setdefault(operator.name, []).append(operator)
        fields = ("package", "namespace", "catalog", "channel")
        return {
            name: [key for key in fields if len({getattr(each, key) for each in plans}) > 1]
            for name, plans in met.items()
        }

    def heading(self, stacks: Sequence[str]) -> str:
        if len(stacks) == len(self.plans):
            return f"In all {len(stacks)} stacks" if stacks[1:] else f"In {stacks[0]}"
        only = "Only in" if len(stacks) <= _NAMED else "In"
        return f"{only} {audience(stacks, self.plans, _NAMED)}"

    def unnamed(self) -> list[Sequence[str]]:
        """Return the groups whose stacks their row does not tell."""
        return [
            each.stacks
            for each in self.groups
            if min(len(each.stacks), len(self.plans) - len(each.stacks)) > _NAMED
        ]


def _essence(plan: Plan) -> Plan:
    operators = tuple(
        each
        for each in plan.operators
        if each.action is not Action.UNCHANGED
        or any(found.severity is not Severity.INFO for found in each.findings)
    )
    namespaces = tuple(each for each in plan.namespaces if each.steps)
    return replace(
        plan, stack="", cluster_uid="", inputs="", operators=operators, namespaces=namespaces
    )


def _result(plan: Plan) -> str:
    moving = tuple(each for each in plan.operators if each.action is not Action.UNCHANGED)
    if moving:
        changes = outline.totals(replace(plan, operators=moving))
    else:
        changes = "Other changes." if plan.writes else "No changes."
        changes += " Some checks did not run." * plan.incomplete
    # Where an operator is blocked, the totals open with that.
    silent = plan.blocked and not any(each.action is Action.BLOCKED for each in moving)
    return " ".join(filter(None, ["Blocked." * silent, changes, decision(plan)]))


def _rank(line: _Line) -> int:
    return -1 if line.topic is None else list(Topic).index(line.topic)


def fleet_text(
    plans: Mapping[str, Plan], errors: Mapping[str, str], color: bool = False, verbose: bool = False
) -> str:
    """Render the review for a terminal. The errors are only counted, since they go to stderr."""
    review, width = _Review(plans, errors), max(min(shutil.get_terminal_size().columns, 120), 40)

    def wrapped(text: str, indent: int = 0, bold: bool = False) -> str:
        first, rest = " " * indent, " " * (indent and indent + 2)
        filled = textwrap.fill(
            one_line(text),
            width,
            initial_indent=first,
            subsequent_indent=rest,
            break_on_hyphens=False,
        )
        return f"\x1b[1m{filled}\x1b[0m" if bold and color else filled

    out = [
        wrapped(review.title, bold=True),
        *map(wrapped, filter(None, (review.trouble, review.summary))),
    ]
    if verbose:
        for plan, stacks in _exactly_equal(review):
            out += [
                "",
                wrapped(", ".join(stacks), bold=True),
                text_body(plan, width, color, True).rstrip(),
            ]
        return "\n".join(out) + "\n"
    if plans:
        out += ["", *(wrapped(f"{stacks}: {result}", 2) for stacks, result in review.rows())]
    for section in review.sections:
        out += ["", wrapped(review.heading(section.stacks), bold=True)]
        for line in section.lines:
            told = ": ".join(filter(None, (line.topic, line.subject, line.text)))
            out.append(wrapped(f"{told} [{line.code}]" if line.code else told, 2))
            out += [wrapped(each, 6) for each in outline.first(line.details, 3)]
    for members in review.unnamed():
        out += ["", wrapped(f"The {len(members)} stacks with one plan: {', '.join(members)}")]
    return "\n".join(out) + "\n"


def _exactly_equal(review: _Review) -> Iterator[tuple[Plan, list[str]]]:
    for group in review.groups:
        equal: dict[bytes, list[str]] = {}
        for name in group.stacks:
            plan = replace(review.plans[name], stack="", cluster_uid="", inputs="")
            equal.setdefault(msgspec.json.encode(plan), []).append(name)
        yield from ((review.plans[stacks[0]], stacks) for stacks in equal.values())


def fleet_markdown(
    plans: Mapping[str, Plan], errors: Mapping[str, str], limit: int = 65000, verbose: bool = False
) -> str:
    """Render the review in `limit` bytes of UTF-8. Details give way first, and what blocks last."""
    review = _Review(plans, errors)
    for details in (20, 3, 0):
        blocks = list(_blocks(review, details, limit // 8, verbose and details == 20))
        text = "\n".join(blocks if details == 20 else [*blocks, "", _SHORTENED]) + "\n"
        if len(text.encode()) <= limit:
            return text
    kept, room = [], limit - len(_SHORTENED) - 2
    for block in blocks:
        # Nothing may follow a gap, or a line would stand under another section's stacks.
        if (room := room - len(block.encode()) - 1) < 0:
            break
        kept.append(block)
    return "\n".join([*kept, "", _SHORTENED]) + "\n"


def failure_markdown(stacks: Sequence[str], error: str, most: int) -> str:
    cause = "\n".join(fenced(error[:most].splitlines()))
    return f"⛔ {markdown(listed(stacks, 20))} cannot be planned\n\n{cause}"


def _blocks(review: _Review, details: int, longest: int, verbose: bool) -> Iterator[str]:
    """Yield whole lines, or blocks that may not be cut. One that starts anew has a blank line."""
    yield f"## {markdown(review.title)}"
    trouble = f"⛔ **{markdown(review.trouble)}** " if review.trouble else ""
    if opening := trouble + markdown(review.summary):
        yield f"\n{opening.strip()}"
    failures = shared_errors(review.errors)
    for stacks, error in failures[:_ROWS]:
        yield f"\n### {failure_markdown(stacks, error, longest // min(len(failures), _ROWS))}"
    if rest := [name for stacks, _ in failures[_ROWS:] for name in stacks]:
        yield f"\n⛔ Nor can {markdown(listed(rest, 20))}, for other causes."
    if review.plans:
        rows = ((markdown(stacks), markdown(result)) for stacks, result in review.rows())
        yield "\n" + markdown_table(("Stacks", "Plan"), rows)
    if verbose:
        for plan, stacks in _exactly_equal(review):
            body = markdown_body(plan, verbose=True).rstrip()
            yield f"\n### {markdown(', '.join(stacks))}\n\n{body}"
        return
    for section in review.sections:
        yield f"\n### {markdown(review.heading(section.stacks))}\n"
        yield from (_item(line, details) for line in section.lines)
    for members in review.unnamed():
        title, names = f"The {len(members)} stacks with one plan", markdown(", ".join(members))
        yield f"\n<details><summary>{title}</summary>\n\n{names}\n\n</details>"


def _item(line: _Line, details: int) -> str:
    """Keep a line's details on that line, in a fold, so that the review stays short."""
    icon = "⛔ " if line.topic is Topic.BLOCKS else ""
    topic = f"{icon}**{markdown(line.topic)}** " if line.topic else ""
    text = line.text if len(line.text) <= 1000 else f"{line.text[:1000]}…"
    item = f"- {topic}{markdown(': '.join(filter(None, (line.subject, text))))}"
    item += f" ({markdown(line.code)})" if line.code else ""
    if not (line.details and details):
        return item
    shown = "<br>".join(markdown(each[:500]) for each in outline.first(line.details, details))
    return (
        f"{item} <details><summary>{count(len(line.details), 'detail')}</summary>{shown}</details>"
    )
