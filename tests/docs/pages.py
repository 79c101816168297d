"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
_NOT_RUN = re.compile(r"CI does not run|never been run")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    # The paragraph that leads to it, and the one that follows unless that leads to the next block.
    beside: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def is_said_not_to_run(self):
        return bool(_NOT_RUN.search(" ".join(self.beside.split())))


def blocks_of(page):
    text, found = page.read_text(), []
    for each in _FENCED.finditer(text):
        before = text[: each.start()].rstrip().rpartition("\n\n")[2]
        after, _, rest = text[each.end() :].lstrip().partition("\n\n")
        beside = [before] if rest.startswith("```") else [before, after]
        line = text.count("\n", 0, each.start()) + 1
        prose = " ".join(part for part in beside if "```" not in part)
        found.append(Block(page.name, line, each[2], each[3], prose))
    assert 2 * len(found) == len(re.findall(r"^\s*(?:```|~~~)", text, re.M)), page
    return found
