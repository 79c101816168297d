"""Reads manifests, and CSVs above all, in which any field may be absent or null."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from olm_components.model.catalog import BundleContents

type Manifest = Mapping[str, Any]
# A namespace, and a package in it.
type OperatorKey = tuple[str, str]
# A namespace, and the name of a CSV in it.
type CsvKey = tuple[str, str]

# What reading a manifest of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Api(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def of(cls, manifest: Manifest) -> Api:
        group, _, version = (manifest.get("apiVersion") or "").rpartition("/")
        return cls(group, version, manifest["kind"])

    @property
    def is_extension(self) -> bool:
        """Whether a CRD provides it, rather than Kubernetes itself."""
        built_in = "." not in self.group or self.group.endswith(".k8s.io")
        return not built_in or self.group == "autoscaling.k8s.io"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")

    def __str__(self) -> str:
        return f"{self.kind} in {self.api_version}"


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = (value or {}).get(key)
    return value


def list_at(value: Any, *path: str) -> list[Any]:
    return [item for item in at(value, *path) or () if item is not None]


def of_kind(contents: BundleContents, *kinds: str) -> list[Manifest]:
    return [manifest for manifest in contents.objects if manifest.get("kind") in kinds]


def owned_crds(csv: Manifest) -> list[Manifest]:
    return list_at(csv, "spec", "customresourcedefinitions", "owned")


def apis(descriptions: Iterable[Manifest]) -> set[Api]:
    return {Api(d.get("group") or "", d["version"], d["kind"]) for d in descriptions}


def provided_apis(csv: Manifest) -> set[Api]:
    return described_apis(csv, "owned")


def described_apis(csv: Manifest, side: Literal["owned", "required"]) -> set[Api]:
    """Return the APIs of the CRDs and API services that a CSV lists on that side."""
    crds = list_at(csv, "spec", "customresourcedefinitions", side)
    grouped = ({**crd, "group": crd["name"].partition(".")[2]} for crd in crds)
    return apis([*grouped, *list_at(csv, "spec", "apiservicedefinitions", side)])


def group_apis(annotations: Mapping[str, str] | None) -> frozenset[Api]:
    """Return the APIs that an OperatorGroup's annotations list, each as Kind.version.group."""
    listed = at(annotations, "olm.providedAPIs") or ""
    parts = (text.strip().split(".", 2) for text in listed.split(","))
    return frozenset(Api(*reversed(part)) for part in parts if len(part) == len(Api._fields))


def deployments(csv: Manifest) -> list[Manifest]:
    return list_at(csv, "spec", "install", "spec", "deployments")


def containers(csv: Manifest) -> Iterator[tuple[str, Manifest]]:
    """Yield each container, init containers included, with `deployment/container` as its name."""
    for deployment in deployments(csv):
        pod = at(deployment, "spec", "template", "spec")
        for container in list_at(pod, "initContainers") + list_at(pod, "containers"):
            yield f"{deployment['name']}/{container.get('name')}", container


def native_apis(csv: Manifest) -> set[Api]:
    return apis(list_at(csv, "spec", "nativeAPIs"))


def webhooks(csv: Manifest) -> list[Manifest]:
    return list_at(csv, "spec", "webhookdefinitions")


def conversion_webhooks(csv: Manifest) -> list[Manifest]:
    return [hook for hook in webhooks(csv) if hook.get("type") == "ConversionWebhook"]


def shown(value: Any) -> str:
    """Return a value from a bundle, short enough for a line of details."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = " ".join(text.split()) or '""'
    return text if len(text) <= 80 else text[:79] + "…"
