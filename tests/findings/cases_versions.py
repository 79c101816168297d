"""Whether OLM gets from the installed version to the pin, and what else moves on the way."""

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, crd
from tests.findings.support import NAMESPACE, case, metadata

TOOL = crd("Tool", "tools.example.com")


@case("pin-skipped", "error", "jump over 1.1.0, to 1.2.0")
def head_skips_the_pin(site, cause):
    old = chain("app", "1.0.0", "1.1.0")
    head = bundle("app", "1.2.0", replaces="1.1.0", skip_range="<1.2.0" if cause else None)
    site.whole_catalog(old, head)
    site.install(old[0])
    site.declare("1.1.0")
    return site.plan()


@case("pin-unreachable", "error", "would not get to 2.0.0", "no upgrade in channel next leads")
def channel_with_no_edge_in(site, cause):
    old = bundle("app", "1.0.0")
    new = bundle("app", "2.0.0", channels=["next"], skip_range=None if cause else "<2.0.0")
    site.catalog(old, new)
    site.install(old)
    site.declare("2.0.0", channel="next")
    return site.plan()


def going_back(site, allowed):
    site.catalog(both := chain("app", "1.0.0", "1.1.0"))
    site.install(both[1])
    site.declare("1.0.0", **{"allowReinstall": "1.0.0"} if allowed else {})
    return site.plan()


@case("downgrade", "error", "1.0.0 is below the installed 1.1.0", "`allowReinstall: 1.0.0`")
def lower_pin(site, cause):
    return going_back(site, allowed=not cause)


@case("reinstall", "warning", "cannot go from 1.1.0 to the pin", "deleted and made again")
def lower_pin_that_is_allowed(site, cause):
    return going_back(site, allowed=cause)


@case("resolution-failed", "error", "cannot both provide API Tool")
def neighbour_provides_the_same_api(site, cause):
    other = bundle("other", "1.0.0", crds=[TOOL] if cause else [])
    site.whole_catalog(bundle("app", "1.0.0", crds=[TOOL]), other)
    site.install(other, owner=None)
    site.declare()
    return site.plan()


@case("resolution-ambiguous", "error", "may hold app.v1.1.0 or nothing")
def two_upgrades_exclude_each_other(site, cause):
    app, other = bundle("app", "1.0.0"), bundle("other", "1.0.0")
    site.whole_catalog(
        [app, bundle("app", "1.1.0", replaces="1.0.0", crds=[TOOL])],
        [other, bundle("other", "1.1.0", replaces="1.0.0", crds=[TOOL] if cause else [])],
    )
    site.install(app)
    site.install(other, owner=None)
    site.declare("1.1.0")
    return site.plan()


@case("neighbour-moves", "error", "take other past its pin 1.0.0, to 1.1.0")
def pinned_neighbour(site, cause):
    app, other = (chain(name, "1.0.0", "1.1.0") for name in ("app", "other"))
    site.whole_catalog(app, other)
    site.install(app[0])
    site.install(other[0])
    site.declare("1.1.0", others={"other": {"version": "1.0.0" if cause else "1.1.0"}})
    return site.plan()


@case("neighbour-moves", "error", "move other, which this stack does not manage, to 1.1.0")
def unmanaged_neighbour(site):
    site.whole_catalog(bundle("app", "1.0.0"), other := chain("other", "1.0.0", "1.1.0"))
    site.install(other[0], owner=None)
    site.declare()
    return site.plan()


@case("undeclared-dependency", "error", "would install tool 1.0.0", "Declare tool")
def needed_only_on_the_way(site, cause):
    site.whole_catalog(
        first := bundle("app", "1.0.0"),
        bundle("app", "1.1.0", replaces="1.0.0", requires_crds=[TOOL]),
        bundle("app", "1.2.0", replaces="1.1.0"),
        tool := bundle("tool", "1.0.0", crds=[TOOL]),
    )
    site.install(first)
    if not cause:
        site.install(tool)
    site.declare("1.2.0", others={} if cause else {"tool": {}})
    return site.plan()


@case("install-plan-failed", "error", "InstallPlan install-1 failed: quota exceeded")
def of_the_installed_csv(site, cause):
    spec = {"clusterServiceVersionNames": [site.settled().name], "approved": True, "generation": 1}
    status = {"phase": "Failed", "message": "quota exceeded"} if cause else {"phase": "Complete"}
    body = {"metadata": metadata("install-1", NAMESPACE), "spec": spec, "status": status}
    site.server.put(kinds.INSTALL_PLAN, body)
    return site.plan()


@case("fail-forward", "error", "app.v1.0.0 has failed", "TechPreviewUnsafeFailForward")
def failed_csv(site, cause):
    group = {"upgradeStrategy": "TechPreviewUnsafeFailForward" if cause else "Default"}
    site.csv(
        site.upgrade(stack={"namespaces": {NAMESPACE: {"operatorGroup": group}}}), phase="Failed"
    )
    site.group(**group)
    return site.plan()


@case("automatic-upgrade", "warning", "the new content of catalog main moves it at once")
def user_of_our_catalog(site, cause):
    site.whole_catalog(other := chain("other", "1.0.0", "1.1.0"), bundle("app", "1.0.0"))
    approval = "Automatic" if cause else "Manual"
    site.install(other[0], "theirs", owner=None, installPlanApproval=approval)
    site.declare()
    return site.plan()


@case("not-ready", "warning", "app.v1.0.0", "waiting for deployment app")
def still_installing(site, cause):
    status = {"phase": "Installing", "message": "waiting for deployment app"} if cause else {}
    site.csv(site.settled(), **status)
    return site.plan()


@case("channel-switch", "info", "Channel stable becomes fast")
def another_channel(site, cause):
    site.catalog(only := bundle("app", "1.0.0", channels=["stable", "fast"]))
    site.install(only)
    site.declare(channel="fast" if cause else "stable")
    return site.plan()


@case("catalog-switch", "info", "Catalog olm/former becomes olm/main")
def another_catalog(site, cause):
    site.subscription(site.settled(), source="former" if cause else "main")
    return site.plan()


@case("config-changed", "info", "restarts it: env (MODE)")
def another_value(site, cause):
    old, new = ({"env": [{"name": "MODE", "value": each}]} for each in ("lax", "strict"))
    site.subscription(site.settled(config=new), config=old if cause else new)
    return site.plan()


@case("update-available", "info", "1.1.0 is on offer")
def pin_below_the_head(site, cause):
    site.whole_catalog(both := chain("app", "1.0.0", "1.1.0"))
    site.install(running := both[0] if cause else both[1])
    site.declare(running.version)
    return site.plan()
