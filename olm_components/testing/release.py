"""An OLM release that needs no download: OLM's own CRDs, and a short manifest of ours."""

import hashlib
import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import yaml

from olm_components.cluster.client import Client
from olm_components.cluster.kinds import CRD
from olm_components.testing.olm import Olm, manifest_of, true_condition
from olm_components.testing.tools import prepared, tool

_MANIFEST = Path(__file__).with_name("olm.yaml")


def release_folder() -> Path:
    key = hashlib.sha256(_MANIFEST.read_bytes() + tool("glue").parent.name.encode()).hexdigest()
    return prepared("release", key[:12], "writing an OLM release", _write)


def apply_release(client: Client) -> None:
    """Install OLM directly, which is several times quicker than a run of Pulumi."""
    folder, olm = release_folder(), Olm(client)
    crds = [client.apply(crd) for crd in json.loads((folder / "crds.json").read_bytes())]
    for crd in crds:
        olm.wait_for(CRD, crd["metadata"]["name"], None, partial(true_condition, "Established"))
    for manifest in yaml.safe_load_all((folder / "olm.yaml").read_bytes()):
        # Discovery may lag a moment behind an established CRD.
        olm.wait_until(partial(client.discover, manifest["apiVersion"], manifest["kind"]))
        client.apply(manifest)
    olm.wait_for_csv("olm", "packageserver")


def _write(folder: Path) -> None:
    folder.mkdir()
    printed = subprocess.run([tool("glue"), "crds"], capture_output=True, check=True).stdout
    crds = [
        manifest_of(CRD, {"name": c["metadata"]["name"]}, c["spec"]) for c in json.loads(printed)
    ]
    (folder / "crds.json").write_text(json.dumps(crds))
    (folder / "crds.yaml").write_text(yaml.dump_all(crds, Dumper=yaml.CSafeDumper))
    shutil.copyfile(_MANIFEST, folder / "olm.yaml")
