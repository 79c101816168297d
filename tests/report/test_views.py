import re
from html import unescape

import jsonschema_rs
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.cells import cell_len

from olm_components.model.codes import Codes
from olm_components.model.plan import (
    Action,
    Hop,
    Member,
    NamespacePlan,
    OperatorPlan,
    Plan,
    Severity,
)
from olm_components.planner.v0.checks import all_checks
from olm_components.report import escape
from olm_components.report.headlines import Topic, decision, headlines
from olm_components.report.markdown import markdown_body, render_markdown
from olm_components.report.preview import render_preview
from olm_components.report.schema import plan_schema
from olm_components.report.text import render_text, text_body

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
finding = Codes(all_checks.CODES).finding
CODES = ["crd-removed", "host-access", "rbac-sensitive", "rbac-gained", "rbac-lost", "crd-added"]
HOSTILE = [
    "\x1b[2J\x1b]8;;https://example.com\x07x\x9b31m\r\u202e",
    "</details><script>x</script><!-- <img src=x>",
    "a | b\n\n# Heading\n- [link](https://example.com) ![i](x) **b** `c` ~~d~~ $e$ &amp;",
    "```\n````\n~~~\n<b>x</b>",
    '"] --> evil["x"]\nclick evil href "https://example.com" %%{init: {}}%%',
    "[bold red]rich[/] 界界界界界界界界界界 " * 5,
    "1. item",
    "---",
]


def operator(name, findings=(), versions=("2.0.0",), action=Action.UPGRADE, text="stable"):
    return OperatorPlan(
        name=name,
        namespace=text,
        package=text,
        action=action,
        from_=f"{text}0",
        to=versions[-1],
        channel=text,
        catalog=text,
        hops=tuple(Hop(name, version, edge=text) for version in versions),
        findings=tuple(findings),
        required_by=(text,),
    )


def plan_of(*operators, text="prod"):
    step = (Member(text, text), Member(text, text))
    return Plan(
        stack=text,
        against=f"git:{text}",
        blocked=any(f.severity == "error" for op in operators for f in op.findings),
        operators=operators,
        namespaces=(NamespacePlan(text, (step,)),),
    )


def everywhere(text):
    findings = [
        finding(c, text, [text, text], version=text) for c in ("crd-drops-data", "rbac-lost")
    ]
    accepted = finding("host-access", text, version=text)
    findings += [
        replace(accepted, severity=Severity.INFO, accepted=True, reason=text, expires=text),
        finding("publisher-notice", text, [text]),
        finding("release-info", text, [text, text]),
    ]
    jump = (Hop(text, text, edge=f"skip{text}"), Hop(text, text + "2", edge=text))
    both = (operator(text + end, findings, text=text) for end in "ab")
    return plan_of(*(replace(each, hops=jump) for each in both), text=text)


def fleet():
    details = [f"spec.template.field{number}: removed" for number in range(200)]
    noisy = [finding(code, "Words. " * 20, details) for code in CODES]
    versions = [f"1.{minor}.0" for minor in range(1, 23)]
    broken = operator("last", [finding("crd-drops-data", "The cause.", version="1.9.0")], versions)
    return plan_of(*(operator(f"operator-{n}", noisy, versions) for n in range(49)), broken)


def structure(markdown):
    def walk(tokens):
        for token in tokens:
            if token.type != "text":
                yield token.type, token.content if token.type.startswith("html") else ""
            yield from walk(token.children or ())

    return list(walk(PARSER.parse(markdown)))


@pytest.mark.parametrize("verbose", [False, True])
@pytest.mark.parametrize("text", HOSTILE)
def test_catalog_text_adds_no_markdown_or_html(text, verbose):
    hostile, harmless = (render_markdown(everywhere(each), verbose=verbose) for each in (text, "x"))
    assert structure(hostile) == structure(harmless)


@pytest.mark.parametrize("text", HOSTILE)
def test_catalog_text_adds_no_line_to_pulumis_output(text):
    hostile, harmless = (render_preview(everywhere(each)).split("\n") for each in (text, "x"))
    assert len(hostile) == len(harmless)
    assert "".join(hostile).isprintable()


@pytest.mark.parametrize("text", HOSTILE)
def test_catalog_text_adds_nothing_to_a_diagram(text):
    def diagrams(plan):
        fences = [
            t for t in PARSER.parse(render_markdown(plan, verbose=True)) if t.info == "mermaid"
        ]
        return [re.sub(r'"(?:[A-Za-z0-9 .+-]|#\d+;)*"', '""', each.content) for each in fences]

    assert diagrams(everywhere(text)) == diagrams(everywhere("x")) != []


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("text", HOSTILE)
def test_catalog_text_does_not_drive_the_terminal(text, color):
    plain = render_text(everywhere(text), 80, verbose=True)
    assert plain.replace("\n", "").isprintable()
    assert max(map(cell_len, plain.splitlines())) <= 80
    assert re.sub("\x1b\\[[0-9;]+m", "", render_text(everywhere(text), 80, color, True)) == plain


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("\\`*_[]()<>&|~#$:!.-+=@1aw \n;"))
def test_escaped_markdown_reads_as_what_was_written(text):
    html = PARSER.render(escape.markdown(text)).strip().removeprefix("<p>").removesuffix("</p>")
    assert "<" not in html
    assert unescape(html).replace("\u200b", "") == escape.one_line(text)


