"""Catalog digests that a registry has forgotten, and pins that a catalog has dropped."""

from contextlib import contextmanager

from olm_components.testing.builder import chain
from olm_components.testing.tools import tool
from tests.catalog.support import listening
from tests.findings.support import OWNER, case
from tests.forgetful_registry import forgetful

APP = chain("app", "1.0.0", "1.1.0")


@contextmanager
def locked_image(site, **catalog):
    """Yields the registry, and the image that the lock names. The cache has that image."""
    command = [tool("crane"), "registry", "serve", "--address"]
    with listening(lambda port: [*command, f"127.0.0.1:{port}"]) as crane, forgetful(crane) as quay:
        digest = quay.publish(APP[0], inline=True)
        site.source = {"image": quay.image, **catalog}
        site.declare()
        yield quay, quay.image.replace(":latest", f"@{digest}")


@case("catalog-gone", "error", "could not start its pod", "`olmctl lock dev`", "serve: locked")
def a_first_deploy(site, cause):
    with locked_image(site) as (quay, _):
        if cause:
            quay.publish(APP, inline=True)
        return site.plan()


@case("catalog-gone", "error", "could not start its pod")
def new_settings_restart_the_pod(site):
    with locked_image(site, priority=5) as (quay, image):
        site.catalog_source("main", owner=OWNER, image=image)
        quay.publish(APP, inline=True)
        return site.plan()


@case("catalog-gone", "error", "could not start its pod")
def the_pod_is_down_already(site):
    with locked_image(site) as (quay, image):
        site.catalog_source("main", "TRANSIENT_FAILURE", OWNER, image=image)
        quay.publish(APP, inline=True)
        return site.plan()


@case("catalog-gone", "warning", "Its pod still runs", "`olmctl lock dev`")
def the_cluster_runs_it_already(site, cause):
    with locked_image(site, **({} if cause else {"serve": "locked"})) as (quay, image):
        site.catalog_source("main", owner=OWNER, image=image)
        quay.publish(APP, inline=True)
        return site.plan()


@case("checks-skipped", "warning", "can still pull catalog main was not checked", "answered 403")
def the_registry_does_not_say(site, cause):
    with locked_image(site) as (quay, _):
        if cause:
            quay.rule = lambda request: (403, {}, b"")
        return site.plan()


@case("pin-dropped", "warning", "no longer has app 1.0.0 in channel stable")
def a_running_version_is_pruned(site, cause):
    site.existing_catalog()
    site.catalog(APP)
    site.install(APP[0])
    site.declare()
    site.catalog(APP[1:] if cause else APP)
    site.project.run("lock", "dev", "--update")
    plan = site.plan()
    assert (plan["blocked"], plan["operators"][0]["action"]) == (False, "unchanged")
    return plan
