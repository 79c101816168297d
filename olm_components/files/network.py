"""HTTP with the user's proxies and certificate authorities, and care for credentials."""

import os
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urljoin

import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.util import Url, parse_url

from olm_components.files.proxies import is_loopback_host, proxy_for
from olm_components.files.tls import client_context
from olm_components.model.errors import OlmError


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        """Count a Retry-After that cannot be read as none, so that it does not end the retries."""
        try:
            return super().parse_retry_after(retry_after)
        except urllib3.exceptions.InvalidHeader:
            return 0


# The waits are 0, 1, 2, 4, 8, 16 and 30 seconds, since rate limits are mostly by the minute.
_RETRIES = _Retry(
    total=7,
    connect=1,
    read=3,
    other=0,
    allowed_methods=None,
    status_forcelist=(429, *range(500, 600)),
    backoff_factor=0.5,
    backoff_max=30,
    retry_after_max=30,
    raise_on_status=False,
)
_TIMEOUT = urllib3.Timeout(connect=10, read=60)
_MAX_REDIRECTS = 10
TRANSFER_TRIES = 3


class BrokenTransferError(OlmError):
    pass


def is_loopback(url: str) -> bool:
    return is_loopback_host(_parse(url).host or "")


def shown(url: str) -> str:
    """Return the URL without the parts that may be secret."""
    return _parse(url)._replace(auth=None, query=None, fragment=None).url


def same_origin(one: str, other: str) -> bool:
    return _origin(_parse(one)) == _origin(_parse(other))


def check_onward(origin: str, target: str) -> None:
    """Refuse to be sent on to plain HTTP or, from elsewhere, to this machine."""
    if is_loopback(target):
        allowed = is_loopback(origin)
    else:
        allowed = target.startswith("https://") or same_origin(origin, target)
    if not allowed:
        raise OlmError(f"{shown(origin)} points on to {shown(target)}, which is not safe to follow")


def _parse(url: str) -> Url:
    try:
        return parse_url(url)
    except ValueError:
        raise OlmError("a URL is malformed") from None


def _origin(url: Url) -> tuple[str | None, str | None, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


class HttpClient:
    def __init__(self) -> None:
        self._pools: dict[object, urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def send(
        self,
        url: str,
        headers: Mapping[str, str],
        form: str | None = None,
        retry: bool = True,
        method: str = "POST",
    ) -> BaseHTTPResponse:
        """Send a GET, or else the `form`, following redirects. The response's `url` is the last."""
        for _ in range(_MAX_REDIRECTS):
            parsed = _parse(url)
            if parsed.scheme not in ("http", "https") or not parsed.host:
                raise OlmError(f"{shown(url)} is not an HTTP or HTTPS address")
            login = urllib3.make_headers(basic_auth=unquote(parsed.auth)) if parsed.auth else {}
            try:
                response = self._pool(parsed).urlopen(
                    "GET" if form is None else method,
                    parsed._replace(auth=None).url,
                    body=form,
                    headers={"User-Agent": "olm-components", **login, **headers},
                    redirect=False,
                    preload_content=False,
                    retries=_RETRIES if retry else False,
                    timeout=_TIMEOUT,
                )
            except urllib3.exceptions.HTTPError as error:
                raise _unreachable(url, error) from None
            response.url = url
            if not (location := response.get_redirect_location()):
                return response
            response.close()
            target = urljoin(url, location)
            check_onward(url, target)
            if not same_origin(url, target):
                headers = {key: value for key, value in headers.items() if key != "Authorization"}
                form = None
            url = target
        raise OlmError(f"{shown(url)} redirects more than {_MAX_REDIRECTS} times")

    def _pool(self, url: Url) -> urllib3.PoolManager:
        with self._lock:
            if _origin(url) not in self._pools:
                self._pools[_origin(url)] = _new_pool(url)
            return self._pools[_origin(url)]


def _new_pool(url: Url) -> urllib3.PoolManager:
    context = _tls(url.netloc or "") if url.scheme == "https" else None
    if not (proxy := proxy_for(url)):
        return urllib3.PoolManager(maxsize=16, ssl_context=context)
    return urllib3.ProxyManager(
        proxy.address,
        proxy_headers=proxy.headers,
        proxy_ssl_context=client_context() if proxy.scheme == "https" else None,
        maxsize=16,
        ssl_context=context,
    )


def _tls(host: str) -> ssl.SSLContext:
    """Trust the system's authorities, and what Docker's and Podman's certs.d hold for the host."""
    context = client_context()
    docker = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    for base in (docker, Path.home() / ".config/containers", "/etc/docker", "/etc/containers"):
        for path in sorted(Path(base, "certs.d", host).glob("*")):
            try:
                if path.suffix == ".crt":
                    context.load_verify_locations(path)
                elif path.suffix == ".cert":
                    context.load_cert_chain(path, path.with_suffix(".key"))
            except OSError as error:
                raise OlmError(f"cannot use the certificate {path}: {error}") from None
    return context


def _unreachable(url: str, error: Exception) -> OlmError:
    # The outer error quotes the whole URL.
    cause = getattr(error, "reason", None) or error
    reason = str(cause.__cause__ or cause)
    text = f"cannot reach {shown(url)}: {reason}"
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        folder = f"~/.docker/certs.d/{_parse(url).netloc}"
        text += f". For a private authority, set SSL_CERT_FILE or put its ca.crt in {folder}"
    hung_up = isinstance(cause, urllib3.exceptions.ProtocolError)
    return BrokenTransferError(text) if hung_up else OlmError(text)


def chunks(response: BaseHTTPResponse, limit: int, what: str) -> Iterator[bytes]:
    size = 0
    try:
        # Unlike `stream`, this hands over all that came before a break.
        while chunk := response.read1(1 << 20):
            size += len(chunk)
            if size > limit:
                raise OlmError(f"{what} is larger than {limit:,} bytes")
            yield chunk
    except urllib3.exceptions.HTTPError:
        raise BrokenTransferError(f"{what} is truncated: the transfer broke off") from None
    finally:
        response.close()


def body(response: BaseHTTPResponse, megabytes: int, what: str) -> bytes:
    return b"".join(chunks(response, megabytes << 20, what))


def despite_breaks[T](transfer: Callable[[], T]) -> T:
    """Begin a small transfer again if it breaks off."""
    for _ in range(TRANSFER_TRIES - 1):
        with suppress(BrokenTransferError):
            return transfer()
    return transfer()
