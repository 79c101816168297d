"""Every `replaces` hop of the real data whose manifests are at hand, as chains of bundles."""

from copy import deepcopy

from olm_components.catalog.reader import Reader
from olm_components.model.errors import OlmError
from olm_components.testing.bundles import pack


def sources(data):
    """Yields each package that has whole bundles, with its catalog. Of two copies, the first."""
    seen = set()
    for folder in (data / "bundles/operatorhub", *sorted((data / "fbc").iterdir())):
        opened = Reader(offline=True).open_path(folder)
        for name in sorted(opened.catalog.packages.keys() - seen):
            package = opened.catalog.packages[name]
            if any(is_whole(opened, each) for each in package.bundles.values()):
                seen.add(name)
                yield opened, package


def is_whole(opened, bundle):
    try:
        summary = opened.summary(bundle)
    except OlmError:
        return False
    return bool(summary and summary.complete)


def chains(opened, package):
    """Returns lists of bundles in which each replaces the one before. No hop is in two."""
    whole = {name for name, each in package.bundles.items() if is_whole(opened, each)}
    entries = (entry for channel in package.channels.values() for entry in channel.entries)
    hops = sorted({(e.replaces, e.name) for e in entries if {e.replaces, e.name} <= whole})
    found = []
    while hops:
        reached = {new for _, new in hops}
        chain = [next(old for old, _ in hops if old not in reached)]
        while hop := next((each for each in hops if each[0] == chain[-1]), None):
            hops.remove(hop)
            chain.append(hop[1])
        found.append(as_chain(opened, [package.bundles[name] for name in chain]))
    return found


def as_chain(opened, bundles):
    """Leaves out other edges and all dependencies, so that OLM takes these hops and no others."""
    chain = []
    for bundle in bundles:
        contents = opened.contents(bundle)
        csv = deepcopy(contents.csv)
        spec = csv["spec"]
        spec["replaces"] = chain[-1].name if chain else ""
        spec.pop("skips", None)
        for key in ("olm.skipRange", "olm.properties", "olm.substitutesFor"):
            (csv["metadata"].get("annotations") or {}).pop(key, None)
        for section in ("customresourcedefinitions", "apiservicedefinitions"):
            (spec.get(section) or {}).pop("required", None)
        chain.append(pack(bundle.package, [csv, *contents.objects]))
    return chain
