"""What the Pulumi package offers to other languages: each component's arguments and outputs.

A Python signature cannot say this, since it has no descriptions and types `config` as a mapping.
A test holds the two together.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from olm_components.model.kubernetes import LabelSelector
from olm_components.model.ownership import Removal
from olm_components.model.policy import Acceptance
from olm_components.model.v0.api import GrpcPodConfig, SubscriptionConfig
from olm_components.model.v0.desired import DEFAULT_TIMEOUT

MODULE = "olm:index"


@dataclass(frozen=True)
class Reference:
    """Stands for another component of the same program."""

    component: str


@dataclass(frozen=True)
class ListOf:
    """A list of objects whose fields are arguments in their own right."""

    name: str
    description: str
    fields: Mapping[str, Argument]


@dataclass(frozen=True)
class Argument:
    type: Any
    description: str
    required: bool = False
    # It decides which resources there are, so it cannot be another resource's output.
    plain: bool = False


@dataclass(frozen=True)
class Offered:
    """One component. Its arguments and outputs are under their Python names."""

    description: str
    arguments: Mapping[str, Argument]
    outputs: Mapping[str, Argument] = field(default_factory=dict)


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def _plain(type_: Any, description: str, required: bool = False) -> Argument:
    return Argument(type_, description, required, plain=True)


_CLUSTER = {"cluster": _plain(Reference("Cluster"), "The cluster to work on.", required=True)}
_OLM = {"olm": _plain(Reference("OlmInstallation"), "This program's OLM, which is waited for.")}
_OWNER = {
    "owner": _plain(
        str,
        "The name by which the cluster knows what this manages. "
        "The default is PROJECT/STACK/components.",
    )
}
_TIMEOUT = {
    "timeout": _plain(int, f"The seconds that one step may take. The default is {DEFAULT_TIMEOUT}.")
}
_TARGETS = Argument(tuple[str, ...], "The namespaces that the operators watch. None means all.")
_OPERATOR = {
    "package": _plain(str, "The package's name in the catalog.", required=True),
    "catalog": _plain(Reference("CatalogSource"), "This program's catalog. Or give `catalogName`."),
    "catalog_name": Argument(str, "The name of a CatalogSource that exists. Or give `catalog`."),
    "catalog_namespace": Argument(str, "Where `catalogName` is, if not in OLM's global namespace."),
    "channel": Argument(str, "The channel to follow. The default is the package's own."),
    "version": Argument(str, "The version to stop at. Required unless approval is Automatic."),
    "config": Argument(SubscriptionConfig, "Settings for the operator's pods. They may be secret."),
    "allow_reinstall": Argument(
        str, "A version that may be reached by removing the operator and installing it again."
    ),
    "on_removal": Argument(Removal, "What is deleted with the operator. By default, no data is."),
    "accept": Argument(tuple[Acceptance, ...], "Findings that were reviewed, and do not block."),
}

COMPONENTS = {
    "Cluster": Offered(
        "One Kubernetes cluster. Give a `context`, a `kubeconfig`, or both. "
        "The stack is tied to the cluster that it first meets.",
        {
            "context": Argument(str, "The kubeconfig's context."),
            "kubeconfig": Argument(str, "A kubeconfig's text or path. It is stored as a secret."),
            "uid": Argument(
                str, "The UID of kube-system. It names the cluster, or accepts a rebuilt one."
            ),
        },
        {"uid": Argument(str, "The UID of the cluster's kube-system namespace.")},
    ),
    "OlmInstallation": Offered(
        "A release of OLM, by `version`, `url` or `path`, or an `existing` one. "
        "Destroying it removes OLM only if that runs no operator.",
        {
            **_CLUSTER,
            "version": _plain(str, "A published release, such as v0.46.0."),
            "url": _plain(str, "The address under which crds.yaml and olm.yaml are."),
            "path": _plain(str, "A folder with crds.yaml and olm.yaml."),
            "existing": _plain(bool, "OLM is someone else's, and is never changed or deleted."),
            "checksums": _plain(dict[str, str], "The SHA-256 of each of those files, by its URL."),
            "mirrors": _plain(dict[str, str], "Prefixes of images, and what replaces each."),
            **_OWNER,
            **_TIMEOUT,
        },
        {"catalog_namespace": Argument(str, "The namespace of global catalogs.")},
    ),
    "CatalogSource": Offered(
        "A catalog from an `image`, an `address` or a `configMap`. "
        "It is ready when it serves the declared content.",
        {
            **_CLUSTER,
            **_OLM,
            "source_name": Argument(str, "Its name on the cluster, if not the component's."),
            "namespace": Argument(str, "Its namespace. The default is OLM's global one."),
            "image": Argument(str, "A catalog image. A tag is looked up on every run."),
            "address": Argument(str, "The host and port of a catalog that is already served."),
            "config_map": Argument(dict[str, str], "The data of a ConfigMap catalog."),
            "priority": Argument(int, "OLM seeks dependencies in higher priorities first."),
            "poll_interval": Argument(str, "How often OLM looks for a new image, such as 10m."),
            "secrets": Argument(tuple[str, ...], "The names of Secrets for pulling images."),
            "grpc_pod_config": Argument(GrpcPodConfig, "Settings for the catalog's pod."),
            "display_name": Argument(str, "The name that consoles show."),
            "publisher": Argument(str, "The publisher that consoles show."),
            **_OWNER,
            **_TIMEOUT,
        },
        {
            "source_name": Argument(str, "Its name on the cluster."),
            "namespace": Argument(str, "Its namespace."),
        },
    ),
    "OperatorGroup": Offered(
        "The one OperatorGroup of a namespace. The namespace is created if need be, and is kept.",
        {
            **_CLUSTER,
            **_OLM,
            "namespace": Argument(str, "The namespace in which the operators run.", required=True),
            "group_name": Argument(str, "Its name on the cluster."),
            "target_namespaces": _TARGETS,
            "selector": Argument(LabelSelector, "Chooses the watched namespaces by their labels."),
            "service_account_name": Argument(str, "The account with whose rights OLM installs."),
            "annotations": Argument(dict[str, str], "Its annotations."),
            **_OWNER,
        },
        {
            "group_name": Argument(str, "Its name on the cluster."),
            "namespace": Argument(str, "Its namespace."),
        },
    ),
    "Subscription": Offered(
        "An operator at a pinned version. A preview shows each upgrade that OLM will make, and "
        "only those are approved. It is ready when the pinned version has Succeeded.",
        {
            **_CLUSTER,
            **_OLM,
            "namespace": Argument(str, "The namespace in which it runs.", required=True),
            **_OPERATOR,
            "operator_group": _plain(
                Reference("OperatorGroup"), "The namespace's group. Without it, one is made."
            ),
            "target_namespaces": _TARGETS,
            "install_plan_approval": Argument(str, "Manual, which is the default, or Automatic."),
            "alongside": _plain(
                ListOf("Operator", "An operator that shares a namespace with others.", _OPERATOR),
                "The namespace's other operators, with dependencies first.",
            ),
            **_OWNER,
            **_TIMEOUT,
        },
        {
            "version": Argument(str, "The version that is installed."),
            "versions": Argument(dict[str, str], "The installed version of each package."),
        },
    ),
    "ClusterCatalog": Offered(
        "A catalog for OLM v1. It is ready when it serves the declared content.",
        {
            **_CLUSTER,
            "image": Argument(
                str, "A file-based catalog image. A tag is looked up on every run.", required=True
            ),
            "catalog_name": Argument(str, "Its name on the cluster, if not the component's."),
            **_OWNER,
            **_TIMEOUT,
        },
        {"catalog_name": Argument(str, "Its name on the cluster.")},
    ),
    "ClusterExtension": Offered(
        "An operator under OLM v1, at a pinned version. A preview shows each upgrade, and each is "
        "pinned in turn. It is ready when the pinned version's Deployments are.",
        {
            **_CLUSTER,
            "catalog": _plain(
                Reference("ClusterCatalog"), "This program's catalog.", required=True
            ),
            "package": Argument(str, "The package's name in the catalog.", required=True),
            "namespace": Argument(str, "The namespace in which it runs.", required=True),
            "version": Argument(str, "The version to stop at.", required=True),
            **{
                key: _OPERATOR[key]
                for key in ("channel", "allow_reinstall", "on_removal", "accept")
            },
            **_OWNER,
            **_TIMEOUT,
        },
        {"version": Argument(str, "The version that is installed.")},
    ),
    "OlmStack": Offered(
        "OLM, the catalogs and the operators of a stack file, as its lock pins them.",
        {
            "file": _plain(str, "The stack file, relative to the project.", required=True),
            "cluster": _plain(Reference("Cluster"), "The default is the file's own context."),
        },
        {
            "operators": Argument(
                dict[str, dict[str, str]],
                "The package, namespace, channel and installed version of each operator.",
            )
        },
    ),
}

# The fields of OLM's own types and of ours. Those of Kubernetes' types mean what they mean there.
FIELDS: Mapping[type, Mapping[str, str]] = {
    SubscriptionConfig: {
        "selector": "OLM accepts this field, and ignores it.",
        "node_selector": "The labels of the nodes on which the pods may run.",
        "tolerations": "Taints that the pods tolerate.",
        "resources": "The requests and limits of each container.",
        "env_from": "ConfigMaps and Secrets whose keys become environment variables.",
        "env": "Environment variables of each container.",
        "volumes": "Volumes of the pods.",
        "volume_mounts": "Where each container mounts them.",
        "affinity": "Where the pods are scheduled.",
        "annotations": "Annotations of the Deployments and their pods.",
    },
    GrpcPodConfig: {
        "node_selector": "The labels of the nodes on which the pod may run.",
        "tolerations": "Taints that the pod tolerates.",
        "affinity": "Where the pod is scheduled.",
        "priority_class_name": "The pod's priority class.",
        "security_context_config": "Either legacy or restricted.",
        "memory_target": "The memory that the server aims to stay under, such as 50Mi.",
        "extract_content": "Serves the image's files with OLM's own server.",
    },
    Removal: {
        "delete_custom_resources": "Delete its custom resources, while it still runs.",
        "delete_crds": "Delete its CRDs.",
        "delete_namespace": "Delete its namespace.",
    },
    Acceptance: {
        "code": "The finding's code.",
        "version": "The version whose finding is accepted.",
        "reason": "Why it is accepted.",
        "expires": "The last day on which it is accepted, such as 2027-06-30.",
    },
}
