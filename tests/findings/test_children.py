"""What a plan predicts for children, beyond its findings."""

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain, crd
from tests.findings.cases_children import KID, family, offer
from tests.findings.cases_openshift import edit
from tests.findings.support import NAMESPACE

ENGINE = [{"package": "kid", "namespace": "engine"}]


def hops(plan):
    return {each["name"]: [hop["version"] for hop in each["hops"]] for each in plan["operators"]}


def test_a_childs_hops_and_new_dependency_are_shown_and_are_no_steps_of_the_parent(site):
    kids = [bundle("kid", "1.0.0"), bundle("kid", "1.1.0", replaces="1.0.0")]
    kids.append(
        bundle("kid", "1.2.0", replaces="1.1.0", requires_crds=[crd("Widget", "lib.example.com")])
    )
    family(site, chain("app", "1.0.0", "1.1.0"), [*kids, bundle("lib", "1.0.0")])
    site.declare("1.1.0", children=KID)
    plan = site.plan()
    assert not plan["blocked"]
    assert hops(plan) == {"app": ["1.1.0"], "kid": ["1.1.0", "1.2.0"], "lib": ["1.0.0"]}
    assert [[m["csv"] for m in step] for step in plan["namespaces"][0]["steps"]] == [["app.v1.1.0"]]


@pytest.mark.parametrize("accepted", [False, True])
def test_a_childs_bundles_are_checked_under_its_parents_accept(site, accepted):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    kids = [bundle("kid", "1.0.0")]
    kids.append(bundle("kid", "1.1.0", replaces="1.0.0", cluster_permissions=rules))
    family(site, chain("app", "1.0.0"), kids, "engine", "Manual")
    accept = [{"code": "rbac-sensitive", "version": "1.1.0"}] * accepted
    site.declare(children=ENGINE, accept=accept, stack={"block": ["rbac-sensitive"]})
    actions = {each["name"]: each["action"] for each in site.plan()["operators"]}
    assert actions == {"app": "unchanged", "kid": "upgrade" if accepted else "blocked"}


def test_a_child_from_a_catalog_that_was_not_read_shows_the_plan_that_waits(site):
    kids = chain("kid", "1.0.0", "1.1.0")
    family(site, chain("app", "1.0.0"), kids, "engine", "Manual")
    edit(site, kinds.SUBSCRIPTION, "kid", {"source": "elsewhere"}, "engine")
    offer(site, kids[1], "engine")
    site.declare(children=ENGINE)
    plan = site.plan()
    assert hops(plan) == {"app": [], "kid": ["1.1.0"]}
    assert "child-unpredicted" in {each["code"] for each in plan["operators"][0]["findings"]}


@pytest.mark.parametrize("made_by", ["OLM", "a person"])
def test_what_a_child_needs_is_a_child_only_if_olm_subscribed_to_it(site, made_by):
    value = {"packageName": "lib", "versionRange": ">=1.0.0"}
    needs = [{"type": "olm.package.required", "value": value}]
    libs = chain("lib", "1.0.0", "1.1.0")
    family(site, chain("app", "1.0.0"), [bundle("kid", "1.0.0", properties=needs), *libs])
    marks = {"olm.generated-by": "install-1"} if made_by == "OLM" else {}
    site.install(libs[0], owner=None, annotations=marks)
    site.declare(children=KID)
    assert hops(site.plan()).get("lib") == (["1.1.0"] if made_by == "OLM" else None)


@pytest.mark.parametrize(
    ("children", "others", "cause"),
    [
        (KID, {"kid": {}}, "cannot be a child here: the stack pins it itself"),
        (KID * 2, {}, "app lists it already"),
        (
            [{"package": "kid", "catalog": "mian"}],
            {},
            "no catalog 'mian' is declared; did you mean",
        ),
        ([{"package": "kit"}], {}, "the catalog has no package 'kit'; did you mean kid"),
    ],
)
def test_a_wrong_entry_names_its_line(site, children, others, cause):
    site.catalog(bundle("app", "1.0.0"), bundle("kid", "1.0.0"))
    with pytest.raises(OlmError, match=rf"dev\.yaml:\d+: .*{cause}"):
        site.declare(children=children, others=others)


def test_the_lock_of_an_existing_catalog_gains_a_new_child_and_what_it_needs(site):
    kid = bundle("kid", "1.0.0", requires={"lib": ">=1.0.0"})
    site.catalog(*(bundle(name, "1.0.0") for name in ("app", "lib", "unused")), kid)
    site.existing_catalog()
    for children, packages in (([], ["app"]), (KID, ["app", "kid", "lib"])):
        site.declare(children=children)
        assert (
            list(site.project.yaml("stacks/dev.lock")["catalogs"]["main"]["packages"]) == packages
        )


def test_import_lists_what_an_operator_created_and_pins_the_rest(site):
    family(site, chain("app", "1.0.0"), chain("kid", "1.0.0"))
    site.install(bundle("other", "1.0.0"), owner=None)
    edit(site, kinds.SUBSCRIPTION, "app", annotations={"olm-components.io/owner": ""})
    result = site.project.run("import", "prod", "--context", "memory", "--dry-run")
    operators = yaml.safe_load(result.stdout)["operators"]
    assert {name: each.get("children") for name, each in operators.items()} == {
        "app": KID,
        "other": None,
    }
    assert f"app created {NAMESPACE}/kid" in result.stderr


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_requirement_that_an_unread_catalog_may_meet_does_not_strand_a_child(site, elsewhere):
    needs = {"requires_crds": [crd("Widget", "lib.example.com")]}
    kids = [bundle("kid", "1.0.0", **needs), bundle("kid", "1.1.0", replaces="1.0.0", **needs)]
    family(site, chain("app", "1.0.0"), kids, "engine", "Manual")
    site.server.put(kinds.CSV, site.csv(kids[0], "engine"), "DELETED")
    body = site.server.client.get(kinds.SUBSCRIPTION, "kid", "engine")
    site.server.put(kinds.SUBSCRIPTION, body | {"status": {}})
    if elsewhere:
        site.catalog_source("another")
        offer(site, kids[1], "engine")
    site.declare(children=ENGINE)
    plan = site.plan()
    codes = {found["code"] for each in plan["operators"] for found in each["findings"]}
    assert hops(plan)["kid"] == (["1.1.0"] if elsewhere else [])
    assert codes & {"child-waits", "child-unpredicted"} == {
        "child-unpredicted" if elsewhere else "child-waits"
    }
