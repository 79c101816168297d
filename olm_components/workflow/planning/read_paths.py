"""Reads the bundles and cluster facts that a plan's paths need, and runs the checks on them."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from olm_components.catalog.reader import OpenCatalog
from olm_components.files.memo import NO_MEMO, Memo
from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.dry_run import Answers
from olm_components.model.errors import OlmError
from olm_components.model.facts import ClusterFacts
from olm_components.model.manifest import CsvKey, Manifest, at
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import platform
from olm_components.model.policy import NO_POLICY, Policy
from olm_components.model.upgrade_path import ReadBundle, UpgradePath
from olm_components.planner.checks.check import Site, run_checks
from olm_components.planner.checks.unread import needs
from olm_components.planner.v0.checks.cluster_upgrade import overall
from olm_components.planner.v0.checks.scoped_account import needs_of
from olm_components.planner.v0.checks.writes import writes_of
from olm_components.workflow.planning.checks_by_olm import CHECKS
from olm_components.workflow.planning.shared_checks import shared_checks

if TYPE_CHECKING:
    from olm_components.cluster.client import Client

_READERS = 4


def bundle_contents(catalog: OpenCatalog, bundle: Bundle, pull: bool) -> BundleContents:
    """Return all of a bundle's manifests. Raises OlmError if that takes a forbidden pull."""
    if not pull and not ((held := catalog.summary(bundle)) and held.complete):
        raise OlmError("the stack says `pullBundles: false`")
    return catalog.contents(bundle)


def check_paths(
    paths: Sequence[UpgradePath],
    client: Client | None,
    kube_version: str | None = None,
    openshift_version: str | None = None,
    leaving: Collection[CsvKey] = (),
    unread: Severity | None = Severity.ERROR,
    olm_version: str = "",
    other_csvs: Mapping[CsvKey, Manifest] = {},
    policy: Policy = NO_POLICY,
    memo: Memo = NO_MEMO,
) -> dict[str, tuple[Finding, ...]]:
    """Return the findings of each operator, in an order that depends on nothing but the input.

    The versions are those that the cluster is to reach; without a client, the hops are checked
    against them too. The `leaving` CSVs are removed first. `unread` is how grave a bundle is that
    cannot be read; with None, the caller reports that. The `other_csvs` are not the plan's.
    What concerns no one operator is under "".
    """
    target = platform(kube_version, openshift_version)
    moving = [path for path in paths if path.hops]
    with ThreadPoolExecutor(_READERS) as pool:
        read_start = partial(_read_start, judged=target is not None, moving=moving, policy=policy)
        starts = pool.map(read_start, paths)
        hops = [pool.map(partial(_read, path), path.hops) for path in paths]
        paths = [
            replace(path, read_start=start, read_hops=tuple(read))
            for path, start, read in zip(paths, starts, hops, strict=True)
        ]
    facts = _facts(client, paths, leaving) if client else None
    if client and facts:
        # On OpenShift, what a pod may do depends on rights that its account has yet to get.
        answers = _answers(client, paths, pods=not facts.openshift_version)
        facts = replace(facts, olm_version=olm_version, other_csvs=other_csvs, answers=answers)
    current = platform(facts.kube_version, facts.openshift_version) if facts else None
    site = Site(paths, facts, current, target, unread, policy)
    checks = shared_checks(CHECKS, site, memo)
    found = {path.operator: run_checks(checks[path.olm], path, site) for path in paths}
    return found | {"": tuple(overall(site))} if target else found


def _read(path: UpgradePath, bundle: Bundle) -> ReadBundle:
    try:
        return ReadBundle(bundle.version, path.contents(bundle))
    except OlmError as error:
        return ReadBundle(bundle.version, path.summary_of(bundle), str(error))


def _read_start(
    path: UpgradePath, judged: bool, moving: Sequence[UpgradePath], policy: Policy
) -> ReadBundle | None:
    """Read what is installed. An operator that stays costs a pull only if a check needs that."""
    start, live = path.start, path.live_csv
    # A catalog's summary has neither the manifests' APIs nor com.redhat.openshift.versions.
    needed = judged or (not live and any(map(path.touches, moving)))
    read = _read(path, start) if start and (path.hops or needed or policy.judges_bundles) else None
    if live and not (read and read.whole):
        return ReadBundle(at(live, "spec", "version") or "", BundleContents(dict(live)))
    if start and not read:
        return ReadBundle(start.version, path.summary_of(start))
    return read


def _facts(
    client: Client, paths: Sequence[UpgradePath], leaving: Collection[CsvKey]
) -> ClusterFacts:
    from olm_components.cluster.v0.facts import read_facts

    needed = [needs(path) for path in paths]
    return read_facts(
        client,
        crds={name for crds, _ in needed for name in crds},
        native_apis={api for _, native in needed for api in native},
        replaced=[path.replaces for path in paths if path.replaces],
        # What the stack's operators provide is taken from where the plan leaves them.
        leaving={*leaving, *(path.leaves for path in paths if path.leaves)},
    )


def _answers(client: Client, paths: Sequence[UpgradePath], pods: bool) -> dict[str, Answers]:
    from olm_components.cluster.v0.trial import Questions, ask

    questions = {
        path.operator: Questions(
            path.namespace,
            writes_of(path, pods),
            path.placement.service_account,
            {right for need in needs_of(path) for right in (need.right, *need.instead)},
        )
        for path in paths
        if path.hops
    }
    return ask(client, questions)
