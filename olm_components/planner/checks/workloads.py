"""How a bundle runs and what it hooks into: host access, webhooks and API services."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from olm_components.model.codes import INFO, WARNING, Codes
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


class _Interception(NamedTuple):
    """A kind of request that a webhook sees, for a resource that is not the operator's own."""

    target: str
    operation: str
    failure_policy: str
    # The webhook sees only objects with certain labels.
    selective: bool

    def __str__(self) -> str:
        limit = ", limited by objectSelector" if self.selective else ""
        return f"{self.operation} {self.target} (failurePolicy {self.failure_policy}{limit})"


def workload_findings(old: Manifest, new: Manifest) -> Iterator[Finding]:
    """`old` and `new` are CSVs. `old` is empty for an install."""
    yield from _host_findings(_new_access(old, new), "Now runs" if old else "Runs")
    yield from _intercept_findings(_newly_intercepted(old, new), "now " * bool(old))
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


def kept_access(start: Manifest, end: Manifest) -> Iterator[Finding]:
    """Report the reach that the CSV `end` has, and that `start` had already."""
    yield from _host_findings(_host_access(end) - _new_access(start, end), "Already runs")
    yield from _intercept_findings(_intercepted(end) - _newly_intercepted(start, end), "already ")


def _host_findings(access: set[tuple[str, str]], verb: str) -> Iterator[Finding]:
    if access:
        message = f"{verb} with {listed(sorted({what for _, what in access}))}."
        details = (f"{where}: {what}" for where, what in sorted(access))
        yield CODES.finding("host-access", message, details)


def _intercept_findings(requests: set[_Interception], when: str) -> Iterator[Finding]:
    if requests:
        targets = listed(sorted({each.target for each in requests}))
        yield CODES.finding(
            "webhook-intercepts",
            f"Admission webhooks {when}see requests for {targets}, "
            "which the operator does not own.",
            map(str, sorted(requests)),
        )


def _new_access(old: Manifest, new: Manifest) -> set[tuple[str, str]]:
    """A Deployment or container that is on one side alone counts as a renamed one."""
    was, now = (
        {*dict(containers(csv)), *(d["name"] for d in deployments(csv))} for csv in (old, new)
    )
    before = _host_access(old)
    renamed = {what for where, what in before if where not in now}
    return {
        (where, what)
        for where, what in _host_access(new) - before
        if where in was or what not in renamed
    }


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


def _newly_intercepted(old: Manifest, new: Manifest) -> set[_Interception]:
    """A webhook that gains a selector sees nothing new. One that loses its selector does."""
    before = _intercepted(old)
    return _intercepted(new) - before - {each._replace(selective=True) for each in before}


def _intercepted(csv: Manifest) -> set[_Interception]:
    own = {api.group for api in provided_apis(csv)}
    return {
        _Interception(
            f"{resource}.{group}".removesuffix("."),
            operation,
            hook.get("failurePolicy") or "Fail",
            any((hook.get("objectSelector") or {}).values()),
        )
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


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    return each_change(
        path, "Workloads", lambda old, new: workload_findings(old.csv if old else {}, new.csv)
    )


WORKLOADS = Check(CODES, _run)
