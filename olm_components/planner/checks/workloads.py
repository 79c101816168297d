"""What a bundle runs and what it hooks into: images, host access, webhooks and API services."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from olm_components.model.codes import INFO, WARNING, Codes
from olm_components.model.image_names import split_registry
from olm_components.model.manifest import (
    Manifest,
    apis,
    at,
    containers,
    deployments,
    list_at,
    provided_apis,
    shown,
    webhooks,
)
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_change

CODES = Codes(
    {
        "host-access": WARNING,
        "webhook-intercepts": WARNING,
        "webhooks-changed": INFO,
        "api-services-changed": WARNING,
        "images-changed": INFO,
    }
)
_WEBHOOK_DEFAULTS = {
    "failurePolicy": "Fail",
    "matchPolicy": "Equivalent",
    "timeoutSeconds": 10,
    "reinvocationPolicy": "Never",
    "sideEffects": None,
    "objectSelector": None,
    "conversionCRDs": None,
}


def workload_findings(old: Manifest, new: Manifest) -> Iterator[Finding]:
    """`old` and `new` are CSVs. `old` is empty for an install."""
    if access := sorted(_host_access(new) - _host_access(old)):
        message = f"{'Now runs' if old else 'Runs'} with {listed(sorted({a[1] for a in access}))}."
        yield CODES.finding("host-access", message, (f"{where}: {what}" for where, what in access))
    if foreign := sorted(_intercepted(new) - _intercepted(old)):
        targets = listed(sorted({target for target, _, _ in foreign}))
        yield CODES.finding(
            "webhook-intercepts",
            f"Admission webhooks {'now ' * bool(old)}see requests for {targets}, "
            "which the operator does not own.",
            (
                f"{operation} {target} (failurePolicy {policy})"
                for target, operation, policy in foreign
            ),
        )
    if lines := list(_webhook_changes(_webhooks(old), _webhooks(new))):
        message = f"Makes {count(len(lines), 'change')} to webhooks."
        yield CODES.finding(
            "webhooks-changed", message if old else f"Has {count(len(lines), 'webhook')}.", lines
        )
    was, now = (apis(list_at(csv, "spec", "apiservicedefinitions", "owned")) for csv in (old, new))
    if was != now:
        yield CODES.finding(
            "api-services-changed",
            "Changes the aggregated APIs that it serves. While one is down, API discovery is "
            "incomplete and namespaces cannot finish deleting.",
            (f"{'adds' if api in now else 'removes'} {api}" for api in sorted(was ^ now)),
        )
    yield from _image_findings(old, new)


def _host_access(csv: Manifest) -> set[tuple[str, str]]:
    found = set()
    for deployment in deployments(csv):
        name, pod = deployment["name"], at(deployment, "spec", "template", "spec") or {}
        found |= {(name, key) for key in ("hostNetwork", "hostPID", "hostIPC") if pod.get(key)}
        paths = (at(volume, "hostPath", "path") for volume in list_at(pod, "volumes"))
        found |= {(name, f"hostPath {path}") for path in paths if path}
        if at(pod, "securityContext", "runAsUser") == 0:
            found.add((name, "runAsUser 0"))
    for name, container in containers(csv):
        context = container.get("securityContext") or {}
        found |= {(name, k) for k in ("privileged", "allowPrivilegeEscalation") if context.get(k)}
        added = set(list_at(context, "capabilities", "add")) - {"NET_BIND_SERVICE"}
        found |= {(name, f"capability {capability}") for capability in added}
        ports = (port.get("hostPort") for port in list_at(container, "ports"))
        found |= {(name, f"hostPort {port}") for port in ports if port}
        if context.get("runAsUser") == 0:
            found.add((name, "runAsUser 0"))
    return found


def _requests(hook: Manifest) -> Iterator[tuple[str, str, str]]:
    for rule in list_at(hook, "rules"):
        yield from product(
            *(list_at(rule, key) for key in ("apiGroups", "resources", "operations"))
        )


def _intercepted(csv: Manifest) -> set[tuple[str, str, str]]:
    own = {api.group for api in provided_apis(csv)}
    return {
        (f"{resource}.{group}".removesuffix("."), operation, hook.get("failurePolicy") or "Fail")
        for hook in webhooks(csv)
        for group, resource, operation in _requests(hook)
        if group not in own
    }


def _webhooks(csv: Manifest) -> dict[str, dict[str, Any]]:
    """Return what changes how requests are treated: not ports, paths or the order of rules."""
    return {
        f"{hook.get('type')} {hook.get('generateName') or ''}".strip(): {
            **{key: hook.get(key) or default for key, default in _WEBHOOK_DEFAULTS.items()},
            "rules": {f"{op} {name}.{group}".rstrip(".") for group, name, op in _requests(hook)},
        }
        for hook in webhooks(csv)
    }


def _webhook_changes(old: Mapping[str, Manifest], new: Mapping[str, Manifest]) -> Iterator[str]:
    for name in sorted({*old, *new}):
        if name not in old or name not in new:
            yield f"{'adds' if name in new else 'removes'} {name}"
        elif old[name] != new[name]:
            # Slow to import, and seldom needed.
            from deepdiff import DeepDiff
            from deepdiff.helper import notpresent

            lines = []
            tree = DeepDiff(old[name], new[name], ignore_order=True, view="tree")
            for level in (level for levels in tree.values() for level in levels):
                keys = (key for key in level.path(output_format="list") if isinstance(key, str))
                was, now = (
                    "none" if v in (notpresent, None) else shown(v) for v in (level.t1, level.t2)
                )
                lines.append(f"{name}: {'.'.join(keys)} {was} → {now}")
            yield from sorted(lines)


def _image_findings(old: Manifest, new: Manifest) -> Iterator[Finding]:
    before, after = _images(old), _images(new)
    lines = [
        f"{before[where]} → {image}" if where in before else f"adds {image}"
        for where, image in after.items()
        if image not in before.values()
    ]
    lines += [
        f"removes {image}"
        for where, image in before.items()
        if where not in after and image not in after.values()
    ]
    if lines := list(dict.fromkeys(lines)):
        registries = sorted(
            set(map(_registry, after.values())) - set(map(_registry, before.values()))
        )
        message = f"{'Changes' if old else 'Uses'} {count(len(lines), 'image')}"
        if registries:
            message += f"{', and now pulls' if old else ''} from {listed(registries)}"
        yield CODES.finding("images-changed", f"{message}.", lines)


def _images(csv: Manifest) -> dict[str, str]:
    """Return the images by container, then the operands' by their names."""
    images = {where: container.get("image") for where, container in containers(csv)}
    named = [
        (image.get("name"), image.get("image")) for image in list_at(csv, "spec", "relatedImages")
    ]
    for _, container in containers(csv):
        variables = ((v["name"], v.get("value")) for v in list_at(container, "env"))
        named += [(name, value) for name, value in variables if name.startswith("RELATED_IMAGE")]
    for name, image in named:
        if image not in images.values():
            images[name if name and name not in images else image] = image
    return {where: image for where, image in images.items() if image}


def _registry(image: str) -> str:
    return split_registry(image)[0]


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    return each_change(
        path, "Workloads", lambda old, new: workload_findings(old.csv if old else {}, new.csv)
    )


WORKLOADS = Check(CODES, _run)
