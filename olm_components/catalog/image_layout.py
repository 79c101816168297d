"""Which of an image's files are a catalog or a bundle."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from olm_components.model.errors import OlmError

_LABELS = "operators.operatorframework.io."
_USUAL_CATALOGS = ("configs", "database/index.db")


def keep_catalog_or_bundle(
    labels: Mapping[str, str], extract: Callable[[Sequence[str]], None], files: Path
) -> str:
    """Extract the image's catalog or bundle, and return its path in `files`."""
    from olm_components.oci.layers import inside

    named = labels.get(f"{_LABELS}index.configs.v1") or labels.get(f"{_LABELS}index.database.v1")
    catalogs = [inside(named)] if named else _USUAL_CATALOGS
    manifests = inside(labels.get(f"{_LABELS}bundle.manifests.v1") or "manifests")
    extract(catalogs if named else [*catalogs, manifests, "metadata"])
    if not named and manifests and (files / manifests).is_dir():
        (files / manifests).rename(files / "manifests")
        return ""
    for path in catalogs:
        if (files / path).exists():
            return path
    raise OlmError(f"it holds no catalog at /{catalogs[0]}, and no bundle")
