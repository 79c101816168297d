"""A stack deletes only what its own state has held, and shares nothing with a rival."""

import contextlib
import json

from olm_components.cluster import kinds
from olm_components.testing.builder import chain
from olm_components.testing.project import Project
from tests.e2e.support import Site, flat

EVERYTHING = {"deleteCustomResources": True, "deleteCrds": True}
LEASES = kinds.Kind("coordination.k8s.io/v1", "Lease", "leases")


@contextlib.contextmanager
def twin_of(site, folder):
    """A project and a stack of the same names, with a state of its own."""
    with Project(folder, site.cluster) as project:
        twin = Site(project, site.name)
        twin.catalog = site.catalog
        yield twin


def test_a_namesake_removes_nothing_and_a_lost_state_takes_over_again(site, tmp_path):
    site.publish("1.0.0")
    site.deploy("1.0.0", onRemoval=EVERYTHING)
    site.client.create(site.widgets, site.widget("data"))
    with twin_of(site, tmp_path) as twin:
        twin.project.write_stack()
        twin.project.lock()
        result = twin.up(check=False)
        site.assert_at("1.0.0")
        assert site.get(site.widgets, "data")
        assert site.get(kinds.CATALOG_SOURCE, namespace="olm")
        assert "this stack's state has never held it" in flat(result.output)

        twin.deploy("1.0.0", onRemoval=EVERYTHING)
        twin.project.destroy()
    assert site.olm.csvs(site.name) == {}
    assert not site.get(kinds.CRD, f"widgets.{site.name}.example.com")


def test_what_is_protected_in_the_state_is_not_removed(site):
    project = site.project
    site.publish("1.0.0")
    project.write("stacks/after.yaml", site.widget("data"))
    site.deploy("1.0.0", onRemoval=EVERYTHING, after=["after.yaml"])
    site.declare()
    for token in (":OperatorSubscription", ":Widget"):
        # Pulumi 3.125 has no `state protect`, which sets this flag.
        state = project.pulumi("stack", "export").json()
        for each in state["deployment"]["resources"]:
            each["protect"] = each["type"].endswith(token)
        project.pulumi(
            "stack", "import", "--file", str(project.write("state.json", json.dumps(state)))
        )
        output = site.refused()
        site.assert_at("1.0.0")
        assert site.get(site.widgets, "data")
        assert "is protected" in output
    project.pulumi("state", "unprotect", "--all", "--yes")
    site.up()
    assert site.olm.csvs(site.name) == {}


def test_of_two_stacks_that_start_at_once_the_winner_keeps_working(site, tmp_path):
    other = f"{site.name}b"
    site.publish("1.0.0", *chain(other, "1.0.0"))
    with twin_of(site, tmp_path) as twin:
        for each, owner in ((site, "first"), (twin, "second")):
            each.sections["owner"] = owner
            each.declare("1.0.0", {other: {}})
            # Each writes nothing until both have planned, on a cluster with neither's objects.
            each.project.write_program(f"""
                import pathlib, time
                from olm_components import OlmStack

                OlmStack.for_current_stack()
                folder = pathlib.Path({str(tmp_path)!r})
                (folder / "{owner}.planned").touch()
                while len(list(folder.glob("*.planned"))) < 2:
                    time.sleep(0.01)
            """)
        results = [run.wait() for run in [site.start_up(), twin.start_up()]]
        assert sorted(each.status == 0 for each in results) == [False, True]
        winner, loser = (site, twin) if results[0].status == 0 else (twin, site)
        assert winner.drift()[0] == 0
        winner.assert_clean()
        assert "owned-elsewhere" in loser.refused()
    held = [each["spec"].get("holderIdentity") for each in site.client.list(LEASES, "kube-system")]
    assert not {"first", "second"} & set(held)


PROGRAM = """
from olm_components import CatalogSource, Cluster, Subscription

cluster = Cluster("main", context={context!r})
catalog = CatalogSource({name!r}, cluster=cluster, image={image!r})
Subscription(
    {name!r}, cluster=cluster, namespace={name!r}, catalog=catalog, package={name!r}, **{more!r}
)
"""


def write_program(site, image, **more):
    given = {"context": site.cluster.context, "name": site.name, "image": image}
    site.project.write_program(PROGRAM.format(**given, more=more))


def test_components_hold_to_a_saved_plan(site):
    image = site.publish("1.0.0", "1.1.0")
    write_program(site, image, version="1.0.0")
    site.up()
    site.project.write_stack()
    site.project.lock()
    site.project.olmctl("plan", site.project.stack, "--save", "nothing.plan")
    site.project.env["OLM_PLAN"] = str(site.project.folder / "nothing.plan")
    site.up()
    write_program(site, image, version="1.1.0")
    assert "was not in the plan, is now upgrade 1.0.0 -> 1.1.0" in site.refused()
    site.assert_at("1.0.0")


def test_components_hold_an_automatic_operator_before_its_catalog_changes(site):
    write_program(site, site.publish("1.0.0"), install_plan_approval="Automatic")
    site.up()
    # The new catalog is written although the Subscription's own plan is refused.
    write_program(site, site.publish("1.0.0", "1.1.0"), install_plan_approval="Automatic")
    program = site.project.folder / "__main__.py"
    program.write_text(
        program.read_text().replace(
            "catalog=catalog,",
            "catalog=catalog, channel=catalog.ready.id.apply(lambda _: 'absent'),",
        )
    )
    assert "has no channel" in site.refused()
    site.olm.assert_held(site.name, site.csv("1.0.0"), offered=site.csv("1.1.0"))

    write_program(site, site.catalog["image"], install_plan_approval="Automatic")
    site.up()
    site.assert_at("1.1.0")
    assert site.get(kinds.SUBSCRIPTION)["spec"]["installPlanApproval"] == "Automatic"


def test_an_annotation_that_a_foreign_group_lacks_is_not_believed(site):
    name, hiding = site.name, "olm.operatorframework.io/exclude-global-namespace-resolution"
    site.client.create(kinds.NAMESPACE, {"metadata": {"name": name}})
    site.client.create(kinds.OPERATOR_GROUP, {"metadata": {"name": "theirs", "namespace": name}})
    site.publish("1.0.0")
    site.catalog["namespace"] = name
    site.sections["namespaces"] = {name: {"operatorGroup": {"annotations": {hiding: "true"}}}}
    site.declare("1.0.0")
    assert site.plan()["action"] == "blocked"
    assert f"lacks the declared value of {hiding}" in site.drift()[1]
    site.edit(kinds.OPERATOR_GROUP, "theirs", {"metadata": {"annotations": {hiding: "true"}}})
    assert site.plan()["action"] == "install"
