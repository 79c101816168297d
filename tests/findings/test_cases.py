"""Runs the cases that the `cases_*.py` files beside this one register."""

import importlib
from pathlib import Path

import pytest

from tests.findings.support import CASES, all_codes

for file in sorted(Path(__file__).parent.glob("cases_*.py")):
    importlib.import_module(f"tests.findings.{file.stem}")


def test_every_code_has_a_case():
    assert all_codes() - {each.code for each in CASES} == set()


def test_every_case_names_a_code():
    assert {each.code for each in CASES} - all_codes() == set()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_cause_brings_the_finding(case, site):
    plan = case.plan(site, True)
    found = [(each["severity"], text_of(each)) for each in findings(plan, case.code)]
    matching = [text for severity, text in found if severity == case.severity]
    assert any(all(part in text for part in case.parts) for text in matching), found or plan
    assert plan["blocked"] or case.severity != "error"


@pytest.mark.parametrize("case", [each for each in CASES if each.has_control], ids=str)
def test_without_the_cause_it_is_absent(case, site):
    assert findings(case.plan(site, False), case.code) == []


def findings(plan, code):
    groups = (plan["findings"], *(each["findings"] for each in plan["operators"]))
    return [each for group in groups for each in group if each["code"] == code]


def text_of(finding):
    return "\n".join([finding["message"], *finding["details"]])
