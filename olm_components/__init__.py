"""Pulumi components for the Operator Lifecycle Manager."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from olm_components.components.catalog_source import CatalogSource
    from olm_components.components.cluster import Cluster
    from olm_components.components.cluster_catalog import ClusterCatalog
    from olm_components.components.cluster_extension import ClusterExtension
    from olm_components.components.installation import OlmInstallation
    from olm_components.components.olm_stack import OlmStack
    from olm_components.components.operator_group import OperatorGroup
    from olm_components.components.subscription import OperatorArgs, Subscription

__all__ = [
    "CatalogSource",
    "Cluster",
    "ClusterCatalog",
    "ClusterExtension",
    "OlmInstallation",
    "OlmStack",
    "OperatorArgs",
    "OperatorGroup",
    "Subscription",
]

_MODULES = {
    "CatalogSource": "catalog_source",
    "Cluster": "cluster",
    "ClusterCatalog": "cluster_catalog",
    "ClusterExtension": "cluster_extension",
    "OlmInstallation": "installation",
    "OlmStack": "olm_stack",
    "OperatorArgs": "subscription",
    "OperatorGroup": "operator_group",
    "Subscription": "subscription",
}


def __getattr__(name: str) -> Any:
    # On first use, so that olmctl and the pytest plugin start without Pulumi.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from olm_components.files.collector import collecting_rarely

    with collecting_rarely():
        return getattr(importlib.import_module(f"{__name__}.components.{_MODULES[name]}"), name)
