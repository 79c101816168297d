"""Registry logins, where Docker and Podman keep them."""

import base64
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from msgspec import Struct

from olm_components.model.errors import InputError, OlmError
from olm_components.model.image_names import DOCKER_HUB
from olm_components.oci.reference import Reference

_HUB_KEY = "https://index.docker.io/v1/"
_IDENTITY = "<token>"


@dataclass(frozen=True)
class Login:
    username: str
    secret: str = field(repr=False)
    # The file that holds it, or that names its helper.
    file: Path | None = None

    @property
    def is_identity_token(self) -> bool:
        return self.username == _IDENTITY

    def header(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.secret}".encode()).decode()


class _Auth(Struct):
    auth: str = ""
    username: str = ""
    password: str = ""
    identitytoken: str = ""


class _LoginFile(Struct, rename="camel"):
    auths: dict[str, _Auth] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str = ""


class _Answer(Struct, rename="pascal"):
    username: str
    secret: str


def find_login(image: Reference) -> Login | None:
    for path in _config_files():
        try:
            config = msgspec.json.decode(path.read_text("utf-8-sig"), type=_LoginFile)
            if login := _from_config(config, image):
                return replace(login, file=path)
        except OSError, ValueError:
            raise InputError(path, None, "not a readable Docker configuration") from None
    return None


def _config_files() -> Iterator[Path]:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    candidates = (
        os.environ.get("REGISTRY_AUTH_FILE"),
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json"),
        runtime and Path(runtime, "containers/auth.json"),
        Path.home() / ".config/containers/auth.json",
    )
    return (Path(file) for file in candidates if file and Path(file).is_file())


def _from_config(config: _LoginFile, image: Reference) -> Login | None:
    helpers = {_scope(key): name for key, name in (config.cred_helpers or {}).items()}
    helper = helpers.get(image.registry, config.creds_store)
    if helper and (login := _ask(helper, image.registry)):
        return login
    auths = {_scope(key): auth for key, auth in (config.auths or {}).items()}
    scope = f"{image.registry}/{image.repository}"
    while scope and scope not in auths:
        scope = scope.rpartition("/")[0]
    found = auths.get(scope, _Auth()) if scope else _Auth()
    if found.identitytoken:
        return Login(_IDENTITY, found.identitytoken)
    if found.auth:
        username, _, password = base64.b64decode(found.auth).decode().partition(":")
        return Login(username, password)
    return Login(found.username, found.password) if found.username else None


def _scope(key: str) -> str:
    """Return the host of a URL. Any other key is a host with an optional repository path."""
    _, is_url, rest = key.partition("://")
    scope = rest.partition("/")[0] if is_url else key.rstrip("/")
    return DOCKER_HUB if scope in ("index.docker.io", "registry-1.docker.io") else scope


def _ask(helper: str, registry: str) -> Login | None:
    program = f"docker-credential-{helper}"
    server = _HUB_KEY if registry == DOCKER_HUB else registry
    try:
        done = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=60
        )
        if done.returncode and b"credentials not found" in done.stdout + done.stderr:
            return None
        done.check_returncode()
        answer = msgspec.json.decode(done.stdout, type=_Answer)
    except FileNotFoundError:
        raise OlmError(f"Docker's configuration names {program}, which is not on PATH") from None
    except OSError, subprocess.SubprocessError, ValueError:
        # Its output may hold a secret.
        raise OlmError(f"`{program} get` failed for {registry}") from None
    return Login(answer.username, answer.secret) if answer.secret else None
