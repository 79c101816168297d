"""A package reads back from a lock exactly as it was."""

import random

import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.catalog import Bundle, Channel, ChannelEntry, Package, Property
from olm_components.model.errors import InputError
from olm_components.stack.lock import (
    FIRST_FORMAT,
    FORMAT_VERSION,
    Lock,
    LockedCatalog,
    lock_content,
    parse_lock,
)
from olm_components.stack.package_text import package_text, read_package
from tests.catalog.conftest import data  # noqa: F401

NAMES = ["a.v1.0.0", "a.v1.10.0", "a.v2", "a.v", "a.1.0.0", "1.0.0", "b.v1.0.0", 'é "\n\u2028\x85']
TEXTS = [None, "", "Use b.\r\n<<<<<<< HEAD\n\t\ufeff "]
VALUES = [
    {"group": "a.io", "version": "v1", "kind": "A"},
    {"group": "", "version": "v1", "kind": "A"},
    {"group": "a/b", "version": "v1", "kind": "A"},
    {"group": "a.io", "version": 1, "kind": "A"},
    {"version": "v1", "kind": "A", "more": None},
    {"packageName": "a", "version": "1.0.0"},
    *("package", "4.10", 4.1, 1, True, None, []),
]


def generated(seed):
    pick = random.Random(seed)
    pool = NAMES[: pick.randint(2, len(NAMES))]

    def some(choices, most=2):
        return pick.sample(choices, pick.randint(0, min(most, len(choices))))

    def entry(name):
        edges = pick.choice(["", *pool]), tuple(some(pool)), pick.choice(["", "<1.0.0"])
        return ChannelEntry(name, *edges) if pick.random() < 0.6 else ChannelEntry(name)

    def bundle(name):
        kinds = ("olm.gvk", "olm.package", "other")
        properties = tuple(Property(pick.choice(kinds), value) for value in some(VALUES))
        version = pick.choice(["1.0.0", "1.10.0", "", "odd"])
        return Bundle(
            name, "a", version, pick.choice(["", "a.io/a:1"]), properties, pick.choice(TEXTS)
        )

    channels = {
        name: Channel(name, tuple(map(entry, some(pool, 5))), pick.choice(TEXTS))
        for name in some(["stable", "4.10", "bundle"], 3)
    }
    whole = Package("a", "stable", {}, {name: bundle(name) for name in pool}, pick.choice(TEXTS))
    return whole.limited_to(channels)


def lock_of(version, **packages):
    return Lock(version, catalogs={"main": LockedCatalog("address a:1", packages=packages)})


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_odd_packages_read_back_from_a_locks_file(tmp_path, ending):
    (file := tmp_path / "dev.lock").write_bytes(ending)
    for seed in range(300):
        lock = lock_of(FORMAT_VERSION, a=generated(seed))
        assert parse_lock(file, lock_content(file, lock)) == lock, seed


def test_format_1_spells_packages_out(tmp_path):
    bundles = {"a.v1": Bundle("a.v1", "a", "1.0.0")}
    package = Package(
        "a", "stable", {"stable": Channel("stable", (ChannelEntry("a.v1"),))}, bundles
    )
    file, lock = tmp_path / "dev.lock", lock_of(FIRST_FORMAT, a=package)
    assert b"defaultChannel: stable" in (text := lock_content(file, lock))
    assert parse_lock(file, text) == lock


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{"defaultChannel":"a"}\n{"channel":"a","entries":["1"]}',
        '{"defaultChannel":"a"}\n{"bundle":"1","properties":["a/b"]}',
        '{"defaultChannel":"a"}\n{"bundle":"1","colour":"red"}',
    ],
)
def test_a_damaged_package_is_refused_with_its_line(tmp_path, text):
    head = "formatVersion: 2\ncatalogs:\n  main:\n    source: a\n    packages:\n      a: |\n"
    body = "".join(f"        {line}\n" for line in text.split("\n"))
    with pytest.raises(InputError, match=r"dev\.lock:6: package a cannot be read"):
        parse_lock(tmp_path / "dev.lock", (head + body).encode())


@pytest.mark.parametrize("name", ["community-v4.20", "securesign-v4.19", "gatekeeper-4-19"])
def test_real_packages_read_back(data, name):  # noqa: F811
    packages = Reader().open_path(data / "fbc" / name).catalog.packages
    assert packages
    for package in packages.values():
        assert read_package(package.name, package_text(package)) == package
