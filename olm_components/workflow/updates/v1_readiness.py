"""Asks of each operator that a stack runs under OLM v0 whether it could move to v1."""

import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from olm_components.model.catalog import Catalog
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.extension import (
    PREDICTED,
    ClusterCatalog,
    Extension,
    InstalledBundle,
    channels_for,
)
from olm_components.model.v1.readiness import OperatorReadiness, Readiness, Standing
from olm_components.planner.checks.check import Site, run_checks
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.predict import predict
from olm_components.planner.v0.resolution import UnresolvableError
from olm_components.planner.v0.resolution.channels import upgrades
from olm_components.planner.v1.checks.all_checks import CHECKS
from olm_components.planner.v1.checks.installable import REFUSED
from olm_components.planner.v1.checks.moving import CODES, still_required
from olm_components.planner.v1.resolver import follow
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.updates.cluster_upgrade.limits import Limits
from olm_components.workflow.updates.cluster_upgrade.stage import Stage

_READERS = 4


def v1_readiness(locked: LockedStack) -> Readiness:
    stage, reader = Stage.first(locked), Limits(locked.stack.declaration.pull_bundles)
    state = stage.baseline.state
    desired = stage.locked.desired(state)
    staying = predict(desired, state, CatalogSet(desired, state, stage.locked.contents)).paths
    with ThreadPoolExecutor(_READERS) as pool:
        paths = list(pool.map(lambda path: _under_v1(path, stage, reader), staying))
    site = Site(paths, unread=Severity.WARNING)
    operators = sorted((_judged(path, site, locked) for path in paths), key=lambda op: op.name)
    return Readiness(
        stack=locked.stack.name,
        predicted=PREDICTED,
        clear=all(each.standing is Standing.READY for each in operators),
        operators=tuple(operators),
        findings=tuple(_catalogs(locked)),
    )


def _under_v1(path: UpgradePath, stage: Stage, reader: Limits) -> UpgradePath:
    """Return the move, which reinstalls what runs, and the hops that v1 would take after it."""
    opened, running = (
        stage.locked.opened[stage.pins[path.operator].catalog],
        stage.running[path.operator],
    )
    package = opened.catalog.packages[running.package]
    extension = Extension(package.name, channels_for(path.channel))
    catalogs = [ClusterCatalog("", Catalog({package.name: package}))]
    steps, error = follow(catalogs, extension, InstalledBundle(running.name, running.version))
    # The bundle at which v1 stops belongs on the path, where the checks say why.
    refused = [error.bundle] if error and error.bundle and error.bundle != running else []
    hops = (running, *(step.bundle for step in steps), *refused)
    read = tuple(reader.read(opened, each) for each in hops)
    return dataclasses.replace(
        path,
        package=package,
        hops=hops,
        start=running,
        reinstall=True,
        olm="v1",
        former_olm="v0",
        read_start=read[0],
        read_hops=read,
    )


def _judged(path: UpgradePath, site: Site, locked: LockedStack) -> OperatorReadiness:
    running, *onward = path.hops
    found = (*run_checks(CHECKS, path, site), *_declared(path.operator, locked))
    now = tuple(each for each in found if each.version in ("", running.version))
    errors = {each.code for each in now if each.severity is Severity.ERROR}
    if REFUSED in errors:
        standing = Standing.REFUSED
    elif not path.read_hops[0].contents or "checks-skipped" in errors:
        standing = Standing.UNREAD
    else:
        standing = Standing.HELD if errors else Standing.READY
    under_v0: list[str] = []
    with suppress(UnresolvableError):
        under_v0 += upgrades(path.package, path.channel, running.name, running.version)
    return OperatorReadiness(
        name=path.operator,
        package=running.package,
        version=running.version,
        standing=standing,
        findings=now,
        v0_path=tuple(path.package.bundles[name].version for name in under_v0),
        v1_path=tuple(each.version for each in onward),
        later=tuple(each for each in found if each not in now),
    )


def _declared(name: str, locked: LockedStack) -> Iterator[Finding]:
    entry = locked.stack.declaration.operators.get(name)
    if entry and entry.config:
        message = "It has a `config`, for which OLM v1's standard profile has no field."
        yield CODES.finding("v1-config-unsupported", message)
    if dependents := locked.lock.operators[name].required_by:
        yield still_required(dependents)


def _catalogs(locked: LockedStack) -> Iterator[Finding]:
    for name in sorted({pin.catalog for pin in locked.lock.operators.values()}):
        if not locked.stack.declaration.catalogs[name].image:
            message = f"Catalog {name} names no image, and OLM v1 reads only file-based images."
            yield CODES.finding("v1-catalog-needed", message)
