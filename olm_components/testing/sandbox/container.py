"""What a kubelet hands a container: its environment, arguments, volumes and credentials."""

import base64
import json
import re
from pathlib import Path

from olm_components.cluster.client import Client, Object
from olm_components.cluster.kinds import CONFIG_MAP, SECRET, Kind
from olm_components.testing.sandbox.images import within

_SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_YEAR = 365 * 24 * 3600


class ConfigError(Exception):
    """The pod names a ConfigMap, a Secret or a key that is not there."""


class Container:
    def __init__(self, client: Client, pod: Object, spec: Object, root: Path) -> None:
        self._client, self.pod, self.spec, self.root = client, pod, spec, root
        self.namespace: str = pod["metadata"]["namespace"]

    def environment(self) -> dict[str, str]:
        values: dict[str, str] = {}
        for source in self.spec.get("envFrom", []):
            kind = SECRET if "secretRef" in source else CONFIG_MAP
            reference = source.get("secretRef") or source["configMapRef"]
            for name, value in self.data(kind, reference).items():
                values[source.get("prefix", "") + name] = value.decode()
        for variable in self.spec.get("env", []):
            if "valueFrom" not in variable:
                values[variable["name"]] = _expand(variable.get("value", ""), values)
            elif (found := self._referenced(variable["valueFrom"])) is not None:
                values[variable["name"]] = found
        return values

    def arguments(self) -> list[str]:
        """Return everything after the program's name."""
        values = self.environment()
        words = [*self.spec.get("command", [])[1:], *self.spec.get("args", [])]
        return [_expand(word, values) for word in words]

    def mount_volumes(self) -> None:
        """Write ConfigMap and Secret volumes under `root`, once: they are not kept current."""
        volumes = {volume["name"]: volume for volume in self.pod["spec"].get("volumes", [])}
        for mount in self.spec.get("volumeMounts", []):
            for name, content in self._files(volumes[mount["name"]]).items():
                if Path(name).is_relative_to(part := mount.get("subPath", "")):
                    path = within(self.root, f"{mount['mountPath']}/{Path(name).relative_to(part)}")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)

    def token(self) -> str:
        account = _SERVICE_ACCOUNT.path(self.namespace, self.pod["spec"]["serviceAccountName"])
        request = {"spec": {"expirationSeconds": _YEAR}}
        return str(self._client.request("POST", f"{account}/token", request)["status"]["token"])

    def docker_config(self) -> Path:
        """Return a folder whose config.json holds the pod's pull secrets."""
        auths = {}
        for reference in self.pod["spec"].get("imagePullSecrets", []):
            if reference.get("name"):
                secret = self.data(SECRET, {**reference, "optional": True})
                auths.update(json.loads(secret.get(".dockerconfigjson", "{}")).get("auths", {}))
        (self.root.parent / "config.json").write_text(json.dumps({"auths": auths}))
        return self.root.parent

    def data(self, kind: Kind, reference: Object) -> dict[str, bytes]:
        name = reference.get("name") or reference["secretName"]
        found = self._client.get(kind, name, self.namespace)
        if found is None:
            if reference.get("optional"):
                return {}
            raise ConfigError(f'{kind.kind.lower()} "{name}" not found')
        text = found.get("data", {}) if kind == CONFIG_MAP else {}
        encoded = found.get("binaryData" if kind == CONFIG_MAP else "data", {})
        return {key: value.encode() for key, value in text.items()} | {
            key: base64.b64decode(value) for key, value in encoded.items()
        }

    def _files(self, volume: Object) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for source in volume.get("projected", {}).get("sources", [volume]):
            for field, kind in (("configMap", CONFIG_MAP), ("secret", SECRET)):
                # The service account's volume is replaced by a kubeconfig.
                if (reference := source.get(field)) and reference.get("name") != "kube-root-ca.crt":
                    data = self.data(kind, reference)
                    paths = {item["path"]: item["key"] for item in reference.get("items", [])}
                    files |= {p: data[k] for p, k in paths.items() if k in data} if paths else data
        return files

    def _referenced(self, source: Object) -> str | None:
        if field := source.get("fieldRef"):
            section, name, key = re.findall(r"(\w+)\.(\w+)(?:\['(.*)'\])?", field["fieldPath"])[0]
            value = self.pod[section].get(name, {})
            return str((value.get(key) if key else value) or "")
        for field, kind in (("configMapKeyRef", CONFIG_MAP), ("secretKeyRef", SECRET)):
            if reference := source.get(field):
                data, key = self.data(kind, reference), reference["key"]
                if key in data:
                    return data[key].decode()
                if not reference.get("optional"):
                    raise ConfigError(f"couldn't find key {key} in {kind.kind} {reference['name']}")
        return None


def _expand(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\$\((\w+)\)", lambda match: values.get(match[1], match[0]), text)
