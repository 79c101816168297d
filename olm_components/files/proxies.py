"""Which proxy leads to an address, by the rules of Go, and so of kubectl and Docker."""

import base64
import ipaddress
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from urllib3.util import Url, parse_url

from olm_components.model.errors import OlmError


@dataclass(frozen=True)
class Proxy:
    """A proxy's address, apart from its login, because libraries quote addresses in errors."""

    scheme: str
    host: str
    port: int
    login: tuple[str, str] | None = field(repr=False)

    @classmethod
    def parse(cls, text: str, setting: str) -> Self:
        """Read the value of a `setting`. No error quotes it, since it may hold a password."""
        try:
            url = parse_url(text if "://" in text else f"http://{text}")
        except ValueError:
            url = Url()
        # A password with a bare slash would otherwise pass for a port and a path.
        if not url.host or "@" in f"{url.path}{url.query}{url.fragment}":
            raise OlmError(f"{setting} is not a URL; percent-encode any login in it")
        if url.scheme not in ("http", "https"):
            kind = "a SOCKS proxy" if str(url.scheme).startswith("socks") else "an unknown scheme"
            raise OlmError(f"{setting} names {kind}; only http:// and https:// proxies work")
        user, _, password = (url.auth or "").partition(":")
        login = (unquote(user), unquote(password)) if url.auth else None
        return cls(url.scheme, url.host, _port(url), login)

    @property
    def address(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def headers(self) -> dict[str, str]:
        if not self.login:
            return {}
        encoded = base64.b64encode(":".join(self.login).encode()).decode()
        return {"Proxy-Authorization": f"Basic {encoded}"}


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: Url) -> Proxy | None:
    """Return the proxy that the environment names for the URL. Loopback never has one."""
    proxies, scheme, host = urllib.request.getproxies(), url.scheme or "", url.host or ""
    if scheme not in proxies or is_loopback_host(host):
        return None
    if urllib.request.getproxies_environment():
        entries = (entry.strip() for entry in proxies.get("no", "").lower().split(","))
        direct = any(_covers(entry, host.strip("[]"), _port(url)) for entry in entries)
    else:
        # The proxy is from macOS's own settings, which have their own exceptions.
        direct = bool(urllib.request.proxy_bypass(url.netloc or ""))
    return None if direct else Proxy.parse(proxies[scheme], f"{scheme.upper()}_PROXY")


def _port(url: Url) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _covers(entry: str, host: str, port: int) -> bool:
    """Match one entry of NO_PROXY. Python's own matching knows no networks and no `*.`."""
    if entry == "*":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    try:
        parts = urlsplit(f"//{entry}")
        if not parts.hostname or parts.path or parts.port not in (None, port):
            return False
    except ValueError:
        return False
    name = parts.hostname
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")
