"""ci.yaml: which stacks CI deploys, gates and bumps."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from olm_components.model.errors import did_you_mean
from olm_components.model.kubernetes import Fields
from olm_components.stack.convert import convert
from olm_components.stack.load import MAX_BYTES, STACK_NAME
from olm_components.stack.tree import read_tree

FILE = Path("ci.yaml")
BRANCH = r"\w[\w./-]*"
_Stack = Annotated[str, Meta(extra={"pattern": STACK_NAME, "meaning": "a stack's name"})]


class CiSettings(Fields, frozen=True):
    branch: Annotated[str, Meta(extra={"pattern": BRANCH, "meaning": "a branch's name"})] = "main"
    deploy: tuple[_Stack, ...] = ()
    gated: tuple[_Stack, ...] = ()
    bump: tuple[_Stack, ...] = ()


def read_settings(root: Path) -> CiSettings:
    if not (root / FILE).exists():
        return CiSettings()
    tree = read_tree(root / FILE, MAX_BYTES)
    settings = convert(tree, CiSettings)
    for index, name in enumerate(settings.deploy):
        if name in settings.deploy[:index]:
            raise tree.at("deploy", index).error(f"{name} is listed twice")
    # A misspelt name here would let the real stack through without its gate.
    for index, name in enumerate(settings.gated):
        if name not in settings.deploy:
            hint = did_you_mean(name, settings.deploy)
            raise tree.at("gated", index).error(f"{name} is not under deploy; {hint}")
    return settings
