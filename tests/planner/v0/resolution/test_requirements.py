from contextlib import suppress

import pytest

from benchmarks.random_cases import random_case
from olm_components.model.catalog import Catalog, Property
from olm_components.model.errors import OlmError
from olm_components.planner.v0.resolution import (
    Resolver,
    SourceKey,
    UnresolvableError,
    VisibleCatalog,
    advance,
    solver,
)
from olm_components.planner.v0.resolution.offers import Offer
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


def test_a_dependency_gets_a_subscription_and_then_upgrades_with_its_dependent():
    a = package(bundle("a1", needs("b", "1.0.0")), bundle("a2", needs("b", ">=2.0.0")))
    olm = resolver(a, package("b1", "b2", "b3"))
    _, b = olm.resolve([sub("a", start="a1")], []).choices
    assert (b.generated, b.channel, b.required_by) == (True, "stable", ("a",))
    assert plans(olm, sub("a", start="a1")) == ["a1 b1", "a2 b2", "b3"]


def test_an_install_falls_back_from_a_head_that_cannot_be_satisfied():
    assert plans(resolver(package("a1", bundle("a2", uses("Absent")))), sub("a")) == ["a1"]


def test_a_missing_dependency_alone_makes_no_plan():
    olm = resolver(package(bundle("a1", needs("b"))), package("b1"))
    resolution = olm.resolve([sub("a", at="a1")], csvs(olm, "a1"))
    assert (resolution.choices, resolution.unplanned[0].bundle.name) == ((), "b1")


def test_providers_come_from_home_then_by_priority_then_nearby_then_by_name():
    a, b = package(bundle("a1", needs("b"))), package("b1")
    ranked = [
        VisibleCatalog(MAIN, catalog(a, b), -9),
        VisibleCatalog(SourceKey("z", "olm"), catalog(b), 1),
        VisibleCatalog(SourceKey("y", "here"), catalog(b)),
        VisibleCatalog(SourceKey("w", "olm"), catalog(b)),
        VisibleCatalog(SourceKey("x", "olm"), catalog(b)),
    ]
    for first, expected in enumerate(ranked):
        sources = ranked[first:] + [VisibleCatalog(MAIN, catalog(a))] * bool(first)
        resolution = Resolver("here", reversed(sources)).resolve([sub("a")], [])
        assert resolution.choices[1].source == expected.key


def test_an_installed_provider_comes_first_and_then_default_channels():
    b = package(bundle("b2", owns("Tool")), stable=line("b1"), fast=line("b2"))
    olm = resolver(package(bundle("a1", uses("Tool"))), b, package(bundle("c1", owns("Tool"))))
    assert plans(olm, sub("a")) == ["a1 c1"]
    assert plans(olm, sub("a"), orphans=["b2"]) == ["a1"]


def test_only_the_packages_involved_are_read():
    class Watched(dict):
        def __iter__(self):
            raise AssertionError("the whole catalog was read")

        items = values = keys = __iter__

    packages = Watched(a=package(bundle("a1", needs("b"))), b=package("b1"))
    assert plans(Resolver("here", [VisibleCatalog(MAIN, Catalog(packages))]), sub("a")) == ["a1 b1"]


B = {"package": {"packageName": "b", "versionRange": ">=0.0.0"}}
TOOL = {"gvk": gvk("Tool")}


def rule(text):
    return constraint(cel={"rule": f"properties.exists(p, {text})"})


@pytest.mark.parametrize(
    ("requirement", "plan"),
    [
        (Property("olm.label.required", {"label": "lts"}), "a1 b1"),
        (constraint(all={"constraints": [B, TOOL]}), "a1 b2"),
        (constraint(any={"constraints": [{"gvk": gvk("Absent")}, B]}), "a1 b3"),
        (constraint(all={"constraints": [B, {"not": {"constraints": [TOOL]}}]}), "a1 b3"),
        (constraint(**{"not": {"constraints": [B]}}), "a1"),
        (constraint(GVK={"Group": "example.com", "VERSION": "v1", "kind": "Tool"}), "a1 b2"),
        (rule('p.type == "tier" && p.value > 1.5'), "a1 b2"),
        (rule('p.value.packageName == "b" && semver_compare(p.value.version, "v2") < 0'), "a1 b1"),
    ],
)
def test_kinds_of_requirement(requirement, plan):
    lts, tier = Property("olm.label", {"label": "lts"}), Property("tier", 2)
    b = package(bundle("b1", lts), bundle("b2", owns("Tool"), tier), "b3")
    olm = resolver(package(bundle("a1", requirement)), b)
    assert plans(olm, sub("a"))[0] == plan


