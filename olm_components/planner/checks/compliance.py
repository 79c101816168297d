"""Holds an operator to the project's policy as a whole, whether or not this plan moves it.

The other checks report what a hop brings. With those alone, a policy would never see what was
installed before it was written, and an acceptance could not expire once its hop was done.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from olm_components.model.codes import finding
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.checks.check import Check, Site, guarded
from olm_components.planner.checks.images import forbidden_images, images
from olm_components.planner.checks.policy import POLICY_CODES
from olm_components.planner.checks.rbac import kept_powers
from olm_components.planner.checks.workloads import kept_access


def _findings(path: UpgradePath, site: Site) -> Iterator[Finding]:
    policy, start = site.policy, path.read_start.whole if path.read_start else None
    hops = [hop.whole for hop in path.read_hops if hop.whole]
    # Each version on the way runs for a while. One finding for them all needs one acceptance.
    names = (name for contents in hops for name in images(contents.csv).values())
    yield from forbidden_images(names, policy, "Uses")
    if start:
        end = hops[-1] if hops else start
        kept = [
            *kept_powers(start, end, path.target_namespaces == ()),
            *kept_access(start.csv, end.csv),
        ]
        found = [each for each in kept if each.code in policy.block]
        if not path.hops:
            found += forbidden_images(images(start.csv).values(), policy, "Already uses")
        yield from (replace(each, running=True) for each in found)
    elif path.read_start and site.unread and not path.hops:
        message = "The bundle that runs could not be read, so it was not held to the policy."
        why = filter(None, [path.read_start.problem])
        yield finding("checks-skipped", message, why, severity=site.unread)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if site.policy.judges_bundles:
        yield from guarded("The policy's rules", lambda: _findings(path, site))


COMPLIANCE = Check(POLICY_CODES, _run)
