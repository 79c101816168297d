"""The real programs that the harness runs, fetched or built on first use and then cached.

`python -m olm_components.testing.tools` prepares all of them.
"""

import functools
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from olm_components.files.cache import cache_root
from olm_components.model.errors import OlmError

_GO_MODULES = Path(__file__).parent / "go"
_BUILT_PLUGIN = "4.25.0"
_NEWEST_PULUMI = "3.281.0"


@dataclass(frozen=True)
class _Packaged:
    """A program of conda-forge's. One on PATH will do if `oldest <= its version < too_new`."""

    packages: tuple[str, ...]
    version_argument: str
    oldest: tuple[int, ...]
    too_new: tuple[int, ...]


_KUBERNETES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3")
_PACKAGED = {
    "kube-apiserver": _Packaged(_KUBERNETES, "--version", (1, 34), (1, 35)),
    "kube-controller-manager": _Packaged(_KUBERNETES, "--version", (1, 34), (1, 35)),
    "kubectl": _Packaged(_KUBERNETES, "version --client", (1, 33), (1, 36)),
    "etcd": _Packaged(("etcd=3.4.16",), "--version", (3, 4, 16), (3, 7)),
    "crane": _Packaged(("crane=0.21.6",), "version", (0, 20), (1,)),
    "pulumi": _Packaged(
        ("pulumi-core=3.125.0", "pulumi-sdk-python=3.125.0"), "version", (3, 125), (4,)
    ),
    "actionlint": _Packaged(("actionlint",), "--version", (1, 7), (2,)),
    # If conda-forge's Go is older than our modules ask for, it fetches that toolchain itself.
    "go": _Packaged(("go-cgo",), "version", (1, 27), (2,)),
}
_BUILT = ("olm", "catalog", "opm", "glue")
# The newest operator-controller whose dependencies are all published as Go modules.
OLM_V1 = "v1.5.1"
# The only platforms for which conda-forge has these packages.
_ETCD_PLATFORMS = ("Linux x86_64", "Darwin x86_64")
_KUBERNETES_PLATFORMS = ("Linux x86_64", "Darwin arm64")


def tools_root() -> Path:
    return Path(os.environ.get("OLM_TEST_TOOLS") or cache_root() / "tools")


@functools.cache
def tool(name: str) -> Path:
    """Return the path of a program. The first call on a machine may take minutes."""
    if name in _BUILT:
        return prepared("olm", _fingerprint("olm"), "building OLM and opm", _build_olm) / name
    if name == "pulumi" and os.environ.get("OLM_TEST_PULUMI") == "newest":
        key, doing = _fingerprint("pulumi-cli"), f"building Pulumi {_NEWEST_PULUMI}"
        return prepared("pulumi-cli", key, doing, _build_pulumi) / name
    return _on_path(name) or _beyond_conda(name) or _from_conda(name)


@functools.cache
def pulumi_plugins() -> Path:
    """Return a `plugins` folder for a PULUMI_HOME, holding the Kubernetes provider."""
    version = importlib.metadata.version("pulumi-kubernetes")
    doing = f"installing Pulumi's Kubernetes plugin {version}"
    return prepared("plugins", version, doing, lambda to: _install_plugin(version, to)) / "plugins"


@functools.cache
def olm_v1() -> Path:
    """Return a folder with OLM v1's two controllers, and its standard CRDs in `standard`."""
    return prepared("olm-v1", _fingerprint("olm-v1"), f"building OLM {OLM_V1}", _build_olm_v1)


def prepared(name: str, key: str, doing: str, make: Callable[[Path], None]) -> Path:
    """Return a cached folder that `make` fills once, however many runs ask at the same time."""
    folder = tools_root() / f"{name}-{key}"
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        _say(f"{doing} (once; kept in {folder})")
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                make(folder)
                complete.touch()
    return folder


def _on_path(name: str) -> Path | None:
    wanted = _PACKAGED[name]
    if not (found := shutil.which(name)):
        return None
    command = [found, *wanted.version_argument.split()]
    environment = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    said = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    number = re.search(r"(\d+)\.(\d+)\.(\d+)", said)
    fits = number and wanted.oldest <= tuple(map(int, number.groups())) < wanted.too_new
    return Path(found) if fits else None


