"""Fills in the templates of a project's files."""

import re
import textwrap
from importlib import resources

# Not a dollar, of which workflows and shell lines are full.
_PLACE = re.compile(r"^( *)%\{(\w+)\}\n|%\{(\w+)\}", re.MULTILINE)


def filled(template: str, /, **values: str) -> str:
    """Return the template's text. A value that has a line to itself is a block, or nothing."""

    def value(place: re.Match[str]) -> str:
        if place[3]:
            return values[place[3]]
        block = values[place[2]].rstrip("\n")
        return textwrap.indent(block, place[1]) + "\n" if block else ""

    text = resources.files("olm_components").joinpath(f"templates/{template}.tmpl").read_text()
    return _PLACE.sub(value, text)
