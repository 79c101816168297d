"""Hops that change a field which Kubernetes never lets change.

OLM updates an object of the same name in place, and fails. Deleting the old object first gets past
that, which the rollout does for a version at which the stack accepts the finding.
"""

from collections.abc import Iterable, Iterator

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import ERROR, FATAL, Codes
from olm_components.model.kubernetes import selector_of
from olm_components.model.manifest import Manifest, at, deployments, of_kind
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, each_change

SELECTOR_CHANGED, ROLE_REF_CHANGED = "selector-changed", "role-ref-changed"
CODES = Codes({SELECTOR_CHANGED: ERROR, ROLE_REF_CHANGED: ERROR, "binding-taken": FATAL})
BINDINGS = ("RoleBinding", "ClusterRoleBinding")


def _consent(code: str, version: str) -> str:
    return f"Add `accept: [{{code: {code}, version: {version}}}]`, and `pulumi up` deletes"


def _selectors(old: Manifest, new: Manifest) -> Iterator[Finding]:
    before, after = (
        {each["name"]: selector_of(each["spec"]) for each in deployments(csv)} for csv in (old, new)
    )
    if changed := [name for name in after if before.get(name, after[name]) != after[name]]:
        yield CODES.finding(
            SELECTOR_CHANGED,
            f"The selector of Deployment {listed(changed)} changes, which Kubernetes refuses, so "
            f"OLM would retry for ever. {_consent(SELECTOR_CHANGED, new['spec']['version'])} the "
            "old Deployment during this hop. The operator is down until the new one is ready.",
        )


def rebound(old: Iterable[Manifest], new: Iterable[Manifest]) -> list[Manifest]:
    """Return the old bindings whose namesake among the new ones is to another role."""

    def identity(binding: Manifest) -> tuple[str, str]:
        return binding["kind"], at(binding, "metadata", "name")

    def role(binding: Manifest) -> tuple[str, str]:
        return at(binding, "roleRef", "kind"), at(binding, "roleRef", "name")

    roles = {identity(binding): role(binding) for binding in new}
    return [each for each in old if roles.get(identity(each), role(each)) != role(each)]


def role_ref_findings(changed: list[Manifest], version: str) -> Iterator[Finding]:
    if changed:
        yield CODES.finding(
            ROLE_REF_CHANGED,
            f"The roleRef of {_names(changed)} changes, which Kubernetes refuses, so OLM would "
            f"fail the InstallPlan. {_consent(ROLE_REF_CHANGED, version)} the old binding just "
            "before this hop.",
        )


def taken_findings(taken: list[Manifest]) -> Iterator[Finding]:
    if taken:
        yield CODES.finding(
            "binding-taken",
            f"{_names(taken)} is on the cluster with another roleRef, and OLM did not write it. "
            "OLM would fail the InstallPlan. Delete or rename it.",
        )


def _names(bindings: list[Manifest]) -> str:
    return listed(f"{each['kind']} {each['metadata']['name']}" for each in bindings)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    def compare(old: BundleContents | None, new: BundleContents) -> Iterator[Finding]:
        if old is None:
            return
        # A removal takes the Deployments with it, and leaves a bundle's own bindings.
        if not (path.reinstall and new is path.read_hops[0].whole):
            yield from _selectors(old.csv, new.csv)
        changed = rebound(of_kind(old, *BINDINGS), of_kind(new, *BINDINGS))
        yield from role_ref_findings(changed, new.csv["spec"]["version"])

    return each_change(path, "Immutable fields", compare)


IMMUTABLE_FIELDS = Check(CODES, _run)
