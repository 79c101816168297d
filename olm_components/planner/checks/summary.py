"""The difference between the ends of a path. It never blocks, as OLM never makes that hop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from olm_components.model.codes import INFO, Codes
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count
from olm_components.planner.checks.check import Check, Site, run_checks

CODES = Codes({"path-summary": INFO})
_TOLD = ("crd-added", "crd-extended", "rbac-gained", "rbac-lost", "images-changed")


def summary_of(*checks: Check) -> Check:
    return Check(CODES, partial(_summary, checks))


def _summary(checks: tuple[Check, ...], path: UpgradePath, site: Site) -> Iterator[Finding]:
    ends = (path.read_start, *path.read_hops[-1:])
    if len(path.hops) < 2 or not all(end.whole for end in ends if end):
        return
    net = run_checks(checks, replace(path, read_hops=path.read_hops[-1:]), Site(site.paths))
    sentences = [each.message for each in net if each.code in _TOLD]
    details = [
        line
        for each in net
        if each.code != "crd-stored-version-removed"
        for line in (each.message, *(f"- {detail}" for detail in each.details))
    ]
    message = " ".join(sentences) or ("See the details." if details else "Nothing differs.")
    yield CODES.finding(
        "path-summary", f"Over all {count(len(path.hops), 'hop')}: {message}", details
    )
