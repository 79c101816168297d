import re
from datetime import date
from pathlib import Path

import pytest
from msgspec.structs import replace

from olm_components.model.codes import Codes
from olm_components.model.policy import Acceptance, Policy
from olm_components.planner.checks.policy import apply_policy, policy_changes
from olm_components.planner.v0.checks.all_checks import CODES

TODAY = date(2027, 6, 30)
ROOT = Path(__file__).parents[3]
finding = Codes(CODES).finding


def severity(one, accepted=(), blocking=()):
    accept = [Acceptance(*each) for each in accepted]
    return apply_policy([one], accept, blocking, "3.0.0", CODES, TODAY)[0].severity


def test_acceptance_is_for_one_code_and_version():
    hop = finding("crd-drops-data", "", version="2.0.0")
    assert severity(hop, [("crd-drops-data", "2.0.0")]) == "info"
    assert severity(hop, [("crd-drops-data", "3.0.0"), ("crd-removed", "2.0.0")]) == "error"


def test_a_finding_without_a_version_goes_by_the_target():
    whole = finding("not-upgradeable", "")
    assert severity(whole, [("not-upgradeable", "3.0.0")]) == "info"
    assert severity(whole, [("not-upgradeable", "2.0.0")]) == "error"


def test_a_certain_failure_cannot_be_accepted():
    assert severity(finding("crd-scope-changed", ""), [("crd-scope-changed", "3.0.0")]) == "error"


def test_a_raised_code_can_still_be_accepted():
    gained = finding("rbac-gained", "")
    assert severity(gained, blocking=["rbac-gained"]) == "error"
    assert severity(gained, [("rbac-gained", "3.0.0")], ["rbac-gained"]) == "info"


@pytest.mark.parametrize(
    ("days", "expected"),
    [(["2027-06-30"], "info"), (["2027-06-29"], "error"), (["2027-12-31", "2027-06-29"], "info")],
)
def test_an_acceptance_counts_through_its_last_day_and_can_be_renewed(days, expected):
    accepted = [("host-access", "3.0.0", "needed", day) for day in days]
    assert severity(finding("host-access", ""), accepted, ["host-access"]) == expected


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([], "error"),
        ([("2.0.0", "")], "info"),
        ([("4.0.0", "")], "error"),
        ([("1.0.0", "2027-01-01"), ("2.0.0", "")], "error"),
        ([("2.0.0", ""), ("4.0.0", "2027-01-01")], "info"),
    ],
)
def test_what_runs_rests_on_every_acceptance_up_to_its_version(terms, expected):
    running = replace(finding("host-access", ""), running=True)
    accepted = [("host-access", version, "", day) for version, day in terms]
    assert severity(running, accepted, ["host-access"]) == expected


def test_a_loosened_policy_warns_and_a_tightened_one_does_not():
    old = Policy(("host-access",), ("quay.io/a",), require_digests=True)
    new = Policy(("rbac-sensitive",), ("quay.io/a", "ghcr.io"), require_reason=True)
    assert [(each.severity, each.message) for each in policy_changes(old, new, "It")] == [
        (
            "warning",
            "It no longer blocks host-access; now allows ghcr.io; no longer requires digests.",
        ),
        ("info", "It now blocks rbac-sensitive; now requires a reason for each acceptance."),
    ]
    (dropped,) = policy_changes(Policy(allowed_registries=("quay.io",)), Policy(), "It")
    assert dropped.message == "It now allows registries other than quay.io."
    assert list(policy_changes(old, old, "It")) == []


def test_the_manual_lists_every_code_as_it_is():
    manual = (ROOT / "docs/findings.md").read_text()
    rows = re.findall(
        r"^\| `([a-z1-]+)` \| (error|warning|info)(, final)? \|", manual, re.MULTILINE
    )
    assert sorted((code, level, not final) for code, level, final in rows) == sorted(
        (name, code.severity, code.acceptable) for name, code in CODES.items()
    )
