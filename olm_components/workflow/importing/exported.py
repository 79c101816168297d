"""Reads OLM's objects from the YAML that people keep for kubectl, Argo CD or Flux."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from olm_components.model.errors import did_you_mean
from olm_components.model.kubernetes import ObjectMeta
from olm_components.model.manifest import OperatorKey
from olm_components.model.v0 import api
from olm_components.model.v0.observed import NamespaceState
from olm_components.stack.convert import convert
from olm_components.stack.tree import Node, read_trees
from olm_components.workflow.importing import policies
from olm_components.workflow.importing.nodes import MAX_BYTES, text_at

_GROUP = "operators.coreos.com"
_KINDS = ("Subscription", "OperatorGroup", "CatalogSource")
_RETIRED = ("OperatorSource", "CatalogSourceConfig")
_OTHER_KINDS = (
    *_RETIRED,
    "ClusterServiceVersion",
    "InstallPlan",
    "OLMConfig",
    "Operator",
    "OperatorCondition",
)


@dataclass
class FoundObjects:
    subscriptions: list[api.Subscription] = field(default_factory=list)
    groups: list[api.OperatorGroup] = field(default_factory=list)
    catalogs: list[api.CatalogSource] = field(default_factory=list)
    namespaces: dict[str, ObjectMeta] = field(default_factory=dict)
    # The name and version of the CSV that runs, where a cluster has told.
    installed: dict[OperatorKey, tuple[str, str]] = field(default_factory=dict)
    # The namespaces that run those CSVs.
    live: dict[str, NamespaceState] = field(default_factory=dict)
    # The Subscriptions that each operator has created, which are not among `subscriptions`.
    children: dict[OperatorKey, list[api.Subscription]] = field(default_factory=dict)
    # By a CatalogSource's name: the index image that is read in its place.
    images: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def all_subscriptions(self) -> list[api.Subscription]:
        return [*self.subscriptions, *(each for some in self.children.values() for each in some)]


def read_exported(paths: Iterable[Path], namespace: str, stdin: bytes = b"") -> FoundObjects:
    """Read files, folders of them, or `-`. `namespace` is for the objects that name none."""
    found, seen = FoundObjects(), dict[tuple[str, str, str], Node]()
    left_out: dict[str, list[Node]] = {}
    for node, wrapped in _manifests(paths, stdin, found.notes):
        kind, group = text_at(node, "kind"), text_at(node, "apiVersion").rpartition("/")[0]
        if group == _GROUP and kind not in (*_KINDS, *_OTHER_KINDS):
            hint = did_you_mean(kind, _KINDS)
            raise node.at("kind").error(f"OLM has no kind {kind!r}; {hint}")
        if kind not in {"": ("Namespace",), _GROUP: _KINDS}.get(group, ()):
            left_out.setdefault(kind, []).append(node)
            continue
        meta = _metadata(node, kind, namespace)
        first = seen.setdefault((kind, meta.namespace, meta.name), node)
        if first is node:
            _add(found, node, kind, meta)
        # Several policies may well ask for the same object.
        elif not (wrapped and _value(first) == _value(node)):
            advice = (
                "Import one policy" if wrapped else "Build overlays first, and import the result"
            )
            raise node.error(f"{kind} {meta.name} is also at {first.file}:{first.line}. {advice}")
    # A note for each kind, since an overlay can hold hundreds of other objects.
    found.notes += [_left_out(kind, nodes) for kind, nodes in left_out.items()]
    return found


def _manifests(
    paths: Iterable[Path], stdin: bytes, notes: list[str]
) -> Iterator[tuple[Node, bool]]:
    """Yield each object, and whether a policy held it. A policy that holds none is yielded."""
    read = 0
    for file in _files(paths):
        for document in read_trees(file, MAX_BYTES, stdin if str(file) == "-" else None):
            for node in _objects(document):
                inside = list(policies.unwrapped(node, notes)) if _is_policy(node) else []
                read += bool(inside)
                yield from ((each, bool(inside)) for each in inside or [node])
    if read:
        notes.append(
            f"Objects were taken out of {read} {'policy' if read == 1 else 'policies'}. A policy "
            "that goes on enforcing them competes with the stack, so take them out of it."
        )


def _is_policy(node: Node) -> bool:
    return text_at(node, "apiVersion").startswith(f"{policies.GROUP}/")


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = (file for file in path.rglob("*") if file.suffix in (".yaml", ".yml", ".json"))
        yield from sorted(file for file in inside if file.is_file()) if path.is_dir() else [path]


def _objects(node: Node) -> Iterator[Node]:
    items = node.get("items") if text_at(node, "kind").endswith("List") else node
    if items and isinstance(items.value, list):
        for item in items.value:
            yield from _objects(item)
    elif items:
        yield items


def _left_out(kind: str, nodes: list[Node]) -> str:
    node, *more = nodes
    what = f"{node.file}:{node.line}: {kind} {text_at(node, 'metadata', 'name')}".rstrip()
    what += f" (and {len(more)} more like it)" if more else ""
    if kind == "PolicyGenerator":
        return f"{what} is not applied. Import the manifests that it names, or its output."
    if _is_policy(node):
        return (
            f"{what} is left out. A policy that installs an operator would compete with the "
            "stack: declare the operator here, and take it out of the policy."
        )
    if kind in _RETIRED:
        return (
            f"{what}: OLM has retired {kind}. A CatalogSource with a catalog image "
            "replaces it: give the catalog an `image`."
        )
    if kind in _KINDS:
        return f"{what} is left out: its apiVersion is not of operators.coreos.com."
    if kind == "Kustomization":
        return f"{what} is not applied. For that, pipe `kustomize build` to `-`."
    if not kind:
        return f"{what} this document has no kind, and is left out."
    return f"{what} is left out. List it under an operator's `before` or `after` to keep it."


def _metadata(node: Node, kind: str, namespace: str) -> ObjectMeta:
    name, home = (
        text_at(node, "metadata", "name"),
        text_at(node, "metadata", "namespace") or namespace,
    )
    if not name:
        raise node.error(f"this {kind} needs a metadata.name")
    if not home and kind != "Namespace":
        raise node.error(f"{kind} {name} names no namespace; give --namespace")
    maps: dict[str, Any] = {
        key: convert(given, dict[str, str], f"metadata.{key}")
        for key in ("labels", "annotations")
        if (given := node.get("metadata", key))
    }
    return ObjectMeta(name, namespace=home, **maps)


def _spec[T](node: Node, kind: type[T], *ignored: str) -> T:
    spec = node.get("spec") or replace(node, value={})
    if isinstance(spec.value, dict):
        spec = replace(spec, value={k: v for k, v in spec.value.items() if k not in ignored})
    return convert(spec, kind, "spec")


def _add(found: FoundObjects, node: Node, kind: str, meta: ObjectMeta) -> None:
    if kind == "Namespace":
        found.namespaces[meta.name] = meta
    elif kind == "CatalogSource":
        spec = _spec(node, api.CatalogSourceSpec, "icon")
        found.catalogs.append(api.CatalogSource(meta, spec=spec))
    elif kind == "OperatorGroup":
        found.groups.append(api.OperatorGroup(meta, spec=_spec(node, api.OperatorGroupSpec)))
    else:
        status = api.SubscriptionStatus(installed_csv=text_at(node, "status", "installedCSV"))
        desired = _spec(node, api.SubscriptionSpec)
        found.subscriptions.append(api.Subscription(meta, desired, status=status))


def _value(node: Node) -> Any:
    return convert(node, dict[str, Any])
