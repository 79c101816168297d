"""The pull half of the OCI distribution API."""

import re
import threading
from contextlib import suppress
from urllib.parse import urlencode

import msgspec
from urllib3 import BaseHTTPResponse

from olm_components.files import network
from olm_components.model.errors import OlmError
from olm_components.model.image_names import DOCKER_HUB
from olm_components.oci.credentials import Login, find_login
from olm_components.oci.reference import NotFoundError, Reference

_ACCEPT = ", ".join(
    f"application/vnd.{name}+json"
    for name in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class _DeniedError(OlmError):
    pass


class Registries:
    def __init__(self, http: network.HttpClient) -> None:
        self._http = http
        self._bases: dict[str, str] = {}
        # By registry and repository, as one path.
        self._authorizations: dict[str, str] = {}
        # By the same key, which login was tried, to explain a denial.
        self._tried: dict[str, str] = {}
        self._lock = threading.Lock()

    def get(self, image: Reference, path: str, start: int = 0) -> BaseHTTPResponse:
        """Return a successful response for `manifests/...` or `blobs/...`, with its body unread.

        With a `start`, a status of 206 means that the body begins there.
        """
        url = f"{self._base(image.registry)}/v2/{image.repository}/{path}"
        scope = _scope(image)
        used = self._authorizations.get(scope)
        response = self._send(url, used, start)
        # Only the registry itself may ask for a login, not a host that it redirects to.
        if response.status == 401 and network.same_origin(url, response.url or ""):
            response.close()
            with self._lock:
                if self._authorizations.get(scope) == used:
                    challenge = response.headers.get("WWW-Authenticate", "")
                    self._authorizations[scope] = self._answer(image, url, challenge)
            response = self._send(url, self._authorizations[scope], start)
        fits = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        if response.status != (206 if start and fits else 200):
            refusal = self._refusal(image, response)
            raise NotFoundError(str(refusal)) if response.status == 404 else refusal
        return response

    def _send(self, url: str, authorization: str | None, start: int) -> BaseHTTPResponse:
        login = {"Authorization": authorization} if authorization else {}
        rest = {"Range": f"bytes={start}-"} if start else {}
        return self._http.send(url, {"Accept": _ACCEPT, **login, **rest})

    def _base(self, registry: str) -> str:
        if registry not in self._bases:
            base = f"https://{'registry-1.docker.io' if registry == DOCKER_HUB else registry}"
            if network.is_loopback(base):
                # A TLS server answers plain HTTP with a 400, or hangs up.
                with suppress(network.BrokenTransferError):
                    probe = self._http.send(f"http://{registry}/v2/", {}, retry=False)
                    probe.close()
                    base = base if probe.status == 400 else f"http://{registry}"
            self._bases[registry] = base
        return self._bases[registry]

    def _answer(self, image: Reference, url: str, challenge: str) -> str:
        if not challenge.lower().startswith("bearer"):
            login = self._login(image)
            return login.header() if login else ""
        pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,]*))', challenge)
        given = {key.lower(): quoted or bare for key, quoted, bare in pairs}
        network.check_onward(url, realm := given.get("realm", ""))
        query = {
            "service": given.get("service", ""),
            "scope": f"repository:{image.repository}:pull",
        }
        try:
            login = self._login(image)
        except OlmError as error:
            self._tried[_scope(image)] = f", and no login could be read: {error}"
            failure = error
        else:
            try:
                return self._token(image, realm, query, login)
            except _DeniedError as error:
                if not login:
                    raise
                failure = error
        # Neither a broken helper nor an expired login need stand in the way of a public image.
        with suppress(OlmError):
            return self._token(image, realm, query, None)
        raise failure

    def _login(self, image: Reference) -> Login | None:
        login = find_login(image)
        self._tried[_scope(image)] = f" to the login from {login.file}" if login else ""
        return login

    def _token(
        self, image: Reference, realm: str, query: dict[str, str], login: Login | None
    ) -> str:
        if login and login.is_identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.secret}
            form = urlencode({**query, **grant, "client_id": "olm-components"})
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            response = self._http.send(realm, headers, form)
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            response = self._http.send(url, {"Authorization": login.header()} if login else {})
        if response.status != 200:
            # OAuth answers an expired refresh token with a 400.
            raise self._refusal(image, response, denied=bool(login) and response.status == 400)
        with suppress(ValueError):
            answer = msgspec.json.decode(network.body(response, 1, "the token"), type=_Grant)
            if re.fullmatch("[!-~]+", token := answer.token or answer.access_token):
                return f"Bearer {token}"
        raise OlmError(f"{network.shown(realm)} gave no token")

    def _refusal(
        self, image: Reference, response: BaseHTTPResponse, denied: bool = False
    ) -> OlmError:
        response.close()
        answer = f"{network.shown(response.url or '')} answered {response.status}"
        if denied or response.status in (401, 403):
            fix = f"check the name, and log in with `docker login {image.registry}`"
            tried = self._tried.get(_scope(image), "")
            return _DeniedError(f"access is denied ({answer}){tried}; {fix}")
        return OlmError(f"it was not found ({answer})" if response.status == 404 else answer)


def _scope(image: Reference) -> str:
    return f"{image.registry}/{image.repository}"
