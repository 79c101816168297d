"""What is on a cluster, as far as OLM v1 goes."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from olm_components.model.kubernetes import LabelSelector, Object, ObjectMeta
from olm_components.model.manifest import Manifest, at, list_at
from olm_components.model.v1.extension import Extension, InstalledBundle

# v1 puts this label, with a ClusterExtension's name, on all that it installs for that one.
OWNER_NAME = "olm.operatorframework.io/owner-name"
_FINAL = ("Blocked", "InvalidConfiguration")


def _condition(manifest: Manifest, kind: str) -> Manifest:
    return next((c for c in list_at(manifest, "status", "conditions") if c["type"] == kind), {})


class Progress(Struct, frozen=True):
    """The condition Progressing, whose reason is Succeeded once there is nothing left to do."""

    reason: str = ""
    message: str = ""

    @classmethod
    def of(cls, manifest: Manifest) -> Progress:
        """A condition that is about an earlier spec says nothing."""
        found = _condition(manifest, "Progressing")
        current = found.get("observedGeneration") == manifest["metadata"].get("generation")
        return cls(found.get("reason", ""), found.get("message", "")) if current else cls()

    @property
    def trouble(self) -> str:
        if self.reason == "Succeeded":
            return ""
        return f"{self.reason}: {self.message}" if self.reason else "OLM v1 has yet to report on it"

    @property
    def final(self) -> bool:
        """Whether waiting cannot help. v1 calls a refusal by its preflight Retrying too."""
        return self.reason in _FINAL or "validating upgrade for CRD" in self.message


class LiveExtension(Object, frozen=True):
    namespace: str
    request: Extension
    # The installer service account, which only releases before v1.11 use.
    account: str = ""
    preflight: bool = True
    installed: InstalledBundle | None = None
    # Of the installed bundle. Empty where v1 does not say.
    image: str = ""
    progress: Progress = Progress()
    # What it owns.
    crds: tuple[str, ...] = ()
    deployments: tuple[Manifest, ...] = ()

    @classmethod
    def read(
        cls, manifest: Manifest, crds: Sequence[str] = (), deployments: Sequence[Manifest] = ()
    ) -> LiveExtension:
        spec, bundle = manifest["spec"], at(manifest, "status", "install", "bundle")
        source = at(spec, "source", "catalog") or {}
        said = _condition(manifest, "Installed").get("message", "")
        image = re.fullmatch(r"Installed bundle (\S+) successfully", said)
        return cls(
            msgspec.convert(manifest["metadata"], ObjectMeta),
            spec["namespace"],
            Extension(
                source.get("packageName", ""),
                tuple(list_at(source, "channels")),
                source.get("version", ""),
                msgspec.convert(source.get("selector") or {}, LabelSelector),
                source.get("upgradeConstraintPolicy") == "SelfCertified",
            ),
            account=at(spec, "serviceAccount", "name") or "",
            preflight=at(spec, "install", "preflight", "crdUpgradeSafety", "enforcement") != "None",
            installed=InstalledBundle(bundle["name"], bundle["version"]) if bundle else None,
            image=image[1] if image else "",
            progress=Progress.of(manifest),
            crds=tuple(crds),
            deployments=tuple(deployments),
        )

    @property
    def package(self) -> str:
        return self.request.package

    @property
    def version(self) -> str | None:
        return self.installed.version if self.installed else None


class LiveCatalog(Object, frozen=True):
    image: str
    priority: int = 0
    available: bool = True
    # The image, by digest, whose content it serves now.
    served: str = ""
    progress: Progress = Progress()

    @classmethod
    def read(cls, manifest: Manifest) -> LiveCatalog:
        spec, serving = manifest["spec"], _condition(manifest, "Serving").get("status") == "True"
        served = at(manifest, "status", "resolvedSource", "image", "ref")
        return cls(
            msgspec.convert(manifest["metadata"], ObjectMeta),
            at(spec, "source", "image", "ref") or "",
            spec.get("priority", 0),
            spec.get("availabilityMode") != "Unavailable",
            served if serving and served else "",
            Progress.of(manifest),
        )

    def serves(self, image: str) -> bool:
        """Compare digests, since v1 spells the rest of a reference in its own way."""
        return self.served.endswith(image.rpartition("@")[2])


class V1State(Struct, frozen=True):
    # Whether a ClusterExtension must name an installer service account.
    needs_account: bool = True
    extensions: tuple[LiveExtension, ...] = ()
    catalogs: tuple[LiveCatalog, ...] = ()
    # Why it could not be read, if it could not; and then the stacks known to have an extension.
    unread: str = ""
    unread_owners: frozenset[str] = frozenset()

    def extension(self, package: str) -> LiveExtension | None:
        return next((each for each in self.extensions if each.package == package), None)

    def catalog(self, name: str) -> LiveCatalog | None:
        return next((each for each in self.catalogs if each.name == name), None)
