"""The Kubernetes objects that a stack declares beside its operators."""

from typing import Any, Literal

from msgspec import Struct

from olm_components.model.kubernetes import ObjectReference


class DesiredObject(Struct, frozen=True):
    """A Kubernetes object that pulumi-kubernetes writes for the stack."""

    # A `server` serves a catalog.
    role: Literal["namespace", "group", "catalog", "server", "before", "after"]
    manifest: dict[str, Any]
    # The name of the catalog or operator that it belongs to, if it does.
    catalog: str = ""
    operator: str = ""
    # The revision of each secret in it.
    secrets: dict[str, str] = {}

    @property
    def identity(self) -> str:
        return str(ObjectReference.to(self.manifest))

    @property
    def listed(self) -> bool:
        """Whether it comes from a manifest file of the user's."""
        return self.role in ("before", "after")

    @property
    def manager(self) -> str:
        """One field manager for good, so that an object that was kept can be declared again."""
        return "olm-components-manifests" if self.listed else "olm-components"
