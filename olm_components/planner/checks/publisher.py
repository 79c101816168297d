"""What the publisher says of a release: its date, its links, and what its description gains."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from olm_components.model.codes import INFO, Codes
from olm_components.model.manifest import MALFORMED, Manifest, at, list_at
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.checks.check import Check, Site

CODES = Codes({"publisher-notice": INFO, "description-changed": INFO, "release-info": INFO})
_LONGEST_DESCRIPTION = 100_000
_LONGEST_QUOTE = 200
_MOST_SENTENCES = 20
_MOST_LINKS = 3
# Words with which publishers tell of something that an upgrade takes away or asks for.
_NOTICE = re.compile(
    r"\b(no longer|any ?more|(is|are|was|were|been|will be) (now )?(removed|dropped|deprecated)"
    r"|(remove[sd]?|drop(s|ped)?|removal of) (the )?support|breaking changes?|end[- ]of[- ]life"
    r"|last ([\w.]+ ){0,3}(version|release)|(before|prior to) (you )?(upgrad|updat)\w+"
    r"|must (first )?(migrate|upgrade)|incompatible|action required)\b",
    re.IGNORECASE,
)
# A line that starts a heading, an item, a quotation, a row or a paragraph in bold.
_BLOCK_START = re.compile(r"\n(?=[ \t]*(?:\n|#|[-*+>|]|\d+\. ))|(?<=\|)\n")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_TELLING_LINK = re.compile(r"release|change|upgrad|what.s new", re.IGNORECASE)


def description_findings(old: Manifest, new: Manifest) -> Iterator[Finding]:
    """Quote the sentences that the new CSV's description has and the old one's lacks."""
    versions = [str(at(csv, "spec", "version") or "") for csv in (old, new)]
    key = partial(_without_versions, [*versions, *(each.rpartition(".")[0] for each in versions)])
    known = set(map(key, _sentences(old)))
    added = list({key(each): each for each in _sentences(new) if key(each) not in known}.values())
    notices = [each for each in added if _NOTICE.search(each)]
    rest = [each for each in added if each not in notices]
    for code, sentences in (("publisher-notice", notices), ("description-changed", rest)):
        if quotes := [_quoted(each) for each in sentences[:_MOST_SENTENCES]]:
            lead = "" if code == "publisher-notice" else "New in its description: "
            yield CODES.finding(code, lead + quotes[0], quotes[1:])


def _sentences(csv: Manifest) -> Iterator[str]:
    """Yield the prose of a description, which is Markdown, as plain sentences."""
    text = str(at(csv, "spec", "description") or "")[:_LONGEST_DESCRIPTION].replace("\r", "")
    prose = re.sub(r"(?m)^[ \t]*#.*$", "", "\n\n".join(text.split("```")[::2]))
    for block in _BLOCK_START.split(prose):
        words = (
            re.sub(r"\*+|`|</?\w[^<>]*>", "", _LINK.sub(r"\1", block)).lstrip("-+> \t\n").split()
        )
        for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])", " ".join(words)):
            if sentence.count(" ") >= 2 and not sentence.startswith("|"):
                yield sentence


def _without_versions(versions: list[str], sentence: str) -> str:
    """Return what stays the same when a sentence is only reformatted, or names the new release."""
    words = re.findall(r"\w+(?:\.\w+)*", sentence.lower())
    return " ".join(word for word in words if word.removeprefix("v") not in versions)


def _quoted(sentence: str) -> str:
    return f"“{textwrap.shorten(sentence, _LONGEST_QUOTE, placeholder='…')}”"


def release_findings(old: Manifest, new: Manifest) -> Iterator[Finding]:
    """Give the CSV's date and links. Many publishers never change the date, which then is none."""
    day = _day(new) if _day(new) != _day(old) else ""
    named = [(str(e.get("name")), e.get("url")) for e in list_at(new, "spec", "links")]
    named.insert(0, ("", at(new, "metadata", "annotations", "repository")))
    named.sort(key=lambda link: not _TELLING_LINK.search(link[0]))
    urls = (str(url).strip().rstrip("/") for _, url in named)
    # Scaffolding leaves a link to PACKAGE.domain.
    links = [url for url in urls if re.fullmatch(r"https?://\S{1,200}(?<!\.domain)", url)]
    if day or links:
        message = f"Released {day}." if day else "No release date."
        yield CODES.finding("release-info", message, list(dict.fromkeys(links))[:_MOST_LINKS])


def _day(csv: Manifest) -> str:
    written = str(at(csv, "metadata", "annotations", "createdAt") or "")
    return found[0] if (found := re.match(r"\d{4}-\d\d-\d\d", written)) else ""


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """A catalog's summary is enough for these. Prose of the wrong shape must not block a plan."""
    start = path.read_start.contents if path.read_start else None
    previous = first = start.csv if start else {}
    for hop in path.read_hops:
        csv = hop.contents.csv if hop.contents else {}
        # What is new on the way back is only what the later version had stopped saying.
        if previous and csv and not path.reinstall:
            with suppress(*MALFORMED):
                yield from (
                    replace(e, version=hop.version) for e in description_findings(previous, csv)
                )
        previous = csv
    if path.read_hops:
        with suppress(*MALFORMED):
            yield from release_findings(first, previous)


PUBLISHER = Check(CODES, _run)
