"""Read a kubeconfig as kubectl does, where the official library would act as somebody else."""

import os
import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from kubernetes.config import ConfigException
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger
from urllib3.util import parse_url

from olm_components.cluster.impersonation import impersonation_headers
from olm_components.files.proxies import Proxy, proxy_for
from olm_components.model.errors import OlmError

_CERTIFICATE = ("client-certificate", "client-certificate-data")
# Several clusters are connected to at once, and the library is not made for that.
_ONE_AT_A_TIME = threading.Lock()


class Loader(KubeConfigLoader):  # type: ignore[misc]
    """Stops when a credential cannot be had. The library goes on with another, or with none."""

    via: Proxy | None = None

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        source = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        if "\n" in source or source.lstrip().startswith("{"):
            document = yaml.safe_load(source)
        else:
            document = _merged(source)
        super().__init__(document, context, config_base_path=None)
        if self._user is None and (name := self.current_context["context"].get("user")):
            raise OlmError(f"its user {name!r} is not in the kubeconfig")
        self._given: dict[str, Any] = self._user.value if self._user else {}
        self._folder: str = self._get_base_path(self._user.path) if self._user else ""
        # The library would look beside the file that has the cluster, not the user.
        for key in ("client-certificate", "client-key"):
            if self._given.get(key):
                self._given[key] = str(Path(self._folder, self._given[key]))
        self.impersonation = impersonation_headers(self._given)

    def _load_cluster_info(self) -> None:
        # It hands out a certificate's temporary file before it has written it.
        with _ONE_AT_A_TIME:
            super()._load_cluster_info()
        if named := self._cluster.safe_get("proxy-url"):
            self.via = Proxy.parse(named, "proxy-url")
        else:
            self.via = proxy_for(parse_url(self._cluster["server"]))
        self.proxy = self.via and self.via.address

    def _load_auth_provider_token(self) -> bool:
        if not self._given.get("auth-provider"):
            return False
        if not super()._load_auth_provider_token():
            raise OlmError("the kubeconfig's auth-provider gave no token; use an exec plugin")
        return True

    def _load_user_token(self) -> bool:
        token = self._given.get("token")
        if file := self._given.get("tokenFile"):
            try:
                token = Path(self._folder, file).read_text()
            except OSError:
                if not token:
                    raise
        elif not token:
            return False
        self.token = _bearer(token)
        return True

    def _load_from_exec_plugin(self) -> bool:
        # As in kubectl, a credential in the file itself comes first.
        if not self._given.get("exec") or any(map(self._given.get, (*_CERTIFICATE, "username"))):
            return False
        status = self._run_plugin()
        has_certificate = status.get("clientCertificateData") and status.get("clientKeyData")
        if not has_certificate and not status.get("token"):
            raise self._plugin_error("gave neither a token nor a certificate with its key")
        if has_certificate:
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        if status.get("token"):
            self.token = _bearer(status["token"])
        if status.get("expirationTimestamp"):
            self.expiry = parse_rfc3339(status["expirationTimestamp"])
        return True

    def _run_plugin(self) -> dict[str, Any]:
        provider = ExecProvider(self._user["exec"], self._folder, self._cluster)
        try:
            return dict(provider.run())
        except FileNotFoundError:
            hint = self._given["exec"].get("installHint")
            raise self._plugin_error("is not installed" + (f". {hint}" if hint else "")) from None
        except OSError as error:
            raise self._plugin_error(f"cannot be run: {error.strerror}") from None
        # On a terminal, the library trips over the output of a failed plugin.
        except (ConfigException, AttributeError, TypeError, ValueError) as error:
            # Only the status is shown, since what the plugin printed may hold a secret.
            status = re.match(r"exec: process returned (-?\d+)", str(error))
            how = f"ended with status {status[1]}" if status else "gave no usable answer"
            advice = f"`kubectl --context {self.current_context['name']} version` shows why"
            raise self._plugin_error(f"{how}; {advice}") from None

    def _plugin_error(self, what: str) -> OlmError:
        return OlmError(f"the credential plugin {self._given['exec']['command']} {what}")


def _merged(paths: str) -> Any:
    """Parse the files only if they have changed: with hundreds of contexts it takes a second."""
    files = (Path(each).expanduser().absolute() for each in paths.split(os.pathsep) if each)
    contents = tuple((file, file.read_bytes()) for file in files if file.is_file())
    with _ONE_AT_A_TIME:
        return _parsed(paths, contents)


@lru_cache(maxsize=1)
def _parsed(paths: str, contents: object) -> Any:
    merger = KubeConfigMerger(paths)
    if merger.config is None:
        raise ConfigException(f"{paths} is missing or empty. Set KUBECONFIG to your kubeconfig")
    merged = merger.config.value
    # The library names each entry by its whole content, and puts those names in its errors.
    for section in ("clusters", "contexts", "users"):
        for entry in merged[section]:
            entry.name = f"{entry.path}/{section}[name={entry.value.get('name')}]"
    # For kubectl the first file to name one wins, and for the library the last.
    named = (file.get("current-context") for file in merger.config_files.values())
    merged["current-context"] = next(filter(None, named), None)
    return merger.config


def _bearer(token: object) -> str:
    """Return the header's value. One that HTTP refuses would be quoted in the refusal."""
    if not isinstance(token, str) or not re.fullmatch(r"\s*[!-~][ -~]*\s*", token):
        raise OlmError("the kubeconfig's token is empty, or is not one line of ASCII")
    return f"Bearer {token.strip()}"
