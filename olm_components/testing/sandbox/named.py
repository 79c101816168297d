"""Sandboxes that outlive the command that starts them, found again by name."""

import re
from pathlib import Path

from filelock import FileLock

from olm_components.files.cache import cache_root
from olm_components.model.errors import OlmError
from olm_components.testing.sandbox.owner import Sandbox


def find(name: str) -> Sandbox | None:
    try:
        return Sandbox.attach(link(name).resolve())
    except OlmError:
        return None


def start(name: str) -> Sandbox:
    """Start a sandbox, or return the one that already runs under this name."""
    path = link(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (sandbox := find(name)):
            sandbox = Sandbox(detached=True).__enter__()
            path.unlink(missing_ok=True)
            path.symlink_to(sandbox.folder)
    return sandbox


def stop(name: str) -> bool:
    """End the sandbox. Return False if none was running."""
    path = link(name)
    if sandbox := find(name):
        sandbox.stop()
    path.unlink(missing_ok=True)
    return sandbox is not None


def link(name: str) -> Path:
    """Return the link to the sandbox's folder, which gives its kubeconfig a lasting path."""
    if not re.fullmatch(r"[\w-]{1,63}", name):
        raise OlmError(f"a sandbox's name has only letters, digits, - and _, unlike {name!r}")
    return cache_root() / "sandboxes" / name
