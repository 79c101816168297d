"""Upgrade paths and cluster facts, made of built bundles."""

import json

from olm_components.model.catalog import (
    Bundle,
    BundleContents,
    Channel,
    ChannelEntry,
    Package,
    Property,
)
from olm_components.model.errors import OlmError
from olm_components.model.upgrade_path import UpgradePath
from olm_components.testing import builder
from olm_components.workflow.planning.read_paths import check_paths


def contents_of(built):
    manifests = [json.loads(v) for path, v in built.files.items() if path.startswith("manifests/")]
    return BundleContents(manifests[0], tuple(manifests[1:]))


def contents(version="1.0.0", package="demo", **options):
    return contents_of(builder.bundle(package, version, **options))


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def widget(versions=("v1",), scope="Namespaced", group="example.com", **spec):
    return builder.crd("Widget", group, versions, schema=obj(spec=obj(**spec)), scope=scope)


def upgrade_path(*path, hops=None, unreadable=(), max_openshift=None, **fields):
    """`path` is a channel's bundles in order. The first is installed; by default all follow."""
    name = path[0].csv["spec"]["displayName"]
    held, bundles, entries = {}, [], []
    for each in path:
        version = each.csv["spec"]["version"]
        most = (max_openshift or {}).get(version)
        properties = (Property("olm.maxOpenShiftVersion", most),) if most else ()
        bundle = Bundle(each.csv["metadata"]["name"], name, version, properties=properties)
        entries.append(ChannelEntry(bundle.name, bundles[-1].name if bundles else ""))
        bundles.append(bundle)
        held[bundle.name] = None if version in unreadable else each

    def read(bundle):
        if held[bundle.name] is None:
            raise OlmError(f"cannot pull {bundle.name}")
        return held[bundle.name]

    channels = {"stable": Channel("stable", tuple(entries))}
    defaults = {
        "operator": name,
        "namespace": "operators",
        "package": Package(name, "stable", channels, {each.name: each for each in bundles}),
        "channel": "stable",
        "target_namespaces": (),
        "start": bundles[0],
        "live_csv": None,
        "hops": tuple(bundles[1:] if hops is None else [bundles[index] for index in hops]),
        "contents": read,
        "summary": lambda bundle: held[bundle.name],
    }
    return UpgradePath(**defaults | fields)


def checked(one, client=None, **options):
    return check_paths([one], client, **options)[one.operator]


def codes(findings, severity=None):
    return [each.code for each in findings if severity in (None, each.severity)]


def only(findings, code):
    (found,) = [each for each in findings if each.code == code]
    return found


def runs(package, *deployments):
    """The options of a bundle with these Deployments, each a name and its pods' labels."""
    install = contents(package=package).csv["spec"]["install"]
    template = install["spec"]["deployments"][0]["spec"]["template"]
    install["spec"]["deployments"] = [
        {
            "name": name,
            "spec": {
                "selector": {"matchLabels": labels},
                "template": template | {"metadata": {"labels": labels}},
            },
        }
        for name, labels in deployments
    ]
    return {"spec": {"install": install}}


def hook(deployment, group, resource):
    """The options of a bundle with a validating webhook."""
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}
    definition = {
        "type": "ValidatingAdmissionWebhook",
        "generateName": "check.findings.test",
        "deploymentName": deployment,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "rules": [rule | {"operations": ["DELETE"]}],
    }
    return {"spec": {"webhookdefinitions": [definition]}}


def manifest(api_version, kind, name="one", **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}


def binding(name, role):
    group = "rbac.authorization.k8s.io"
    role_ref = {"apiGroup": group, "kind": "ClusterRole", "name": role}
    return manifest(f"{group}/v1", "RoleBinding", name, roleRef=role_ref)
