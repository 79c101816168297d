"""The answers of OLM v1's own resolver, renderer and CRD preflight, on real catalogs."""

import json
from functools import cache

import msgspec
import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.kubernetes import LabelSelector
from olm_components.model.manifest import owned_crds
from olm_components.model.v1.extension import ClusterCatalog, Extension, InstalledBundle
from olm_components.planner.v1.bundles import refusals
from olm_components.planner.v1.checks.crd_updates import CrdHistory
from olm_components.planner.v1.resolver import ResolutionError, follow, resolve


class Recorded:
    def __init__(self, root):
        self.root = root
        self.open = cache(lambda path: Reader(offline=True).open_path(root / path))

    def answers(self, name):
        lines = (self.root / f"v1-answers/{name}.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def bundle(self, answer, key):
        """The bundle that an answer names, in a catalog or as a folder, and what is held of it."""
        if "fbc" in answer:
            opened = self.open(f"fbc/{answer['fbc']}")
            bundle = opened.catalog.packages[answer["package"]].bundles[answer[key]]
        else:
            opened = self.open(answer.get("path") or answer[key])
            (package,) = opened.catalog.packages.values()
            (bundle,) = package.bundles.values()
        return bundle, opened.summary(bundle)


@pytest.fixture(scope="module")
def recorded(real_data):
    return Recorded(real_data)


def predicted(case, recorded):
    catalogs = [
        ClusterCatalog(
            each["name"],
            recorded.open(f"fbc/{each['fbc']}").catalog,
            each.get("priority", 0),
            each.get("labels", {}),
            not each.get("unavailable"),
        )
        for each in case["catalogs"]
    ]
    extension = Extension(
        case["package"],
        tuple(case.get("channels", ())),
        case.get("version", ""),
        msgspec.convert(case.get("selector", {}), LabelSelector),
        case.get("policy") == "SelfCertified",
    )
    found = {"apiRejects": True} if any(extension.rejections()) else {}
    installed = InstalledBundle(**case["installed"]) if "installed" in case else None
    try:
        bundle, catalog = resolve(catalogs, extension, installed)
    except ResolutionError as error:
        return found | {"error": error.failure}
    steps, error = follow(catalogs, extension, InstalledBundle(bundle.name, bundle.version))
    found |= {"bundle": bundle.name, "bundleVersion": bundle.version, "catalog": catalog}
    found |= {"then": [step.bundle.name for step in steps]} if steps else {}
    return found | ({"thenError": error.failure} if error else {})


def test_resolution(recorded):
    keys = ("apiRejects", "error", "bundle", "bundleVersion", "catalog", "then", "thenError")
    cases = recorded.answers("cases")
    assert len(cases) == 1309
    wrong = [
        (case, found)
        for case in cases
        if (found := predicted(case, recorded)) != {key: case[key] for key in keys if key in case}
    ]
    assert (len(wrong), wrong[:3]) == (0, [])


def test_refused_bundles(recorded):
    answers, wrong = recorded.answers("accepts"), []
    assert len(answers) == 8822
    for answer in answers:
        bundle, contents = recorded.bundle(answer, "bundle")
        if answer["evidence"] == "csv":
            # These folders have no CRDs, so v1 was given empty ones too.
            names = dict.fromkeys(each["name"] for each in owned_crds(contents.csv))
            crds = [{"kind": "CustomResourceDefinition", "metadata": {"name": n}} for n in names]
            contents = msgspec.structs.replace(contents, objects=tuple(crds))
        found = list(refusals(bundle, contents))
        if sorted({each.ground for each in found}) != answer["refused"]:
            wrong.append((answer, found))
    assert (len(wrong), wrong[:3]) == (0, [])


def test_the_crd_preflight(recorded):
    answers, wrong = recorded.answers("crd-upgrades"), []
    assert len(answers) == 292
    for answer in answers:
        history, new = CrdHistory(), recorded.bundle(answer, "to")[1]
        history.install(recorded.bundle(answer, "from")[1])
        checks = sorted({fault.check for each in history.refused(new).values() for fault in each})
        found = checks, history.install(new)
        if found != (answer["refused"], answer.get("droppedCrds", [])):
            wrong.append((answer, found))
    assert (len(wrong), wrong[:3]) == (0, [])