def test_nobody_is_mentioned_and_nothing_is_linked():
    escaped = escape.markdown("@team #12 a@b.io https://c.io www.d.io :tada:")
    assert not re.search(r"@\w|#\d|[^\\]://|www\.|:tada", unescape(escaped))


def test_a_terminal_view_of_fifty_leads_with_the_verdict_and_the_blocked():
    lines = render_text(fleet(), 80).splitlines()
    assert lines[1:3] == [
        "Blocked: nothing will be applied.",
        "50 to upgrade. 1 error, 147 warnings.",
    ]
    assert lines[3:7] == [
        "1 cannot be undone, 49 gain privileges, 49 lose APIs.",
        "",
        "Blocks",
        "  last 1.9.0: The cause. [crd-drops-data]",
    ]
    assert max(map(len, lines)) <= 80


def test_verbose_shows_what_is_folded():
    plan = plan_of(operator("a", [finding("crd-removed", "Gone.", map(str, range(100, 120)))]))
    assert "… and 17 more" in render_text(plan, 80)
    assert "119" in render_text(plan, 80, verbose=True)
    assert "--verbose" not in render_text(plan, 80, verbose=True)


@pytest.mark.parametrize("limit", [65000, 20000, 5000, 1000])
def test_markdown_fits_and_keeps_the_errors(limit):
    text = render_markdown(fleet(), limit)
    assert len(text.encode()) <= limit
    assert "The cause." in text
    assert ("Shortened to fit" in text) == (limit < 65000)
    assert text.count("<details>") == text.count("</details>")


def test_only_a_path_that_jumps_is_drawn_and_a_long_one_keeps_its_jumps_and_blocks():
    straight = fleet().operators[-1]
    assert "mermaid" not in render_markdown(plan_of(straight), verbose=True)
    hops = [replace(h, edge="skips") if h.version == "1.15.0" else h for h in straight.hops]
    text = render_markdown(plan_of(replace(straight, hops=tuple(hops))))
    drawn = re.findall(r'hop\d+\["(.*)"', text)
    assert drawn == ["1.1.0", "1.2.0", "1.9.0", "1.14.0", "1.15.0", "1.21.0", "1.22.0"]
    assert re.findall(r'"(\d+ hops|skips)"', text) == ["7 hops", "5 hops", "skips", "6 hops"]


def topics(*findings):
    return [(each.topic, each.code) for each in headlines(plan_of(operator("a", findings)))]


def test_a_change_of_storage_stands_once_and_by_the_verdict():
    storage = finding("crd-storage-changed", "Stored anew.")
    impossible, safe = finding("undo-impossible", "No."), finding("undo-safe", "Yes.")
    assert topics(storage, impossible) == [(Topic.IRREVERSIBLE, "undo-impossible")]
    assert topics(storage, safe) == [(Topic.WARNINGS, "crd-storage-changed")]
    assert topics(storage) == [(Topic.IRREVERSIBLE, "crd-storage-changed")]


def test_every_warning_and_error_makes_a_headline_and_is_never_routine():
    for code in all_checks.CODES:
        for severity in (Severity.WARNING, Severity.ERROR):
            plan = plan_of(operator("a", [finding(code, "Why.", severity=severity)]))
            assert [each.code for each in headlines(plan)] == [code]
            assert "routine" not in decision(plan)


def test_an_accepted_gain_is_still_counted_and_shown_with_its_terms():
    gain = finding("rbac-sensitive", "Gains all.", severity=Severity.INFO)
    plan = plan_of(
        operator("a", [replace(gain, accepted=True, reason="why", expires="2030-01-01")])
    )
    assert decision(plan) == "1 gains privileges, 1 accepted finding."
    assert (
        str(headlines(plan)[0]) == "a: Gains all. Accepted until 2030-01-01: “why” [rbac-sensitive]"
    )
    assert decision(plan_of(operator("a", [gain]))) == "No new privileges, 1 routine."


def test_a_plan_that_did_not_look_does_not_promise_no_new_privileges():
    assert decision(replace(plan_of(operator("a")), incomplete=True)) == "1 routine."
    regrouped = plan_of(operator("a", [finding("group-changed", "It watches all namespaces.")]))
    assert decision(regrouped) == "1 with other warnings."


def test_a_body_names_neither_the_stack_nor_its_baseline():
    one, other = (replace(fleet(), stack=name, against=f"git:{name}") for name in ("eu", "us"))
    assert (markdown_body(one), text_body(one, 80)) == (markdown_body(other), text_body(other, 80))


def test_the_schema_describes_the_json():
    validator = jsonschema_rs.validator_for(plan_schema())
    document = msgspec.json.decode(msgspec.json.encode(everywhere("x")))
    assert validator.is_valid(document)
    document["operators"][0]["action"] = "explode"
    assert not validator.is_valid(document)
