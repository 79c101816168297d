import json

import pytest

from olm_components.model.catalog import ChannelEntry as Entry
from olm_components.model.catalog import Property
from olm_components.planner.v0.resolution import Installed, UnresolvableError, bridges, chain
from tests.planner.v0.resolution.support import (
    bundle,
    csvs,
    gvk,
    line,
    owns,
    package,
    plans,
    resolver,
    sub,
    uses,
)

SKIPPING = package(stable=[*line("a1 a2 a3"), Entry("a4", "a3", skips=("a2",))])


def test_an_install_takes_the_head_and_a_starting_csv_is_no_ceiling():
    olm = resolver(package("a1", "a2", "a3"))
    assert plans(olm, sub("a")) == ["a3"]
    assert plans(olm, sub("a", start="a1")) == ["a1", "a2", "a3"]
    assert plans(olm, sub("a", start="a1", at="a2")) == ["a3"]


def test_a_skipped_entry_can_be_started_from_but_not_reached():
    assert [entry.name for entry in chain(SKIPPING, "stable")] == ["a4", "a3", "a1"]
    assert plans(resolver(SKIPPING), sub("a", start="a2")) == ["a2", "a4"]
    assert plans(resolver(SKIPPING), sub("a", at="a1")) == []


def test_any_entrys_range_counts_and_the_one_nearest_the_head_wins():
    entries = [*line("a1 a2"), Entry("a3", "a2", skip_range="<3.0.0"), Entry("a4", "a3", (), "<v4")]
    olm = resolver(package(stable=entries))
    assert plans(olm, sub("a", at="a1")) == ["a3", "a4"]
    (choice,) = olm.resolve([sub("a", at="a1")], csvs(olm, "a1")).choices
    assert (choice.replaces, choice.edge, choice.generated) == ("a1", "skipRange", False)


def test_an_entry_whose_range_covers_itself_is_not_planned_again():
    olm = resolver(package(stable=[Entry("a1"), Entry("a2", "a1", skip_range="<=2.0.0")]))
    assert plans(olm, sub("a", at="a1")) == ["a2"]


def test_upgrades_in_a_circle_are_an_error():
    olm = resolver(package(stable=[Entry("a1", skip_range=">=2.0.0"), Entry("a2", "a1")]))
    with pytest.raises(UnresolvableError, match="in a circle"):
        plans(olm, sub("a"))


def test_with_no_channel_the_default_comes_first_and_upgrades_cross_channels():
    olm = resolver(package(stable=line("a1 a2"), fast=line("a2 a4"), beta=line("a2 a3")))
    assert plans(olm, sub("a", channel="")) == ["a2", "a3"]


def test_a_switch_without_an_edge_does_nothing_and_has_a_bridge():
    a = package(one=line("a1"), two=line("a1 a2 a3"), three=line("a3 a4"), four=line("a4 a5"))
    olm = resolver(a)
    assert plans(olm, sub("a", "four", at="a1")) == []
    assert bridges(a, *csvs(olm, "a1"), "four") == (("two", "a3"), ("three", "a4"))
    assert bridges(a, *csvs(olm, "a5"), "one") == ()


def test_the_deprecated_property_bars_a_bundle():
    olm = resolver(package("a1", bundle("a2", Property("olm.deprecated", {}))))
    assert plans(olm, sub("a")) == ["a1"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([Entry("a1"), Entry("a2")], r"2 heads \(a1, a2\)"),
        ([Entry("a1", "a2"), Entry("a2", "a1")], "no head"),
        ([Entry("a1", "a2"), Entry("a2", "a1"), Entry("a3", "a2")], "a cycle"),
    ],
)
def test_a_channel_without_an_order_fails(entries, cause):
    with pytest.raises(UnresolvableError, match=cause):
        plans(resolver(package(stable=entries)), sub("a"))


def test_a_csv_has_the_properties_of_its_annotation_or_else_of_its_spec():
    crds = {
        "owned": [{"name": "things.example.com", "version": "v1", "kind": "Thing"}],
        "required": [{"name": "tools.example.com", "version": "v1", "kind": "Tool"}],
    }
    csv = {"metadata": {"name": "a1"}, "spec": {"version": "1.0.0"}}
    csv["spec"]["customresourcedefinitions"] = crds
    assert Installed.from_csv(csv).properties == (owns("Thing"), uses("Tool"))
    assert Installed.from_csv(csv, "a").properties[2:] == bundle("a1").properties

    note = json.dumps({"properties": [{"type": "olm.gvk", "value": gvk("Other")}]})
    csv["metadata"]["annotations"] = {"operatorframework.io/properties": note}
    assert Installed.from_csv(csv, "a") == Installed("a1", "1.0.0", (owns("Other"),))

    csv["metadata"]["annotations"] = {"operatorframework.io/properties": "{"}
    with pytest.raises(UnresolvableError, match=r"annotation .* of a1"):
        Installed.from_csv(csv)
