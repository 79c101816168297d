"""One way to an API server: requests and WebSockets share its identity, its trust and its proxy."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException

from olm_components.cluster.kubeconfig import Loader
from olm_components.files.tls import client_context
from olm_components.model.errors import OlmError


class Connection:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._context = context
        self.settings = settings = Configuration()
        settings.connection_pool_maxsize = 64
        # Load balancers drop idle connections without a word.
        settings.keep_alive = True
        with self._reading():
            loader = Loader(kubeconfig, context)
            loader.load_and_set(settings)
            self._impersonation, self._proxy = loader.impersonation, loader.via
            self._tls = self._trust() if settings.host.startswith("https") else None
            if self._tls and settings.cert_file:
                self._tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
            self._set_proxy()
            self.pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
        # The library has no setting for a context. This one holds the files already.
        files = dict.fromkeys(("ca_certs", "cert_file", "key_file"))
        self.pool.connection_pool_kw.update(files, ssl_context=self._tls)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Report a fault of the kubeconfig without quoting it, because it holds credentials."""
        title = f"cannot use kubeconfig context {self._context!r}"
        try:
            yield
        except yaml.YAMLError:
            raise OlmError("the kubeconfig is not valid YAML") from None
        except ssl.SSLError as error:
            raise OlmError(f"{title}: a certificate or key is unusable: {error}") from None
        except (ConfigException, OlmError, OSError) as error:
            raise OlmError(f"{title}: {error}") from None
        except AttributeError, KeyError, TypeError, ValueError:
            raise OlmError(f"{title}: the kubeconfig is malformed") from None

    def _trust(self) -> ssl.SSLContext:
        tls = client_context(self.settings.ssl_ca_cert)
        if not self.settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return tls

    def _set_proxy(self) -> None:
        # NO_PROXY has had its say, and it has none over a proxy-url.
        self.settings.no_proxy = ""
        if not self._proxy:
            return
        self.settings.proxy_headers = self._proxy.headers
        if self._proxy.scheme == "https":
            self.settings.proxy_ssl_context = self._trust()
            self.settings.proxy_ssl_context.load_default_certs()
        names = [name.lower() for name, _ in self._impersonation]
        # Without a tunnel, urllib3 joins repeated headers, which makes one group of two.
        if not self._tls and len(set(names)) < len(names):
            raise OlmError("several groups or extra values cannot pass a proxy to plain HTTP")

    def _identity(self) -> list[tuple[str, str]]:
        """Return the headers that say who acts. A credential that has expired is renewed."""
        with self._reading():
            token = self.settings.get_api_key_with_prefix("BearerToken")
        return [*([("Authorization", token)] if token else []), *self._impersonation]

    def headers(self) -> urllib3.HTTPHeaderDict:
        # http.client writes Latin-1, and the server reads UTF-8.
        pairs = [(name, value.encode().decode("latin-1")) for name, value in self._identity()]
        return urllib3.HTTPHeaderDict(pairs)

    def websocket(self, path: str, protocol: str) -> Any:
        """Open a WebSocket. The library's own way drops every header but the token."""
        from kubernetes.stream.ws_client import WebSocket, get_websocket_url

        # The client reads the environment unless it is given both a proxy and exceptions to it.
        route: dict[str, Any] = {"http_proxy_host": "none.invalid", "http_no_proxy": ["*"]}
        if proxy := self._proxy:
            if proxy.scheme == "https":
                raise OlmError("a port-forward cannot pass an https:// proxy, only an http:// one")
            route = {
                "http_proxy_host": proxy.host.strip("[]"),
                "http_proxy_port": proxy.port,
                "http_proxy_auth": proxy.login,
                "http_no_proxy": ["none.invalid"],
            }
        headers = [*self._identity(), ("Sec-WebSocket-Protocol", protocol)]
        tls = {"context": self._tls, "server_hostname": self.settings.tls_server_name}
        socket = WebSocket(sslopt=tls)
        socket.connect(
            get_websocket_url(self.settings.host + path),
            header=[f"{name}: {value}" for name, value in headers],
            # A redirect would take the credential along.
            redirect_limit=0,
            **route,
        )
        return socket
