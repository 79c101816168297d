"""Runs the resources of a Pulumi YAML file as remote components, as every generated SDK does.

So the oldest CLI, for which only Python's language host can be had, tests the package too.
"""

import re
from pathlib import Path

import pulumi
import yaml

source, config = yaml.safe_load(Path("program.yaml").read_text()), pulumi.Config()
names = {
    key: config.require_secret(key) if kind.get("secret") else config.get(key, kind.get("default"))
    for key, kind in source.get("config", {}).items()
}


def evaluate(value):
    if isinstance(value, dict):
        return {key: evaluate(item) for key, item in value.items()}
    if isinstance(value, list):
        return [evaluate(item) for item in value]
    if found := isinstance(value, str) and re.fullmatch(r"\$\{([\w-]+)(?:\.(\w+))?\}", value):
        return getattr(names[found[1]], found[2]) if found[2] else names[found[1]]
    return value


for name, resource in source["resources"].items():
    if resource["type"] == "pulumi:providers:olm":
        names[name] = pulumi.ProviderResource("olm", name)
        continue
    properties = dict.fromkeys(("version", "operators", "uid")) | evaluate(resource["properties"])
    options = pulumi.ResourceOptions(**evaluate(resource.get("options", {})))
    token = resource["type"].replace(":", ":index:")
    names[name] = pulumi.ComponentResource(token, name, properties, options, remote=True)
for name, value in source["outputs"].items():
    pulumi.export(name, evaluate(value))
