"""Keeps text from users and catalogs text, wherever it is shown."""

import re
from collections.abc import Iterable

from olm_components.model.errors import spelled_out

# Inline markup; a colon or dot that would make a link or an emoji; what would start a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$]|:(?! )|(?i:(?<=www))\.|^[-+=]|(?<=\d)[.)](?= )")


def printable(text: str) -> str:
    """Spell out terminal escapes and other control characters, keeping line breaks."""
    return "\n".join(map(spelled_out, text.split("\n")))


def one_line(text: str) -> str:
    """Join the text into one printable line, so that no part can pose as a line of the report."""
    return printable(" ".join(text.split()))


def markdown(text: str) -> str:
    """Escape markup, links, emoji and mentions, for a paragraph, heading or table cell."""
    text = _MARKUP.sub(r"\\\g<0>", one_line(text))
    # GitHub finds mentions, addresses, references and emoji after it has undone escapes.
    return re.sub(r"@|#(?=\d)|\\:(?=[\w+\\-]+\\:)", r"\g<0>&#8203;", text)


def fenced(lines: Iterable[str], language: str = "text") -> list[str]:
    """Return the lines of a Markdown code block that none of `lines` can close."""
    body = [one_line(line) for line in lines]
    longest = max((len(run) for line in body for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return [fence + language, *body, fence]


def mermaid(text: str) -> str:
    """Escape a label that goes between double quotes, which Mermaid also reads as Markdown."""
    return re.sub(
        r"[^A-Za-z0-9 .+-]|[.+-](?= )", lambda found: f"#{ord(found[0])};", one_line(text)
    )
