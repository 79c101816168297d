"""How often a real upgrade warns. A warning that most hops have would teach readers to skip it.

A hop is a `replaces` edge between two bundles whose manifests are in the data. Run with `-s` for
the figures in docs/preview.md.
"""

from collections import Counter

import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.manifest import list_at
from olm_components.model.upgrade_path import ReadBundle, UpgradePath
from olm_components.planner.checks.check import Site, run_checks
from olm_components.planner.v0.checks.all_checks import CHECKS, IMAGES, PERMISSIONS, WORKLOADS

pytestmark = pytest.mark.soak


def hops(folders):
    for opened in map(Reader(offline=True).open_path, folders):
        for package in opened.catalog.packages.values():
            entries = (entry for channel in package.channels.values() for entry in channel.entries)
            for edge in sorted({(each.replaces, each.name) for each in entries}):
                ends = [package.bundles[name] for name in edge if name in package.bundles]
                read = [ReadBundle(each.version, opened.summary(each)) for each in ends]
                if len(read) == 2 and all(each.whole for each in read):
                    yield hop(package, ends, read)


def hop(package, ends, read):
    """The operator watches all namespaces if it can, which makes its Roles cluster-wide."""
    modes = list_at(read[1].whole.csv, "spec", "installModes")
    everywhere = any(mode["type"] == "AllNamespaces" and mode.get("supported") for mode in modes)
    return UpgradePath(
        operator=package.name,
        namespace="own",
        package=package,
        channel="",
        target_namespaces=() if everywhere else ("own",),
        hops=(ends[1],),
        start=ends[0],
        read_start=read[0],
        read_hops=(read[1],),
    )


def measured(paths, checks):
    """The number of hops, and how many have each code as a warning or any warning at all."""
    total, warned = 0, Counter()
    for path in paths:
        found = run_checks(checks, path, Site([path]))
        assert "checks-skipped" not in [each.code for each in found], path.hops[0].name
        codes = {each.code for each in found if each.severity == "warning"}
        warned.update({*codes, "any"} if codes else ())
        total += 1
    print(total, warned.most_common())
    return total, warned


def test_whole_bundles(real_data):
    catalogs = (each for each in sorted(real_data.glob("fbc/*")) if "derived" not in each.name)
    total, warned = measured(hops([real_data / "bundles/operatorhub", *catalogs]), CHECKS)
    assert total > 300
    assert 0.2 < warned["any"] / total < 0.36


def test_the_csvs_of_all_of_operatorhub(real_data):
    packages = sorted((real_data / "bundles/operatorhub-all-csv-only").iterdir())
    total, warned = measured(hops(packages), (PERMISSIONS, WORKLOADS, IMAGES))
    assert total > 5000
    assert 0.02 < warned["any"] / total < 0.06
