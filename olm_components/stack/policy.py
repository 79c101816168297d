"""Finds and reads a Pulumi project's policy.yaml."""

from pathlib import Path

from olm_components.model.errors import InputError, did_you_mean
from olm_components.model.policy import NO_POLICY, Policy
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.stack.convert import convert
from olm_components.stack.load import MAX_BYTES
from olm_components.stack.tree import read_tree

POLICY_FILE = "policy.yaml"
_PROJECT_FILES = ("Pulumi.yaml", "Pulumi.yml", "Pulumi.json")


def project_around(folder: Path) -> Path:
    """Return the nearest folder with a Pulumi project, as Pulumi finds it, or else `folder`."""
    above = (folder, *folder.absolute().parents)
    projects = (each for each in above if any((each / name).is_file() for name in _PROJECT_FILES))
    return next(projects, folder)


def read_policy(project: Path) -> Policy:
    """Return the project's policy, which is empty only if there is no such file at all."""
    file, misnamed = project / POLICY_FILE, project / "policy.yml"
    if not file.exists(follow_symlinks=False):
        if misnamed.exists():
            raise InputError(misnamed, None, f"would be ignored; name it {POLICY_FILE}")
        return NO_POLICY
    tree = read_tree(file, MAX_BYTES)
    policy = convert(tree, Policy)
    for index, code in enumerate(policy.block):
        if code not in CODES:
            cause = f"block: no finding has the code {code!r}; {did_you_mean(code, CODES)}"
            raise tree.at("block", index).error(cause, ("block", index))
    return policy
