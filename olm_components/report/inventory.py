"""Which version and images of each operator run where."""

import csv
import io
import re
import textwrap
from collections.abc import Collection, Sequence

from msgspec import Struct, structs

from olm_components.model.errors import spelled_out
from olm_components.model.versions import Version
from olm_components.model.wording import listed
from olm_components.report.stacks import with_stacks

# A spreadsheet takes the first for a formula, and makes 4.1 of a channel named 4.10.
_NOT_TEXT = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20].*|\d+(\.\d*)?([eE][-+]?\d+)?")


class Installed(Struct, frozen=True, kw_only=True, rename="camel"):
    """One operator in one stack."""

    stack: str
    operator: str
    package: str
    namespace: str
    channel: str
    # Empty for one that is declared, and not on the cluster.
    version: str
    # The pin in the lock. Empty for one that is on the cluster, and not declared.
    declared: str
    # The phase of its CSV. Empty without a cluster.
    phase: str = ""
    # The highest version of the package that any of the chosen stacks has or declares.
    newest: str = ""
    behind: bool = False
    images: tuple[str, ...] = ()
    # False if its bundle could not be read, so that it may have more.
    images_complete: bool = True


def inventory_text(
    rows: Sequence[Installed], stacks: Collection[str], width: int, images: bool, every_name: bool
) -> str:
    """Give each version of an operator one row, so that more stacks make the table no larger."""
    groups: dict[tuple[str, ...], dict[str, None]] = {}
    for row in sorted(rows, key=lambda each: (each.package, *_newest_first(each))):
        key = row.package, row.version or "-", _remark(row), *(row.images if images else ())
        groups.setdefault(key, {})[row.stack] = None
    notes = ["NOTE"] if any(key[2] for key in groups) else []
    header = ["OPERATOR", "VERSION", *notes, "STACKS"]
    cells = [(key[: len(header) - 1], list(where)) for key, where in groups.items()]
    first, *table = with_stacks(header, cells, stacks, width)
    lines = [first]
    for line, (key, where) in zip(table, groups.items(), strict=True):
        lines.append(line)
        if every_name and len(where) < len(stacks) and not line.endswith(listed(where, len(where))):
            names = spelled_out(", ".join(where))
            lines += textwrap.wrap(
                names, width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
            )
        lines += [f"  {spelled_out(image)}" for image in key[3:]]
    return "\n".join(lines) + "\n"


def _newest_first(row: Installed) -> tuple[int, ...]:
    version = Version.tolerant(row.version or "0.0.0")
    return -version.major, -version.minor, -version.patch


def _remark(row: Installed) -> str:
    remarks = {
        "behind": row.behind and row.version,
        "not installed": not row.version,
        "not declared": not row.declared,
        f"pin {row.declared}": row.declared not in ("", row.version),
        row.phase: row.phase not in ("", "Succeeded"),
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)


def inventory_csv(rows: Sequence[Installed]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(each.encode_name for each in structs.fields(Installed))
    writer.writerows(map(_cell, structs.astuple(row)) for row in rows)
    return text.getvalue()


def _cell(value: str | bool | tuple[str, ...]) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = spelled_out(value if isinstance(value, str) else " ".join(value))
    # Some spreadsheets split at semicolons, after which a formula could start too.
    text = re.sub(r";(?=\s*[-=+@])", ";'", text)
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text
