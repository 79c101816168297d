"""Groups many stacks' plans: each change and each warning once, the odd ones out first."""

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
from olm_components.report.headlines import Headline, Topic, decision, headlines
from olm_components.report.stacks import audience

_BASELINES = {"cluster": "their clusters", "empty": "empty clusters"}
# How many groups get a row, and how many stacks a heading names.
ROWS, _NAMED = 20, 4


@dataclass
class _Group:
    """Stacks whose plans are equal, but for operators that stay as they are and say nothing."""

    plan: Plan
    headlines: Sequence[Headline]
    stacks: list[str] = field(default_factory=list)


class Line(NamedTuple):
    # None for an operator's move.
    topic: Topic | None
    subject: str
    text: str
    code: str = ""
    details: tuple[str, ...] = ()


class _Section(NamedTuple):
    """What is true of exactly these stacks."""

    stacks: Sequence[str]
    lines: Sequence[Line]

    @property
    def blocks(self) -> bool:
        return any(line.topic is Topic.BLOCKS for line in self.lines)


class Review:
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
        for each in (*first[: ROWS - 1], last):
            if each is last and (rest := first[ROWS - 1 :]):
                stacks = [name for group in rest for name in group.stacks]
                yield audience(stacks, self.plans), f"{count(len(rest), 'more plan')}."
            alike = each is not last and seen[frozenset(self._lines(each))] > 1
            remark = " It differs only in details, which --verbose shows." if alike else ""
            yield audience(each.stacks, self.plans, _NAMED), _result(each.plan) + remark

    @cached_property
    def sections(self) -> list[_Section]:
        """Every line once, under the stacks of which it is true."""
        groups: dict[Line, list[int]] = {}
        versions: dict[Line, dict[str, None]] = {}
        for index, group in enumerate(self.groups):
            for line, met in self._lines(group).items():
                groups.setdefault(line, []).append(index)
                versions.setdefault(line, {}).update(dict.fromkeys(met))
        lines: dict[tuple[int, ...], list[Line]] = {}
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
        told: dict[tuple[str, str], list[tuple[Line, Sequence[str]]]] = {}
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

    def _lines(self, group: _Group) -> dict[Line, list[str]]:
        """Return each line with its versions, which a stack that starts elsewhere has others of."""
        moving = (each for each in group.plan.operators if each.action is not Action.UNCHANGED)
        lines: dict[Line, list[str]] = {Line(None, op.name, self._move(op)): [] for op in moving}
        for each in group.headlines:
            line = Line(each.topic, each.operator, each.text, each.code, each.details)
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

    def exactly_equal(self) -> Iterator[tuple[Plan, list[str]]]:
        """Split the groups further, for a view that shows every detail of a plan."""
        for group in self.groups:
            equal: dict[bytes, list[str]] = {}
            for name in group.stacks:
                equal.setdefault(msgspec.json.encode(_anonymous(self.plans[name])), []).append(name)
            yield from ((self.plans[stacks[0]], stacks) for stacks in equal.values())


def _anonymous(plan: Plan) -> Plan:
    return replace(plan, stack="", cluster_uid="", inputs="")


def _essence(plan: Plan) -> Plan:
    """Return what must be equal for stacks to be in one group."""
    operators = tuple(
        each
        for each in plan.operators
        if each.action is not Action.UNCHANGED
        or any(found.severity is not Severity.INFO for found in each.findings)
    )
    namespaces = tuple(each for each in plan.namespaces if each.steps)
    return replace(_anonymous(plan), operators=operators, namespaces=namespaces)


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


def _rank(line: Line) -> int:
    return -1 if line.topic is None else list(Topic).index(line.topic)
