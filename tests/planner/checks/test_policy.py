import re
from pathlib import Path

from olm_components.model.codes import Codes
from olm_components.planner.checks.policy import apply_policy
from olm_components.planner.v0.checks.all_checks import CODES

ROOT = Path(__file__).parents[3]
finding = Codes(CODES).finding


def severity(one, accepted=(), blocking=()):
    return apply_policy([one], accepted, blocking, "3.0.0", CODES)[0].severity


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


def test_the_manual_lists_every_code_as_it_is():
    manual = (ROOT / "docs/findings.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| (error|warning|info)(, final)? \|", manual, re.MULTILINE)
    assert sorted((code, level, not final) for code, level, final in rows) == sorted(
        (name, code.severity, code.acceptable) for name, code in CODES.items()
    )
