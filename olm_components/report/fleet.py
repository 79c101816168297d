"""The review of many stacks' plans, for a terminal and as Markdown."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from olm_components.model.plan import Plan
from olm_components.model.wording import count, listed
from olm_components.report import outline
from olm_components.report.escape import fenced, markdown, one_line
from olm_components.report.fleet_review import ROWS, Line, Review
from olm_components.report.headlines import Topic
from olm_components.report.markdown import markdown_body, shortened
from olm_components.report.stacks import shared_errors
from olm_components.report.tables import markdown_table
from olm_components.report.text import page_width, text_body

_SHORTENED = "_Shortened to fit. `olmctl plan STACK` shows one stack's whole plan._"


def fleet_text(
    plans: Mapping[str, Plan], errors: Mapping[str, str], color: bool = False, verbose: bool = False
) -> str:
    """Render the review for a terminal. The errors are only counted, since they go to stderr."""
    review, width = Review(plans, errors), page_width()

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
        for plan, stacks in review.exactly_equal():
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


def fleet_markdown(
    plans: Mapping[str, Plan], errors: Mapping[str, str], limit: int = 65000, verbose: bool = False
) -> str:
    """Render the review in `limit` bytes of UTF-8. Details give way first, and what blocks last."""
    review = Review(plans, errors)
    for details in (20, 3, 0):
        blocks = list(_blocks(review, details, limit // 8, verbose and details == 20))
        text = "\n".join(blocks if details == 20 else [*blocks, "", _SHORTENED]) + "\n"
        if len(text.encode()) <= limit:
            return text
    return shortened(blocks, limit, _SHORTENED)


def failure_markdown(stacks: Sequence[str], error: str, most: int) -> str:
    cause = "\n".join(fenced(error[:most].splitlines()))
    return f"⛔ {markdown(listed(stacks, 20))} cannot be planned\n\n{cause}"


def _blocks(review: Review, details: int, longest: int, verbose: bool) -> Iterator[str]:
    """Yield whole lines, or blocks that may not be cut. One that starts anew has a blank line."""
    yield f"## {markdown(review.title)}"
    trouble = f"⛔ **{markdown(review.trouble)}** " if review.trouble else ""
    if opening := trouble + markdown(review.summary):
        yield f"\n{opening.strip()}"
    failures = shared_errors(review.errors)
    for stacks, error in failures[:ROWS]:
        yield f"\n### {failure_markdown(stacks, error, longest // min(len(failures), ROWS))}"
    if rest := [name for stacks, _ in failures[ROWS:] for name in stacks]:
        yield f"\n⛔ Nor can {markdown(listed(rest, 20))}, for other causes."
    if review.plans:
        rows = ((markdown(stacks), markdown(result)) for stacks, result in review.rows())
        yield "\n" + markdown_table(("Stacks", "Plan"), rows)
    if verbose:
        for plan, stacks in review.exactly_equal():
            body = markdown_body(plan, verbose=True).rstrip()
            yield f"\n### {markdown(', '.join(stacks))}\n\n{body}"
        return
    for section in review.sections:
        yield f"\n### {markdown(review.heading(section.stacks))}\n"
        yield from (_item(line, details) for line in section.lines)
    for members in review.unnamed():
        title, names = f"The {len(members)} stacks with one plan", markdown(", ".join(members))
        yield f"\n<details><summary>{title}</summary>\n\n{names}\n\n</details>"


def _item(line: Line, details: int) -> str:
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
