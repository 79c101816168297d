"""The declaration that says what a set of OLM's objects says."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from olm_components.model.errors import OlmError, did_you_mean
from olm_components.model.kubernetes import ObjectMeta, plain
from olm_components.model.ownership import MARK_PREFIXES
from olm_components.model.v0 import api
from olm_components.stack.schema import LABEL
from olm_components.workflow.importing.credentials import looks_secret
from olm_components.workflow.importing.exported import FoundObjects
from olm_components.workflow.importing.nodes import version_in

Entry = dict[str, Any]
# A CatalogSource's namespace and name.
type _CatalogKey = tuple[str, str]

# The cluster writes these itself, often with a value that fits no other cluster.
_GENERATED = (
    "kubernetes.io/metadata.name",
    "kubectl.kubernetes.io/",
    "olm.",
    "operators.coreos.com/",
    "openshift.io/sa.scc.",
    "security.openshift.io/MinimallySufficientPodSecurityStandard",
    *MARK_PREFIXES,
)
# They say that a tool manages the object, and may prune it.
_OF_OTHER_TOOLS = (
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
)


def declare(
    found: FoundObjects, manage_catalogs: bool, pin_all: bool
) -> tuple[Entry, dict[str, str]]:
    """Return a stack's catalogs, namespaces and operators, and the CSV of each pinned operator.

    Without `pin_all`, a namespace whose Subscriptions are all Automatic stays so.
    """
    catalogs, names = _catalogs(found, manage_catalogs)
    manual = {sub.metadata.namespace for sub in found.subscriptions if not sub.automatic}
    copies = Counter(sub.spec.package for sub in found.subscriptions)
    operators: Entry = {}
    csvs = {}
    for subscription in sorted(
        found.subscriptions, key=lambda s: (s.spec.package, s.metadata.namespace)
    ):
        spec, home = subscription.spec, subscription.metadata.namespace
        name = spec.package if copies[spec.package] == 1 else f"{spec.package}-{home}"
        if name in operators:
            raise OlmError(f"namespace {home} has two Subscriptions to {spec.package}; keep one")
        automatic = not pin_all and home not in manual
        csv, version = found.installed.get((home, spec.package), ("", ""))
        csvs[name] = csv = csv or subscription.status.installed_csv or spec.starting_csv
        if subscription.automatic and not automatic:
            found.notes.append(f"{name} was Automatic, and is now pinned.")
        if not csv and not automatic:
            found.notes.append(f"{name} names no installed CSV, and is pinned at the head.")
        entry = {
            "catalog": names[spec.source_namespace, spec.source],
            "package": spec.package if name != spec.package else "",
            "channel": spec.channel,
            "version": version or version_in(csv),
            "namespace": home,
            "installPlanApproval": "Automatic" if automatic else "",
            "children": [
                _child(child, subscription, names)
                for child in found.children.get((home, spec.package), ())
            ],
            "config": _config(found, name, spec.config),
            "labels": _own(
                found, f"Subscription {home}/{subscription.name}", subscription.metadata.labels
            ),
        }
        operators[name] = _without_empty(entry)
    sections = {"catalogs": catalogs, "namespaces": _namespaces(found), "operators": operators}
    return _without_empty(sections), {name: csv for name, csv in csvs.items() if csv}


def _child(
    child: api.Subscription, parent: api.Subscription, names: Mapping[_CatalogKey, str]
) -> Entry:
    own, parents = (
        {
            "namespace": s.metadata.namespace,
            "catalog": names[s.spec.source_namespace, s.spec.source],
        }
        for s in (child, parent)
    )
    return {"package": child.spec.package} | {k: v for k, v in own.items() if v != parents[k]}


def _config(found: FoundObjects, operator: str, config: api.SubscriptionConfig | None) -> Entry:
    """Return the config with a `${secret:NAME}` in the place of each credential."""
    entry: Entry = plain(config) or {}
    for variable in entry.get("env", ()):
        if looks_secret(variable["name"], variable.get("value", "")):
            name = re.sub(r"[^\w-]", "-", f"{operator}-{variable['name']}", flags=re.ASCII)
            variable["value"] = f"${{secret:{name}}}"
            found.notes.append(
                f"{operator}: {variable['name']} looks like a credential, so its value is left "
                f"out. Before `pulumi up`, run: pulumi config set --secret {name}"
            )
    if "annotations" in entry:
        entry["annotations"] = _own(found, f"the config of {operator}", entry["annotations"])
    return entry


def _own(found: FoundObjects, holder: str, marks: Mapping[str, str]) -> dict[str, str]:
    """Return the labels or annotations that a person set, rather than the cluster or a tool."""
    kept = {}
    for key, value in marks.items():
        if key.startswith(_GENERATED):
            continue
        if key.startswith(_OF_OTHER_TOOLS):
            found.notes.append(f"{holder}: {key} belongs to another tool, and is left out.")
        elif looks_secret("", value):
            found.notes.append(f"{holder}: {key} looks like a credential, and is left out.")
        else:
            kept[key] = value
    return kept


def _without_empty(entry: Entry | None) -> Entry:
    return {key: value for key, value in (entry or {}).items() if value}


def _catalogs(found: FoundObjects, manage: bool) -> tuple[Entry, dict[_CatalogKey, str]]:
    given = {(source.metadata.namespace, source.name): source.spec for source in found.catalogs}
    used = {(sub.spec.source_namespace, sub.spec.source) for sub in found.all_subscriptions}
    known = {name for _, name in used | given.keys()}
    if unknown := sorted(found.images.keys() - known):
        raise OlmError(f"no catalog {unknown[0]!r} is imported; {did_you_mean(unknown[0], known)}")
    entries: Entry = {}
    names = {}
    for home, name in sorted(used | given.keys()):
        key = name
        if key in entries or not re.fullmatch(LABEL, key):
            key = re.sub("[^a-z0-9]+", "-", f"{name}-{home}".lower())[:63].strip("-")
        names[home, name], spec = key, given.get((home, name)) if manage else None
        # A managed CatalogSource takes its name from its key.
        if spec and key == name and (spec.image or spec.address) and name not in found.images:
            settings = plain(msgspec.convert(plain(spec), api.CatalogSourceSettings))
            source = {"image": spec.image} if spec.image else {"address": spec.address}
            entries[key] = source | {"namespace": home} | settings
        else:
            existing = {"name": name, "namespace": home, "image": found.images.get(name)}
            entries[key] = {"existing": _without_empty(existing)}
            if spec:
                found.notes.append(f"CatalogSource {home}/{name} is declared as `existing`.")
    return entries, names


def _namespaces(found: FoundObjects) -> Entry:
    homes = {sub.metadata.namespace for sub in found.subscriptions}
    entries: Entry = {}
    for home in sorted(homes | {group.metadata.namespace for group in found.groups}):
        groups = [group for group in found.groups if group.metadata.namespace == home]
        if len(groups) > 1:
            names = " and ".join(group.name for group in groups)
            raise OlmError(f"namespace {home} has OperatorGroups {names}; OLM allows only one")
        metadata = found.namespaces.get(home) or ObjectMeta(home)
        entry = {
            "labels": _own(found, f"Namespace {home}", metadata.labels),
            "annotations": _own(found, f"Namespace {home}", metadata.annotations),
            "operatorGroup": _group(groups[0]) if groups else None,
        }
        entries[home] = _without_empty(entry)
    return _without_empty(entries)


def _group(group: api.OperatorGroup) -> Entry:
    spec, annotations = plain(group.spec), group.metadata.annotations
    if not group.spec.selects:
        spec.pop("selector", None)
        spec["targetNamespaces"] = list(group.spec.targets({}))
    kept = {key: value for key, value in annotations.items() if key == api.EXCLUDE_GLOBAL}
    return _without_empty({"name": group.name, "annotations": kept}) | dict(spec)
