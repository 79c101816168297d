"""The bundles that OLM v1 refuses to install, in its standard profile."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.manifest import (
    Manifest,
    at,
    conversion_webhooks,
    deployments,
    list_at,
    of_kind,
    owned_crds,
    webhooks,
)
from olm_components.model.v1.extension import is_subdomain
from olm_components.model.wording import listed
from olm_components.planner.v1.kinds import BUNDLED

_KINDS = {*BUNDLED, "ClusterServiceVersion"}
_CLOSED_GROUPS = {"*", "olm.operatorframework.io"}
_WEBHOOK_RESOURCES = {"*"} | {
    f"{kind}webhookconfiguration{s}" for kind in ("mutating", "validating") for s in ("", "s")
}


class Ground(StrEnum):
    DEPENDENCY = "dependency"
    # v1's experimental profile would install it.
    OWN_OR_SINGLE_ONLY = "own-or-single-only"
    NO_USABLE_MODE = "no-usable-mode"
    API_SERVICE = "api-service"
    INVALID = "invalid"


class Refusal(NamedTuple):
    ground: Ground
    # A clause about the bundle, such as "it requires db".
    cause: str


def dependencies(bundle: Bundle) -> list[str]:
    """Name what a bundle requires. Any requirement makes v1 refuse it, even one that is met."""
    found = []
    for each in bundle.properties:
        value = each.value if isinstance(each.value, dict) else {}
        if each.type == "olm.package.required":
            found.append(f"package {value.get('packageName')}")
        elif each.type == "olm.gvk.required":
            found.append(f"the API {value.get('kind')}.{value.get('group')}")
        elif each.type == "olm.constraint":
            found.append("what an olm.constraint states")
    return list(dict.fromkeys(found))


def refusals(bundle: Bundle, contents: BundleContents | None) -> Iterator[Refusal]:
    """Yield each refusal that can be told from what was read. A summary has only install modes."""
    if needs := dependencies(bundle):
        yield Refusal(Ground.DEPENDENCY, f"it requires {listed(needs)}")
    if not contents:
        return
    csv = contents.csv
    modes = {each["type"] for each in list_at(csv, "spec", "installModes") if each.get("supported")}
    if "AllNamespaces" not in modes:
        narrow = modes & {"OwnNamespace", "SingleNamespace"}
        ground = Ground.OWN_OR_SINGLE_ONLY if narrow else Ground.NO_USABLE_MODE
        yield Refusal(ground, "it does not support the install mode AllNamespaces")
    if list_at(csv, "spec", "apiservicedefinitions", "owned"):
        yield Refusal(Ground.API_SERVICE, "it owns an APIService")
    if contents.complete:
        causes = (*_manifest_faults(contents), *_webhook_faults(csv), *_conversion(contents, modes))
        yield from (Refusal(Ground.INVALID, cause) for cause in dict.fromkeys(causes))


def _repeated[T](items: Iterable[T]) -> list[T]:
    return [item for item, times in Counter(items).items() if times > 1]


def _manifest_faults(contents: BundleContents) -> Iterator[str]:
    names = [each["name"] for each in deployments(contents.csv)]
    yield from (f"it has two Deployments named {name}" for name in _repeated(names))
    yield from (f"{name} is no name for a Deployment" for name in names if not is_subdomain(name))
    crds = [each["metadata"]["name"] for each in of_kind(contents, "CustomResourceDefinition")]
    yield from (f"it has the CRD {name} twice" for name in _repeated(crds))
    for name in (each["name"] for each in owned_crds(contents.csv) if each["name"] not in crds):
        yield f"it lacks the CRD {name}, which its CSV owns"
    for kind in sorted({each["kind"] for each in contents.objects} - _KINDS):
        yield f"it has a {kind}, which is not among the kinds that a bundle may hold"


def _webhook_faults(csv: Manifest) -> Iterator[str]:
    hooks, running = webhooks(csv), {each["name"] for each in deployments(csv)}
    for _, name in _repeated((hook.get("type"), hook.get("generateName")) for hook in hooks):
        yield f"it has two webhooks of one type named {name}"
    for hook in hooks:
        if not is_subdomain(name := hook.get("generateName") or ""):
            yield f"{name!r} is no name for a webhook"
        if hook.get("deploymentName") not in running:
            yield f"its webhook {name} is served by a Deployment that it lacks"
        for rule in list_at(hook, "rules") if hook.get("type") != "ConversionWebhook" else ():
            groups = set(list_at(rule, "apiGroups"))
            for group in sorted(groups & _CLOSED_GROUPS):
                yield f"its webhook {name} has a rule for the API group {group}"
            resources = {each.lower() for each in list_at(rule, "resources")}
            if "admissionregistration.k8s.io" in groups and resources & _WEBHOOK_RESOURCES:
                yield f"its webhook {name} has a rule for webhook configurations"


def _conversion(contents: BundleContents, modes: set[str]) -> Iterator[str]:
    hooks = conversion_webhooks(contents.csv)
    if hooks and modes != {"AllNamespaces"}:
        yield "it has a conversion webhook, and supports another install mode than AllNamespaces"
    converted = [name for hook in hooks for name in list_at(hook, "conversionCRDs")]
    yield from (f"two of its webhooks convert {name}" for name in _repeated(converted))
    owned = {each["name"] for each in owned_crds(contents.csv)}
    yield from (f"it converts {n}, which its CSV does not own" for n in converted if n not in owned)
    for crd in of_kind(contents, "CustomResourceDefinition"):
        if crd["metadata"]["name"] in converted and at(crd, "spec", "preserveUnknownFields"):
            yield f"it converts {crd['metadata']['name']}, which has preserveUnknownFields"