def nested(depth):
    value = B
    for _ in range(depth):
        value = {"all": {"constraints": [value]}}
    return constraint(**value)


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [
        (needs("b", "^1.0.0"), "is not a range"),
        (Property("olm.gvk.required", "Tool"), "expected a mapping"),
        (constraint(none={}), "unknown field 'none'"),
        (constraint(failureMessage="only this"), "none of gvk"),
        (constraint(failureMessage="x" * 131_072, **B), "larger than"),
        (nested(5000), "nested more than"),
        (rule("p.type =="), "does not compile"),
        (rule("undeclared"), "does not compile"),
        (constraint(cel={"rule": "size(properties)"}), "type bool"),
    ],
)
def test_an_unreadable_requirement_fails_even_on_a_candidate_that_would_lose(requirement, cause):
    olm = resolver(package(bundle("a1", requirement), "a2"))
    with pytest.raises(UnresolvableError, match=f"a1 has a requirement .*{cause}"):
        plans(olm, sub("a"))
    assert plans(olm, sub("a", start="a2")) == ["a2"]


def test_upgrades_that_exclude_each_other_are_ambiguous():
    olm = resolver(package("a1", bundle("a2", owns("X"))), package("b1", bundle("b2", owns("X"))))
    found = olm.resolve([sub("a", at="a1"), sub("b", at="b1")], csvs(olm, "a1", "b1")).ambiguous
    assert [sentence.partition(":")[0] for sentence in found] == [
        "For a, OLM's InstallPlan may hold a2 or nothing",
        "For b, OLM's InstallPlan may hold nothing or b2",
    ]


def test_competing_requirements_that_agree_in_every_order_are_not_ambiguous():
    a, b = package(bundle("a1", needs("c"))), package(bundle("b1", needs("c", "<3.0.0")))
    assert plans(resolver(a, b, package("c1", "c2", "c3")), sub("a"), sub("b")) == ["a1 b1 c2"]


def test_backing_out_of_a_guess_costs_a_later_requirement_its_best_option():
    """b2 fails only once d's options are tried, and by then c2 has been guessed as well."""
    a = package(bundle("a1", needs("b"), needs("c")))
    b = package("b1", bundle("b2", needs("d", "<3.0.0"), needs("d", ">=3.0.0")))
    olm = resolver(a, b, package("c1", "c2"), package("d1", "d2", "d3", "d4"))
    assert plans(olm, sub("a")) == ["a1 b1 c1", "c2"]


def test_a_hopeless_tangle_is_given_up_on(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 1000)
    names = "abcdefghij"
    packages = [package(*(bundle(f"{p}{n}", owns(f"K{n}")) for n in range(9))) for p in names]
    with pytest.raises(OlmError, match="Gave up"):
        plans(resolver(*packages), *map(sub, names))


def test_every_answer_to_a_random_namespace_meets_all_of_its_requirements():
    checked = 0
    for case in map(random_case, range(300)):
        with suppress(UnresolvableError):
            resolution = case.resolver().resolve(case.requests, case.csvs())
            if resolution.choices:
                offers = list(map(Offer, advance(case.requests, case.csvs(), resolution)[1]))
                claims = [claim for offer in offers for claim in offer.claims]
                assert len(claims) == len(set(claims))
                for offer in offers:
                    assert not offer.defect
                    for each in offer.requirements:
                        assert any(other.meets(each.condition) for other in offers)
                checked += 1
    assert checked > 150
