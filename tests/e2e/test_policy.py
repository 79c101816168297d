"""policy.yaml in `pulumi up`: in its plan, before each approval, and for components. The trail."""

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle
from olm_components.workflow.planning.trail import COMMIT, RUN
from tests.cli.support import git
from tests.e2e.support import flat

EXEC = [{"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"]}]
PROGRAM = """
from olm_components import CatalogSource, Cluster, Subscription

cluster = Cluster("main", context={context!r})
catalog = CatalogSource({name!r}, cluster=cluster, image={image!r})
Subscription(
    {name!r}, cluster=cluster, namespace={name!r}, catalog=catalog, package={name!r},
    version="1.0.0", accept={accept!r},
)
"""


def accepted(version, expires):
    return [{"code": "rbac-sensitive", "version": version, "reason": "debugs", "expires": expires}]


def test_a_stack_is_held_to_the_policy_before_and_after_the_hop(site):
    name, project = site.name, site.project
    site.publish("1.0.0", bundle(name, "1.1.0", replaces="1.0.0", cluster_permissions=EXEC))
    (project.folder / "policy.yaml").write_text("block: [rbac-sensitive]")
    site.declare("1.0.0")
    git(project.folder, "init")
    git(project.folder, "add", "policy.yaml")
    git(project.folder, "commit", "-m", "Start")
    site.up()
    (approved,) = [p for p in site.client.list(kinds.INSTALL_PLAN, name) if p["spec"]["approved"]]
    marks = approved["metadata"]["annotations"]
    assert (marks[COMMIT], bool(marks[RUN])) == (git(project.folder, "rev-parse", "HEAD"), True)
    site.declare("1.1.0")
    assert "Gains exec in pods" in site.refused()
    site.assert_at("1.0.0")

    said = site.deploy("1.1.0", accept=accepted("1.1.0", "2999-01-01")).output
    said = said.partition("Diagnostics:")[2]
    parts = ["1 gains privileges", "Accepted until 2999-01-01", "upgrade 1.0.0 -> 1.1.0"]
    assert sorted(parts, key=said.index) == parts
    assert ".svc:" not in said
    site.assert_at("1.1.0")

    # Neither the policy nor an acceptance's terms make the state dirty.
    site.declare("1.1.0", accept=accepted("1.1.0", "2998-01-01"))
    (project.folder / "policy.yaml").write_text("block: [rbac-sensitive, host-access]")
    project.preview("--expect-no-changes")
    site.declare("1.1.0", accept=accepted("1.1.0", "2020-01-01"))
    assert "expired on 2020-01-01" in site.refused()


def test_a_stack_that_pulls_no_bundles_meets_the_policy_before_the_approval(site):
    name = site.name
    taking = {"cluster_permissions": EXEC, "image": "quay.io/stranger/app:latest"}
    site.publish("1.0.0", bundle(name, "1.1.0", replaces="1.0.0", **taking), inline=False)
    site.sections["pullBundles"] = False
    policy = "block: [rbac-sensitive]\nallowedRegistries: [registry.k8s.io]"
    (site.project.folder / "policy.yaml").write_text(policy)
    site.deploy("1.0.0")
    site.declare("1.1.0", accept=accepted("1.1.0", "2020-01-01"))
    output = site.refused()
    assert f"{site.csv('1.1.0')} was not approved: Gains exec in pods" in output
    assert "registry-not-allowed" in output
    site.olm.assert_held(name, site.csv("1.0.0"), offered=site.csv("1.1.0"))


def test_a_component_is_held_to_the_policy_of_its_project(site):
    name, project = site.name, site.project
    image = site.publish(bundle(name, "1.0.0", cluster_permissions=EXEC))
    (project.folder / "policy.yaml").write_text("block: [rbac-sensitive]")

    def preview(expires):
        given = {"context": site.cluster.context, "name": name, "image": image}
        project.write_program(PROGRAM.format(**given, accept=accepted("1.0.0", expires)))
        return project.preview(check=False)

    expired = preview("2020-01-01")
    assert (expired.status != 0, "expired on 2020-01-01" in flat(expired.output)) == (True, True)
    assert "Accepted until 2999-01-01" in preview("2999-01-01").output
