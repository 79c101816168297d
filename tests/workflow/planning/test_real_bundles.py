"""Published bundles, whose manifests were compared with these findings."""

import os
from pathlib import Path

import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.v0.resolution.channels import upgrades
from tests.planner.checks.support import checked, codes, only

DATA = Path(os.environ.get("OLM_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="OLM_TEST_DATA is not set")


def to_the_head(name, channel, version, targets=()):
    opened = Reader(offline=True).open_path(DATA / "bundles/operatorhub" / name)
    (package,) = opened.catalog.packages.values()
    start = next(each for each in package.bundles.values() if each.version == version)
    hops = tuple(map(package.bundles.get, upgrades(package, channel, start.name, version)))
    readers = {"contents": opened.contents, "summary": opened.summary}
    return checked(
        UpgradePath(name, "own", package, channel, targets, hops, start=start, **readers)
    )


@pytest.mark.parametrize(
    ("path", "warnings"),
    [
        (("cert-manager", "stable", "1.13.3"), []),
        (("keycloak-operator", "fast", "26.3.5", ("own",)), []),
        # Its new rules say of `metricsConfig` what the old `enum` and `required` said.
        (("strimzi-kafka-operator", "stable", "0.45.0"), ["crd-removed"]),
        (("grafana-operator", "v5", "5.17.0"), ["crd-rules-added", "crd-schema-tightened"]),
        # These two lose only fields of a claim's template that Kubernetes ignores.
        (("argocd-operator", "alpha", "0.13.0"), ["crd-rules-added"]),
        (("prometheus", "beta", "0.65.1"), []),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_no_false_blocker_and_no_flood(path, warnings):
    found = to_the_head(*path)
    assert codes(found, "error") == []
    assert sorted(codes(found, "warning")) == warnings


def test_kuadrant_gives_fair_warning_of_its_new_dns_policy():
    found = to_the_head("kuadrant-operator", "stable", "0.10.0")
    assert codes(found, "error") == []
    assert "DNSPolicy spec.routingStrategy: removed" in only(found, "crd-fields-removed").details


def test_authorino_drops_a_version_that_it_stored_two_minor_releases_before():
    found = to_the_head("authorino-operator", "stable", "0.11.1")
    assert only(found, "crd-stored-version-removed").version == "0.14.0"
