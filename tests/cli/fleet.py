"""A fleet whose stacks take their operators from stacks/base.yaml."""

import yaml

from olm_components.testing.builder import bundle, chain, crd
from tests.cli.support import commit, git

APP = [
    *chain("app", "1.0.0"),
    # It no longer has the CRD of 1.0.0, which every plan that upgrades it warns of.
    bundle("app", "1.1.0", replaces="1.0.0", crds=[crd("Gadget", "app.example.com", ["v1"])]),
]


def base(project, name="base", **versions):
    declaration = {
        "olm": "existing",
        "catalogs": {"main": {"path": "../catalog"}},
        "operators": {key: {"catalog": "main", "version": each} for key, each in versions.items()},
    }
    project.write(f"stacks/{name}.yaml", yaml.safe_dump(declaration))


def member(project, name, **own):
    declaration = {"extends": "base.yaml", "cluster": {"context": name}} | own
    project.write(f"stacks/{name}.yaml", yaml.safe_dump(declaration, sort_keys=False))


def make_fleet(project, stacks):
    """`stacks` has what each stack's own file says. All are locked at 1.0.0, and committed."""
    project.catalog(APP, chain("web", "1.0.0", "1.1.0", "1.2.0"))
    base(project, app="1.0.0", web="1.0.0")
    for name, own in stacks.items():
        member(project, name, **own)
    project.run("lock", "--all")
    git(project.path, "init", "-b", "main")
    commit(project.path)
    return project


def numbered(size):
    return {f"c{number:03}": {} for number in range(size)}


def own(**operators):
    return {"operators": operators}
