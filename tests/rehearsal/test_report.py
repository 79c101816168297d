from xml.etree import ElementTree

import pytest

from olm_components.model.plan import Member, NamespacePlan, Plan
from olm_components.model.v0.observed import ClusterState
from olm_components.rehearsal.outcome import Comparison, Rehearsal, compare
from olm_components.rehearsal.report import as_junit, as_markdown, as_text

FORMATS = [as_text, as_markdown, as_junit]


def rehearsal(*checks, backend="sandbox", **fields):
    passed = all(each.passed for each in checks)
    return Rehearsal(
        stack="dev", against="cluster", backend=backend, passed=passed, checks=checks, **fields
    )


@pytest.mark.parametrize(
    ("approved", "passes"),
    [
        ({"n": [["b.v1", "a.v1"], ["a.v2"]]}, True),
        ({"n": [["a.v2"], ["a.v1", "b.v1"]]}, False),
        ({"n": [["a.v1", "b.v1"]]}, False),
        ({"n": [["a.v1"], ["b.v1"], ["a.v2"]]}, False),
        ({"n": [["a.v1", "b.v1"], ["a.v2"]], "other": [["c.v1"]]}, False),
    ],
)
def test_olm_must_carry_out_exactly_the_predicted_plans(approved, passes):
    steps = ((Member("a", "a.v1"), Member("b", "b.v1")), (Member("a", "a.v2"),))
    namespaces = (NamespacePlan("n", steps),)
    plan = Plan(stack="dev", against="empty", blocked=False, operators=(), namespaces=namespaces)
    checks = compare(plan, ClusterState(), ClusterState(), approved)
    assert all(each.passed for each in checks) == passes


@pytest.mark.parametrize("render", FORMATS)
@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"simulated": ("a",)}, "No operator's own code ran"),
        ({"code_ran": ("a",), "simulated": ("b",)}, "as a local program for a. It did not for b"),
        ({"code_ran": ("a",), "backend": "k3s"}, "own code ran for a."),
    ],
)
def test_every_format_says_whether_the_operators_code_ran(render, fields, sentence):
    assert sentence in render(rehearsal(Comparison.of("x", "y", "y"), **fields))


def test_text_from_a_catalog_stays_text():
    failed = rehearsal(Comparison.of("a|<b>", "v1", "v2\x1b[2J", "```\n\x00</failure>"))
    assert not any("\x1b" in render(failed) or "\x00" in render(failed) for render in FORMATS)
    assert r"| a\|\<b\> |" in as_markdown(failed)
    assert "````text" in as_markdown(failed)
    failure = ElementTree.fromstring(as_junit(failed)).find(".//failure")
    assert failure.text.endswith("</failure>")
    assert "predicted: v1" in failure.get("message")