def _beyond_conda(name: str) -> Path | None:
    """Build etcd, or ask for Kubernetes, where conda-forge has none for this platform."""
    here = f"{platform.system()} {platform.machine()}"
    if name == "etcd" and here not in _ETCD_PLATFORMS:
        return prepared("etcd", _fingerprint("etcd"), "building etcd", _build_etcd) / name
    if _PACKAGED[name].packages == _KUBERNETES and here not in _KUBERNETES_PLATFORMS:
        raise OlmError(
            f"conda-forge has no {name} for {here}: put kube-apiserver, kube-controller-manager "
            "and kubectl 1.34 on PATH, from Kubernetes' own release or built from its source"
        )
    return None


def _from_conda(name: str) -> Path:
    packages = _PACKAGED[name].packages

    def install(folder: Path) -> None:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not conda:
            raise OlmError(f"{name} is missing: install micromamba, mamba or conda, and run again")
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        try:
            _run([conda, "create", *options, "--prefix", folder, *packages])
        except OlmError as error:
            wanted = _PACKAGED[name]
            oldest, too_new = (".".join(map(str, v)) for v in (wanted.oldest, wanted.too_new))
            raise OlmError(
                f"{error}\nInstead, you can put {name} on PATH: {oldest} or later, below {too_new}."
            ) from None

    first, _, version = packages[0].partition("=")
    return prepared(first, version, f"installing {', '.join(packages)}", install) / "bin" / name


def _fingerprint(module: str) -> str:
    files = sorted(path for path in (_GO_MODULES / module).rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _go_build(module: str, output: str, *arguments: str, link: str = "") -> None:
    flags = ["-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", f"-ldflags=-s -w {link}"]
    command = [tool("go"), "build", "-mod=readonly", *flags, "-o", output, *arguments]
    _run(command, _go_environment(), _GO_MODULES / module)


def _go_environment() -> dict[str, str]:
    # conda-forge's Go keeps its C compiler beside it.
    path = f"{os.environ['PATH']}{os.pathsep}{tool('go').parent}"
    return {"PATH": path, "GOWORK": "off", "GOTOOLCHAIN": "auto"}


def _build_olm(folder: Path) -> None:
    _go_build("olm", f"{folder}/", "-tags", "containers_image_openpgp,json1", "./glue", "tool")


def _build_olm_v1(folder: Path) -> None:
    _go_build("olm-v1", f"{folder}/", "-tags", "containers_image_openpgp", "tool")
    for profile in ("standard", "experimental"):
        (folder / profile).mkdir()
    _run([folder / "crd-generator", folder], _go_environment(), _GO_MODULES / "olm-v1")


def _build_etcd(folder: Path) -> None:
    _go_build("etcd", str(folder / "etcd"), "tool")


def _build_pulumi(folder: Path) -> None:
    stamp = f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v{_NEWEST_PULUMI}"
    _go_build("pulumi-cli", f"{folder}/", "tool", link=stamp)
    for host in _from_conda("pulumi").parent.glob("pulumi-*"):
        (folder / host.name).symlink_to(host)


def _install_plugin(version: str, home: Path) -> None:
    if os.environ.get("OLM_TEST_KUBERNETES_PLUGIN") != "build":
        environment = {"PULUMI_HOME": str(home), "PULUMI_SKIP_UPDATE_CHECK": "true"}
        try:
            install = ["plugin", "install", "resource", "kubernetes", version]
            return _run([tool("pulumi"), *install], environment)
        except OlmError:
            _say("Pulumi could not download it, so it is built from source")
            shutil.rmtree(home, ignore_errors=True)
    # No later source is published as a Go module that we can build. It goes where Pulumi looks
    # for the SDK's version, and Pulumi warns of the difference on each run.
    _say(f"plugin {_BUILT_PLUGIN} stands in for {version}")
    folder = home / "plugins" / f"resource-kubernetes-v{version}"
    return _go_build("kubernetes-plugin", str(folder / "pulumi-resource-kubernetes"), ".")


def _run(
    command: Sequence[object],
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> None:
    words, started = [str(word) for word in command], time.monotonic()
    with subprocess.Popen(
        words,
        cwd=folder,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=30)
                break
            except subprocess.TimeoutExpired:
                waited = time.monotonic() - started
                _say(f"  still waiting for {Path(words[0]).name}, {waited:.0f} s so far")
    if process.returncode:
        raise OlmError(f"{' '.join(words)} failed:\n{output[-3000:]}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main() -> None:
    try:
        for name in ("etcd", "kube-apiserver", "kube-controller-manager", "crane", "pulumi", "opm"):
            tool(name)
        pulumi_plugins()
    except OlmError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
