"""Seeded namespaces to resolve: small, tangled graphs over several catalogs.

Everything in a case carries its seed in its name, so that many cases can share the catalogs.
"""

from random import Random
from typing import Any

from msgspec import Struct

from olm_components.model.catalog import Bundle, Catalog, Channel, ChannelEntry, Package, Property
from olm_components.planner.v0.resolution import (
    Installed,
    Request,
    Resolver,
    SourceKey,
    VisibleCatalog,
)

GLOBAL_NAMESPACE = "olm"
GLOBAL_PRIORITIES = {"first": 0, "second": 0, "urgent": 5}


class Case(Struct):
    namespace: str
    # The global catalogs, and perhaps one in the namespace itself.
    sources: list[VisibleCatalog]
    excludes_global: bool
    requests: list[Request]
    installed: list[Bundle]

    def resolver(self) -> Resolver:
        hidden = GLOBAL_NAMESPACE if self.excludes_global else ""
        return Resolver(self.namespace, [s for s in self.sources if s.key.namespace != hidden])

    def csvs(self) -> list[Installed]:
        return [Installed.from_bundle(bundle) for bundle in self.installed]


def random_case(seed: int) -> Case:
    return _Generator(seed).case()


class _Generator:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.name = f"case{seed}"
        self.packages = [f"{self.name}-{letter}" for letter in "abcde"[: self.random.randint(3, 5)]]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def case(self) -> Case:
        pick = self.random.choice
        priorities = {SourceKey(n, GLOBAL_NAMESPACE): p for n, p in GLOBAL_PRIORITIES.items()}
        local = SourceKey(pick(["a-local", "z-local"]), self.name) if self.chance(0.5) else None
        if local:
            priorities[local] = pick([-1, 0, 0, 5, 9])
        excludes_global = bool(local) and self.chance(0.2)
        homes = {
            name: self.random.sample(list(priorities), pick([1, 1, 2, 3])) for name in self.packages
        }
        if local and excludes_global:
            homes[self.packages[0]] = [local]
        catalogs = {
            key: Catalog({name: self.package(name) for name in homes if key in homes[name]})
            for key in priorities
        }
        requests, installed = [], []
        for name in self.packages:
            key = local if local and excludes_global else pick(homes[name])
            if package := catalogs[key].packages.get(name):
                bundle = pick(list(package.bundles.values()))
                if not requests or self.chance(0.3):
                    requests.append(self.request(package, key, bundle))
                    installed += [bundle] * bool(requests[-1].installed_csv)
                elif self.chance(0.06):
                    installed.append(bundle)
        sources = [VisibleCatalog(key, catalogs[key], priorities[key]) for key in priorities]
        return Case(self.name, sources, excludes_global, requests, installed)

    def request(self, package: Package, key: SourceKey, bundle: Bundle) -> Request:
        channel = self.random.choice([*package.channels, *package.channels, ""])
        if self.chance(0.4):
            return Request(package.name, key, channel, installed_csv=bundle.name)
        entries = package.channels[channel or package.default_channel].entries
        start = self.random.choice(entries).name if self.chance(0.5) else ""
        return Request(package.name, key, channel, start)

    def package(self, name: str) -> Package:
        bundles = [self.bundle(name, major) for major in range(1, self.random.randint(3, 6))]
        names = self.random.sample(["alpha", "fast", "stable"], self.random.choice([1, 1, 2, 3]))
        channels = {names[0]: self.channel(names[0], bundles)}
        for other in names[1:]:
            some = [bundle for bundle in bundles if self.chance(0.6)]
            channels[other] = self.channel(other, some or bundles[-1:])
        return Package(name, self.random.choice(names), channels, {b.name: b for b in bundles})

    def channel(self, name: str, bundles: list[Bundle]) -> Channel:
        entries = [ChannelEntry(bundles[0].name)]
        for bundle in bundles[1:]:
            last = entries[-1]
            covered = ""
            if self.chance(0.3):
                low = self.random.randint(1, 3)
                covered = self.random.choice(
                    [f"<{bundle.version}", f">={low}.x <{bundle.version}", f"{low}.0.x || <1.0.0"]
                )
            if self.chance(0.15) and not last.skips:
                entries.append(ChannelEntry(bundle.name, last.replaces, (last.name,), covered))
            else:
                entries.append(ChannelEntry(bundle.name, last.name, (), covered))
        return Channel(name, tuple(entries))

    def bundle(self, package: str, major: int) -> Bundle:
        version = f"{major}.0.0"
        properties = [
            Property("olm.package", {"packageName": package, "version": version}),
            Property("olm.label", {"label": self.name}),
            Property("olm.gvk", self.api(package, "v1" if major < 3 else "v2")),
        ]
        for probability, extra in (
            (0.15, Property("olm.gvk", self.api("shared", "v1"))),
            (0.3, Property("olm.label", {"label": f"{self.name}-blessed"})),
            (0.3, Property("tier", self.random.randint(1, 3))),
            (0.04, Property("olm.deprecated", {})),
        ):
            if self.chance(probability):
                properties.append(extra)
        properties += [
            self.requirement(package) for _ in range(self.random.choice([0, 0, 1, 1, 2]))
        ]
        return Bundle(f"{package}.v{version}", package, version, properties=tuple(properties))

    def api(self, owner: str, version: str) -> dict[str, str]:
        return {"group": f"{owner}.{self.name}.example.com", "version": version, "kind": "Thing"}

    def requirement(self, package: str) -> Property:
        others = [other for other in self.packages if other != package]
        if self.chance(0.1):
            return Property("olm.label.required", {"label": f"{self.name}-blessed"})
        if self.chance(0.3):
            return Property("olm.constraint", self.constraint(others, 2))
        ((kind, value),) = self.constraint(others, 0).items()
        return Property(f"olm.{kind}.required", value)

    def constraint(self, packages: list[str], depth: int) -> dict[str, Any]:
        pick = self.random.choice
        kind = pick(["package", "gvk", "any", "not", "cel"] if depth else ["package", "gvk"])
        if kind == "gvk":
            shared = self.chance(0.2)
            return {
                kind: self.api("shared", "v1")
                if shared
                else self.api(pick(packages), pick(["v1", "v2"]))
            }
        if kind == "package":
            wanted = pick([">=1.0.0", ">=2.0.0", "<3.0.0", ">1.x <4.0.0", "2.0.0", "!2.0.0"])
            return {kind: {"packageName": pick(packages), "versionRange": wanted}}
        parts = [self.constraint(packages, depth - 1) for _ in range(2)]
        if kind == "any":
            return {kind: {"constraints": parts}}
        rule = pick(
            [
                'properties.exists(p, p.type == "tier" && p.value >= 2)',
                'properties.exists(p, semver_compare(p.value.version, "2.5") > 0'
                ' && p.type == "olm.package")',
            ]
        )
        wide = {"cel": {"rule": rule}} if kind == "cel" else {kind: {"constraints": parts}}
        # On its own this would match the bundles of other cases too.
        ours = [{"package": {"packageName": p, "versionRange": ">=0.0.0"}} for p in packages]
        return {"all": {"constraints": [{"any": {"constraints": ours}}, wide]}}
