"""Catalogs in a line or two. A bundle is named for its package and major version: a1, b2."""

from olm_components.model.catalog import Bundle, Catalog, Channel, ChannelEntry, Package, Property
from olm_components.planner.v0.resolution import (
    Installed,
    Request,
    Resolver,
    SourceKey,
    VisibleCatalog,
    walk,
)

MAIN = SourceKey("main", "olm")


def bundle(name, *properties):
    version = f"{name[1:]}.0.0"
    own = Property("olm.package", {"packageName": name[0], "version": version})
    return Bundle(name, name[0], version, properties=(own, *properties))


def needs(package, versions=">=0.0.0"):
    return Property("olm.package.required", {"packageName": package, "versionRange": versions})


def gvk(kind):
    return {"group": "example.com", "version": "v1", "kind": kind}


def owns(kind):
    return Property("olm.gvk", gvk(kind))


def uses(kind):
    return Property("olm.gvk.required", gvk(kind))


def constraint(**value):
    return Property("olm.constraint", value)


def line(names):
    """Entries that each replace the one before."""
    names = names.split()
    return [ChannelEntry(new, old) for old, new in zip(["", *names], names, strict=False)]


def package(*bundles, **channels):
    """The first channel is the default. With none, the bundles form a line in `stable`."""
    known = {b.name: b for b in (bundle(b) if isinstance(b, str) else b for b in bundles)}
    channels = channels or {"stable": line(" ".join(known))}
    for entries in channels.values():
        known = {entry.name: bundle(entry.name) for entry in entries} | known
    built = {name: Channel(name, tuple(entries)) for name, entries in channels.items()}
    return Package(next(iter(known))[0], next(iter(built)), built, known)


def catalog(*packages, problems=()):
    return Catalog({each.name: each for each in packages}, problems)


def resolver(*packages):
    return Resolver("here", [VisibleCatalog(MAIN, catalog(*packages))])


def sub(name, channel="stable", start="", at=""):
    return Request(name, MAIN, channel, start, at)


def csvs(of, *names):
    packages = of.sources[0].catalog.packages
    return [Installed.from_bundle(packages[name[0]].bundles[name]) for name in names]


def plans(of, *requests, orphans=()):
    """Each InstallPlan's CSVs, from where the Subscriptions say they are."""
    installed = csvs(of, *(r.installed_csv for r in requests if r.installed_csv), *orphans)
    steps = list(walk(of, requests, installed))
    assert not any(step.ambiguous for step in steps)
    return [" ".join(choice.bundle.name for choice in step.choices) for step in steps]
