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
CODES = Codes(
    {
        SELECTOR_CHANGED: ERROR,
        ROLE_REF_CHANGED: ERROR,
        "binding-taken": FATAL,
        "field-immutable": ERROR,
    }
)
BINDINGS = ("RoleBinding", "ClusterRoleBinding")
# The fields that are compared here, by kind, as the API server names them.
COMPARED_FIELDS = {
    **dict.fromkeys(BINDINGS, ("roleRef",)),
    **dict.fromkeys(("ConfigMap", "Secret"), ("type", "immutable", "data", "binaryData")),
    "Deployment": ("spec.selector",),
    "PriorityClass": ("value", "preemptionPolicy"),
    "Service": ("spec.clusterIP",),
}


def _consent(code: str, version: str) -> str:
    return f"Add `accept: [{{code: {code}, version: {version}}}]`, and `pulumi up` deletes"


def changed_selectors(old: Manifest, new: Manifest) -> list[str]:
    """Return the Deployments to which the new CSV gives another selector."""
    before, after = (
        {each["name"]: selector_of(each["spec"]) for each in deployments(csv)} for csv in (old, new)
    )
    return [name for name in after if before.get(name, after[name]) != after[name]]


def _selectors(old: Manifest, new: Manifest) -> Iterator[Finding]:
    if changed := changed_selectors(old, new):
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


def _role_ref_findings(changed: list[Manifest], version: str) -> Iterator[Finding]:
    if changed:
        yield CODES.finding(
            ROLE_REF_CHANGED,
            f"The roleRef of {_names(changed)} changes, which Kubernetes refuses, so OLM would "
            f"fail the hop. {_consent(ROLE_REF_CHANGED, version)} the old binding just before it.",
        )


def written_by_olm(binding: Manifest) -> bool:
    return bool(at(binding, "metadata", "labels", "olm.managed") == "true")


def rebinding_findings(live: list[Manifest], version: str) -> Iterator[Finding]:
    """`live` are the cluster's bindings to which the hop gives another role.

    The stack can consent to deleting what OLM wrote, and never somebody else's namesake.
    """
    yield from _role_ref_findings([each for each in live if written_by_olm(each)], version)
    if taken := [each for each in live if not written_by_olm(each)]:
        yield CODES.finding(
            "binding-taken",
            f"{_names(taken)} is on the cluster with another roleRef, and OLM did not write it. "
            "OLM would fail the InstallPlan. Delete or rename it.",
        )


def _frozen_fields(old: Manifest, new: Manifest) -> Iterator[str]:
    def differs(key: str, default: object = None) -> bool:
        return bool((old.get(key) or default) != (new.get(key) or default))

    match new["kind"]:
        case "PriorityClass":
            defaults = {"value": 0, "preemptionPolicy": "PreemptLowerPriority"}
            yield from (key for key, default in defaults.items() if differs(key, default))
        case "Service":
            # An address that is left out stays as it is.
            was, now = (at(each, "spec", "clusterIP") for each in (old, new))
            yield from ["spec.clusterIP"] if now and now != was else ()
        case "ConfigMap" | "Secret":
            yield from ["type"] if differs("type", "Opaque") else ()
            if old.get("immutable"):
                yield from filter(differs, ("immutable", "data", "binaryData", "stringData"))


def _other_fields(old: BundleContents, new: BundleContents, removed: bool) -> Iterator[Finding]:
    """A removal takes with it all of these but a PriorityClass, which is in no namespace."""
    kept = of_kind(old, "PriorityClass") if removed else old.objects
    earlier = {(each["kind"], at(each, "metadata", "name")): each for each in kept}
    for manifest in new.objects:
        kind, name = manifest["kind"], at(manifest, "metadata", "name")
        if (was := earlier.get((kind, name))) and (fields := list(_frozen_fields(was, manifest))):
            yield CODES.finding(
                "field-immutable",
                f"{kind} {name} changes its {listed(fields)}, which Kubernetes refuses, so OLM "
                "would fail the hop. Stop at the version before, delete that object, and "
                "accept this.",
            )


def _names(bindings: list[Manifest]) -> str:
    return listed(f"{each['kind']} {each['metadata']['name']}" for each in bindings)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    def compare(old: BundleContents | None, new: BundleContents) -> Iterator[Finding]:
        if old is None:
            return
        # A removal takes the Deployments with it, and leaves a bundle's own bindings.
        removed = path.reinstall and new is path.read_hops[0].whole
        if not removed:
            yield from _selectors(old.csv, new.csv)
        elif (path.former_olm or path.olm) == "v1":
            # That of a ClusterExtension takes all but the CRDs.
            return
        changed = rebound(of_kind(old, *BINDINGS), of_kind(new, *BINDINGS))
        yield from _role_ref_findings(changed, new.csv["spec"]["version"])
        yield from _other_fields(old, new, removed)

    return each_change(path, "Immutable fields", compare)


IMMUTABLE_FIELDS = Check(CODES, _run)
