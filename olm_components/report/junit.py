"""JUnit XML, in which every name and message is only text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from olm_components.report import escape


class Case(NamedTuple):
    name: str
    # One line; empty if the case passed.
    failure: str = ""
    cause: str = ""
    output: str = ""


def junit(name: str, cases: Sequence[Case], facts: Mapping[str, str]) -> str:
    """Return one suite, with the `facts` as its properties."""
    root = Element("testsuites")
    failures = sum(bool(case.failure) for case in cases)
    suite = _add(root, "testsuite", name=name, tests=len(cases), failures=failures)
    properties = _add(suite, "properties")
    for key, value in facts.items():
        _add(properties, "property", name=key, value=value)
    for case in cases:
        element = _add(suite, "testcase", classname=name, name=case.name)
        if case.failure:
            _add(element, "failure", case.cause, message=case.failure)
        _add(element, "system-out", case.output)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def _add(parent: Element, tag: str, text: str = "", **given: object) -> Element:
    # XML has no way to write most control characters.
    attributes = {key: escape.one_line(str(value)) for key, value in given.items()}
    element = ElementTree.SubElement(parent, tag, attributes)
    element.text = escape.printable(text) or None
    return element
