"""What real OLM does with an operator whose version, or whose whole catalog, is gone."""

from olm_components.cluster import kinds
from olm_components.testing.builder import chain
from tests.catalog.conftest import crane  # noqa: F401
from tests.e2e.support import hops
from tests.forgetful_registry import forgetful


def warnings(site):
    plan = site.project.olmctl("plan", site.name, "-o", "json").json()
    return [each["code"] for each in plan["findings"] if each["severity"] == "warning"]


def test_a_dropped_version_runs_on_and_is_imported_and_upgraded(site):
    project, (first, second) = site.project, chain(site.name, "1.0.0", "1.1.0")
    site.publish(first, inline=False)
    site.deploy("1.0.0")
    pods, file = site.pods(), project.folder / f"stacks/{site.name}.yaml"
    image = project.lock("-o", "json").json()["operators"][site.name]["image"]

    site.publish(second, inline=False)
    assert "no longer has" in project.lock("--update").stderr
    site.up()
    site.assert_at("1.0.0")
    assert (site.pods(), warnings(site)) == (pods, ["pin-dropped"])

    written = {each: each.read_bytes() for each in (file, file.with_suffix(".lock"))}
    project.olmctl(
        "import", site.name, "--force", "--context", site.cluster.context, "-n", site.name
    )
    imported = project.lock("-o", "json").json()["operators"][site.name]
    assert (imported["version"], imported["dropped"]["image"]) == ("1.0.0", image)
    for each, data in written.items():
        each.write_bytes(data)

    project.olmctl("bump", site.name)
    assert (hops(site.plan()), warnings(site)) == (["1.1.0"], [])
    site.up()
    site.assert_at("1.1.0")


def test_a_catalog_that_is_gone_is_served_from_the_lock(site, crane):  # noqa: F811
    with forgetful(crane) as quay:
        quay.publish(chain(site.name, "1.0.0"))
        site.catalog |= {"image": quay.image, "serve": "locked"}
        site.declare("1.0.0")
        quay.publish(chain(f"{site.name}b", "1.0.0"))
        site.project.env["XDG_CACHE_HOME"] += "-empty"
        site.up()
        site.assert_at("1.0.0")
        assert "image" not in site.get(kinds.CATALOG_SOURCE, site.name, "olm")["spec"]
