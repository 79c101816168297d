import msgspec

from olm_components.model.ownership import OWNER
from olm_components.model.v0 import api
from olm_components.model.v0.observed import ClusterState, NamespaceState, ObservedOlm
from olm_components.workflow.importing.declare import declare
from olm_components.workflow.importing.import_stack import found_on


def running(package, owner=""):
    subscription = {
        "metadata": {"name": package, "namespace": package, "annotations": {OWNER: owner}},
        "spec": {"name": package, "source": "hub", "sourceNamespace": "olm", "startingCSV": "old"},
        "status": {"installedCSV": "oddly-named"},
    }
    csv = {"metadata": {"name": "oddly-named"}, "spec": {"version": "1.2.0"}}
    return NamespaceState(
        (msgspec.convert(subscription, api.Subscription),),
        (msgspec.convert(csv, api.ClusterServiceVersion),),
    )


def catalog(name):
    body = {"metadata": {"name": name, "namespace": "olm"}, "spec": {"image": "example.com/hub"}}
    return msgspec.convert(body, api.CatalogSource)


STATE = ClusterState(
    olm=ObservedOlm("olm"),
    catalogs=(catalog("hub"), catalog("unused")),
    namespaces={"app": running("app"), "web": running("web", "other/prod")},
)


def test_an_automatic_operator_is_pinned_and_another_stacks_is_left_out():
    found = found_on(STATE, (), "ours/prod")
    sections, csvs = declare(found, manage_catalogs=False, pin_all=True)
    assert sections == {
        "catalogs": {"hub": {"existing": {"name": "hub", "namespace": "olm"}}},
        "operators": {"app": {"catalog": "hub", "version": "1.2.0", "namespace": "app"}},
    }
    assert csvs == {"app": "oddly-named"}
    assert found.notes == [
        "web/web is left out: other/prod manages it.",
        "app was Automatic, and is now pinned.",
    ]


def test_catalogs_are_taken_over_on_request():
    sections, _ = declare(found_on(STATE, ["app"], ""), manage_catalogs=True, pin_all=True)
    assert sections["catalogs"] == {"hub": {"image": "example.com/hub", "namespace": "olm"}}
