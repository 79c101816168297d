"""Pushes bundles and catalogs to an image registry, with crane."""

import io
import platform
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from olm_components.model.errors import OlmError
from olm_components.testing.bundles import Bundle, Bundles, catalog_files, collect
from olm_components.testing.tools import tool

CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1"
OPM_IMAGE = "quay.io/operator-framework/opm:v1.73.0"
PLATFORM = "linux/arm64" if platform.machine() in ("arm64", "aarch64") else "linux/amd64"


def repository(image: str) -> str:
    return re.sub(r"(:[^/@]+)?(@.*)?$", "", image)


def is_loopback(image: str) -> bool:
    return bool(re.match(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/", image))


def bundle_repository(csv_name: str) -> str:
    return "bundles/" + re.sub(r"[^a-z0-9.-]", "-", csv_name.lower())


def crane(*arguments: object, env: Mapping[str, str] | None = None) -> str:
    """Run crane. `env` replaces the user's environment, and with it their credentials and proxy."""
    command = [str(tool("crane")), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=1800)
    if done.returncode:
        raise OlmError(done.stderr.rpartition("Error: ")[2].strip())
    return done.stdout.strip()


@dataclass
class Registry:
    address: str
    opm_image: str | None = None
    """The base of catalog images. Real pods need one, to have a server; the sandbox does not."""
    _pushed: dict[object, str] = field(default_factory=dict, repr=False)

    def publish(self, bundles: Bundles, tag: str, inline: bool) -> str:
        members = collect(bundles)
        images = None if inline else {bundle.name: self.push_bundle(bundle) for bundle in members}
        self.push_catalog(tag, catalog_files(members, images))
        return f"{self.address}/{tag}"

    def push_catalog(self, tag: str, files: Mapping[str, bytes]) -> str:
        """Push the files of a file-based catalog, and return its image by digest."""
        files = {f"configs/{path}": text for path, text in files.items()}
        options = ["--cmd=serve,/configs"] if self.opm_image else []
        return self.push(tag, files, {CONFIGS_LABEL: "/configs"}, self.opm_image, options)

    def push_bundle(self, bundle: Bundle) -> str:
        """Push the bundle once, and return its image by digest."""
        key = tuple(bundle.files.items())
        if key not in self._pushed:
            tag = f"{bundle_repository(bundle.name)}:latest"
            self._pushed[key] = self.push(tag, bundle.files, bundle.labels)
        return self._pushed[key]

    def push(
        self,
        tag: str,
        files: Mapping[str, bytes],
        labels: Mapping[str, str],
        base: str | None = None,
        options: Sequence[str] = (),
    ) -> str:
        """Push these files as an image, and return it by digest. Same files, same digest."""
        with tempfile.NamedTemporaryFile(suffix=".tar") as layer:
            layer.write(_archive(files))
            layer.flush()
            return crane(
                "mutate",
                base or self._empty_image(),
                f"--platform={PLATFORM}",
                f"--set-platform={PLATFORM}",
                f"--append={layer.name}",
                f"--tag={self.address}/{tag}",
                *(f"--label={key}={value}" for key, value in labels.items() if value),
                *options,
            )

    def _empty_image(self) -> str:
        if "empty" not in self._pushed:
            options = ("--oci-empty-base", "--new_layer=", f"--new_tag={self.address}/empty")
            self._pushed["empty"] = crane("append", *options)
        return self._pushed["empty"]


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
