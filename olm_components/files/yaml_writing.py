"""Writes YAML that means the same to PyYAML and to Kubernetes."""

import yaml

from olm_components.files.yaml_values import plain_scalar


class Dumper(yaml.CSafeDumper):
    """Also quotes text such as y and 1e3, which only Kubernetes takes for something else."""


def _text(dumper: Dumper, text: str) -> yaml.ScalarNode:
    style = None if isinstance(plain_scalar(text), str) else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


Dumper.add_representer(str, _text)
