"""What a check is, and the runner that walks a list of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from msgspec.structs import replace

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import Code, finding
from olm_components.model.facts import ClusterFacts, ProvidedApis
from olm_components.model.manifest import MALFORMED, Api
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import Platform
from olm_components.model.policy import NO_POLICY, Policy
from olm_components.model.upgrade_path import UpgradePath


@dataclass(frozen=True)
class Site:
    """Where the paths are to be taken."""

    # Those of the whole plan.
    paths: Sequence[UpgradePath]
    # None without a cluster.
    facts: ClusterFacts | None = None
    # The cluster's version, and the one that it is to reach.
    current: Platform | None = None
    target: Platform | None = None
    # How grave it is that a bundle could not be read. None: the plan says so once, for all.
    unread: Severity | None = Severity.ERROR
    policy: Policy = NO_POLICY

    @cached_property
    def providers(self) -> list[ProvidedApis]:
        """The stack's operators, then whatever else the cluster's groups provide."""
        found = [path.provider for path in self.paths]
        for group in self.facts.claims if self.facts else ():
            here = [path for path in self.paths if path.namespace == group.namespace]
            declared = here[0].target_namespaces if here else None
            rest = group.apis.difference(*(path.provides for path in here))
            targets = group.targets if declared is None else declared
            found.append(ProvidedApis(group.namespace, targets, rest))
        return found

    @cached_property
    def coming(self) -> frozenset[Api]:
        """What the plan's own operators provide, and the cluster may not serve yet."""
        return frozenset(api for path in self.paths for api in path.provides)


@dataclass(frozen=True)
class Check:
    codes: Mapping[str, Code]
    run: Callable[[UpgradePath, Site], Iterable[Finding]]


def run_checks(checks: Iterable[Check], path: UpgradePath, site: Site) -> tuple[Finding, ...]:
    """Return the findings hop by hop, and then those about the operator as a whole."""
    found = (f for check in checks for f in guarded("Requirements", partial(check.run, path, site)))
    order = {hop.version: index for index, hop in enumerate(path.read_hops)}
    return tuple(
        sorted(dict.fromkeys(found), key=lambda each: order.get(each.version, len(path.read_hops)))
    )


def guarded(
    subject: str, check: Callable[[], Iterable[Finding]], version: str = ""
) -> Iterator[Finding]:
    """Run a check on someone else's file. One of the wrong shape must not pass, or end the plan."""
    try:
        yield from (replace(each, version=version or each.version) for each in check())
    except MALFORMED as error:
        message = f"{subject} were not checked: a manifest is malformed."
        yield finding(
            "checks-skipped", message, [f"{type(error).__name__}: {error}"], version=version
        )


def each_hop(
    path: UpgradePath, check: Callable[[BundleContents], Iterable[Finding]]
) -> Iterator[Finding]:
    """Run a check on each hop of which at least the catalog's summary was read."""
    for hop in path.read_hops:
        if hop.contents:
            yield from guarded("Requirements", partial(check, hop.contents), hop.version)


def each_change(
    path: UpgradePath,
    subject: str,
    compare: Callable[[BundleContents | None, BundleContents], Iterable[Finding]],
) -> Iterator[Finding]:
    """Compare each bundle that was read whole with the one before it, which an install lacks."""
    previous = path.read_start.whole if path.read_start else None
    for hop in path.read_hops:
        if hop.whole:
            yield from guarded(subject, partial(compare, previous, hop.whole), hop.version)
            previous = hop.whole
