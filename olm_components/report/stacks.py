"""Says each thing once for many stacks, with the stacks of which it is true."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from rich.cells import cell_len

from olm_components.model.errors import spelled_out
from olm_components.model.wording import count, listed
from olm_components.report.tables import columns

# Stands for a stack's own name in an error that several have.
_ANY = "STACK"
_NARROWEST = len("1000 stacks")


def by_item[T: Hashable](items: Mapping[str, Iterable[T]]) -> dict[T, list[str]]:
    """Turn each stack's items into each item's stacks."""
    stacks: dict[T, list[str]] = {}
    for stack, own in items.items():
        for item in dict.fromkeys(own):
            stacks.setdefault(item, []).append(stack)
    return stacks


def audience(stacks: Collection[str], everyone: Collection[str], most: int = 4) -> str:
    """Name a few stacks, or else the few that they lack, or else the first of them."""
    if len(stacks) <= most:
        return listed(stacks, most)
    if len(stacks) == len(everyone):
        return f"all {len(stacks)} stacks"
    if len(everyone) - len(stacks) <= most:
        return f"all stacks but {listed(_without(everyone, stacks), most)}"
    return listed(stacks, most)


def _without(everyone: Iterable[str], stacks: Iterable[str]) -> list[str]:
    among = set(stacks)
    return [name for name in everyone if name not in among]


def with_stacks(
    header: Sequence[str],
    rows: Sequence[tuple[Sequence[str], Sequence[str]]],
    everyone: Collection[str],
    width: int,
) -> list[str]:
    """Return a table whose last column names as many of each row's stacks as fit in the width."""
    starts = list(columns([(*header[:-1], "|"), *((*cells, "|") for cells, _ in rows)], cell_len))
    room = max(width - cell_len(starts[0]) + 1, _NARROWEST)

    def fitted(stacks: Sequence[str]) -> str:
        whole = len(stacks) == len(everyone)
        tries = (audience(stacks, everyone, most) for most in range(2 if whole else 12, 1, -1))
        text = next((each for each in tries if cell_len(each) <= room), count(len(stacks), "stack"))
        return spelled_out(text)

    ends = [header[-1], *(fitted(stacks) for _, stacks in rows)]
    return [start[:-1] + end for start, end in zip(starts, ends, strict=True)]


def said_once(lines: Mapping[str, Iterable[str]]) -> list[str]:
    """Return each stack's lines, with equal ones merged. The rarest come first."""
    merged = sorted(by_item(lines).items(), key=lambda pair: len(pair[1]))
    return [f"{line} [{audience(stacks, lines)}]" for line, stacks in merged]


def whole_word(stack: str) -> str:
    """Return a pattern that finds the stack's name, but not as a part of a longer one."""
    return rf"(?<![\w-]){re.escape(stack)}(?![\w-])"


def shared_errors(errors: Mapping[str, str]) -> list[tuple[list[str], str]]:
    """Return each error with its stacks. Errors that differ only in the stack's name are one."""
    masked = {name: [re.sub(whole_word(name), _ANY, error)] for name, error in errors.items()}
    groups = sorted(by_item(masked).items(), key=lambda pair: len(pair[1]))
    return [(stacks, text if stacks[1:] else errors[stacks[0]]) for text, stacks in groups]


def error_lines(errors: Mapping[str, str]) -> list[str]:
    """Name every stack that failed, since each is one that the output says nothing about."""
    lines = []
    for stacks, text in shared_errors(errors):
        several = f"{count(len(stacks), 'stack')} ({', '.join(stacks)})"
        lines.append(f"{several if stacks[1:] else stacks[0]}: {text}")
    return lines
