"""Pulumi's YAML language host and its SDK generators, built once from their Go modules."""

import hashlib
from pathlib import Path

from olm_components.testing import tools

MODULE = Path(__file__).parent / "go"


def language_tools():
    """Return the folder that holds `pulumi-language-yaml` and `generate`."""
    files = sorted(path for path in MODULE.rglob("*") if path.is_file())
    key = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]

    def build(folder):
        tools._go_build(MODULE, f"{folder}/", "./generate", "tool")

    return tools.prepared("languages", key, "building Pulumi's YAML host and generators", build)
