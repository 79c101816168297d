"""Tables, for a terminal and for Markdown."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from olm_components.report.escape import one_line


def columns(rows: Iterable[Sequence[str]], measure: Callable[[str], int] = len) -> Iterator[str]:
    """Yield each row as one line, with its cells escaped and aligned."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(measure, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pairs = zip(row, widths, strict=True)
        yield "  ".join(cell + " " * (width - measure(cell)) for cell, width in pairs).rstrip()


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """Return a table of cells that are Markdown already."""
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])
