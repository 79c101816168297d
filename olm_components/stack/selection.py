"""Chooses stacks by name or by label."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_TERM = re.compile(r"([^=!,]+?)\s*(!=|==?)\s*([^=!,]*)")


@dataclass(frozen=True)
class Term:
    """A condition on one label. As in Kubernetes, a stack without the label meets `!=`."""

    key: str
    value: str
    equal: bool = True

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.equal else '!='}{self.value}"

    def met_by(self, labels: Mapping[str, str]) -> bool:
        return (labels.get(self.key) == self.value) == self.equal


def parse_selector(text: str) -> list[Term]:
    """Read `KEY=VALUE` or `KEY!=VALUE`, or several joined by commas. Raises ValueError."""
    terms = []
    for part in text.split(","):
        if not (match := _TERM.fullmatch(part.strip())):
            raise ValueError(f"{part!r} is neither KEY=VALUE nor KEY!=VALUE")
        terms.append(Term(match[1], match[3], match[2] != "!="))
    return terms


@dataclass(frozen=True)
class Selection:
    """The named stacks or, without names, all that meet every term."""

    names: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()

    @property
    def single(self) -> str | None:
        """The stack, if exactly one is named.

        A selector that happens to match one stack does not count, so that the shape of a command's
        output never depends on the size of the fleet.
        """
        return self.names[0] if len(self.names) == 1 else None
