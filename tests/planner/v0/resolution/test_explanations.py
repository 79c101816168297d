import pytest

from olm_components.model.catalog import ChannelEntry, Problem
from olm_components.planner.v0.resolution import (
    Request,
    Resolver,
    SourceKey,
    UnresolvableError,
    VisibleCatalog,
    held_back,
)
from tests.planner.v0.resolution.support import (
    MAIN,
    bundle,
    catalog,
    constraint,
    csvs,
    gvk,
    line,
    needs,
    owns,
    package,
    plans,
    resolver,
    sub,
    uses,
)


def failure(olm, *requests, orphans=()):
    with pytest.raises(UnresolvableError) as caught:
        plans(olm, *requests, orphans=orphans)
    return str(caught.value)


def test_an_unmet_requirement_is_traced_through_dependencies_to_the_nearest_fix():
    a = package("a1", bundle("a2", needs("c"), needs("b")), bundle("a3", needs("b")), "a4", "a5")
    olm = resolver(a, package(bundle("b1", needs("c", ">=3.0.0"))), package("c1", "c2"))
    assert failure(olm, sub("a", start="a2")) == (
        "The Subscription to a needs a2. a2 requires package b >=0.0.0, which only b1 can provide. "
        "b1 requires package c >=3.0.0, which no visible catalog provides. "
        "Catalog olm/main has c 1.0.0 to 2.0.0. "
        "To fix it, start a at a4 or a1; or add a catalog that provides package c >=3.0.0."
    )


def test_a_conflict_names_only_the_subscriptions_involved():
    a, b = package(bundle("a1", owns("Tool"))), package(bundle("b1", owns("Tool")))
    assert failure(resolver(a, b, package("c1")), sub("a"), sub("c"), sub("b")) == (
        "The Subscription to a needs a1. The Subscription to b needs b1. "
        "a1 and b1 cannot both provide API Tool (example.com/v1). "
        "To fix it, keep a and b in separate namespaces."
    )


def test_an_orphan_csv_is_named():
    assert failure(resolver(package("a1", "a2")), sub("a"), orphans=["a1"]) == (
        "The Subscription to a needs a2 or a1. "
        "a1 is installed and belongs to no Subscription, so it must stay. "
        "A namespace can hold only one bundle of a. "
        "To fix it, delete a1, or have a Subscription adopt it."
    )


def test_other_causes():
    b = package(stable=[ChannelEntry("b1"), ChannelEntry("b2", skips=("b1",))])
    a = package(
        bundle("a1", needs("b", "1.0.0")),
        bundle("a2", constraint(failureMessage="Install Tools first", gvk=gvk("Tool"))),
        bundle("a3", owns("Thing"), owns("Thing")),
    )
    olm = resolver(a, b)
    assert "has b1, but only as skipped entries" in failure(olm, sub("a", start="a1"))
    assert '("Install Tools first")' in failure(olm, sub("a", start="a2"))
    assert "a3 lists API Thing (example.com/v1) twice" in failure(olm, sub("a", start="a3"))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (sub("aa"), "Catalog olm/main has no package aa. Did you mean a?"),
        (sub("b"), "Package b cannot be read: b.yaml:3: it has two heads"),
        (sub("a", "beta"), "Package a has no channel beta. It has fast, stable."),
        (sub("a", start="a2"), "has no a2 to start from. It is in channel fast."),
        (sub("a", start="v1.0.0"), "The CSV with that version is named a1."),
        (Request("a", SourceKey("main", "elsewhere")), "which its namespace cannot see"),
    ],
)
def test_a_subscription_to_nothing(request_, message):
    problems = (Problem("b", "b.yaml:3", "it has two heads"),)
    found = catalog(package(stable=line("a1"), fast=line("a2")), problems=problems)
    olm = Resolver("here", [VisibleCatalog(MAIN, found)])
    assert message in failure(olm, request_)
    assert plans(olm, sub("a")) == ["a1"]


def test_held_back_by_a_dependent_or_by_its_own_requirement():
    a = package(bundle("a1", needs("b", "<2.0.0")), bundle("a2", uses("Tool")))
    olm = resolver(a, package("b1", "b2"), package("c1", "c2"))
    state = [sub(p, at=f"{p}1") for p in "abc"], csvs(olm, "a1", "b1", "c1")
    assert held_back(olm, *state, "a") == (
        "a2 is held back. a2 requires API Tool (example.com/v1), which no visible catalog provides."
    )
    assert "a1 requires package b <2.0.0, which only b1 can" in held_back(olm, *state, "b")
    assert held_back(olm, *state, "c") is None
