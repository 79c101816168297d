"""From a lock's excerpt alone, the resolver gives the answers that OLM gave from the catalog."""

from pathlib import Path
from statistics import median
from types import SimpleNamespace

import pytest

from benchmarks.cases import TimedResolver, disagreement, read_cases
from olm_components.stack.lock import (
    FORMAT_VERSION,
    Lock,
    LockedCatalog,
    LockedOperator,
    lock_content,
    parse_lock,
)
from olm_components.stack.schema import CatalogEntry, ClusterEntry, Declaration
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.excerpts import excerpts, open_excerpt

FILE = Path("absent.lock")
CATALOGS = {"main": CatalogEntry(image="example.com/catalog")}
STACK = SimpleNamespace(
    declaration=Declaration(ClusterEntry("none"), "existing", catalogs=CATALOGS)
)


def locked(opened, packages):
    """Returns the text of a lock that holds the excerpt for these packages, and no pins."""
    unused = dict.fromkeys(("channel", "version", "csv", "namespace"), "")
    pins = [LockedOperator(package=name, catalog="main", **unused) for name in packages]
    catalog = LockedCatalog(
        "", opened.digest, excerpt=excerpts(STACK, {"main": opened}, pins)["main"]
    )
    return lock_content(FILE, Lock(FORMAT_VERSION, catalogs={"main": catalog}))


@pytest.mark.soak
def test_every_recorded_case_agrees(data):
    access, agreed = Access(None, offline=True), 0
    for file in sorted(data.glob("cases/*.jsonl")):
        opened = access.reader.open_path(data / "fbc" / file.stem)
        for case in read_cases(file):
            text = locked(opened, [each.package for each in case.subscriptions])
            excerpt = parse_lock(FILE, text).catalogs["main"].sound_excerpt
            catalog = open_excerpt(STACK, "main", opened.digest, excerpt, access).catalog
            assert disagreement(case, TimedResolver(catalog, [])) is None
            agreed += 1
    print(f"{agreed} cases agree")
    assert agreed


@pytest.mark.parametrize("name", ["community-v4.20", "certified-v4.20", "operatorhubio-derived"])
def test_an_operator_adds_few_lines_to_a_lock(data, name):
    opened = Access(None, offline=True).reader.open_path(data / "fbc" / name)
    texts = [locked(opened, [package]) for package in opened.catalog.packages]
    lines, sizes = [text.count(b"\n") for text in texts], list(map(len, texts))
    print(f"{name}, {len(texts)} packages: lines {median(lines)}, at most {max(lines)};", end=" ")
    print(f"bytes {median(sizes)}, at most {max(sizes)}")
    assert median(lines) < 30
    assert max(lines) < 500
