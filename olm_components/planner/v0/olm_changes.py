"""What a stack changes outside any one namespace: OLM itself, and the catalogs."""

import re
from collections.abc import Iterator, Mapping

from olm_components.model.codes import finding
from olm_components.model.ownership import owner_of
from olm_components.model.plan import Finding
from olm_components.model.v0.api import EXCLUDE_GLOBAL, CatalogSource, CatalogSourceSpec
from olm_components.model.v0.desired import Desired, DesiredOlm
from olm_components.model.v0.observed import ClusterState
from olm_components.model.versions import is_lower
from olm_components.planner.other_tools import handover
from olm_components.planner.v0.openshift import DEFAULT_CATALOGS
from olm_components.planner.v0.resolution import SourceKey

# The address at which we serve a locked catalog. It tells a reader nothing.
_OWN_SERVER = re.compile(r"opm-.+-[0-9a-f]{16}\.[^.]+\.svc:\d+")
# OpenShift's marketplace operator marks its own catalogs, and people copy that mark to theirs.
_MANAGED_BY = "operatorframework.io/managed-by"


def global_namespace(wanted: DesiredOlm | None, state: ClusterState) -> str:
    olm = wanted or state.olm
    return olm.global_namespace if olm else "olm"


def source_keys(desired: Desired) -> dict[str, SourceKey]:
    return {name: SourceKey(each.name, each.namespace) for name, each in desired.catalogs.items()}


def key_of(catalog: CatalogSource) -> SourceKey:
    return SourceKey(catalog.name, catalog.metadata.namespace)


def leaving_catalogs(desired: Desired, state: ClusterState) -> list[CatalogSource]:
    declared = set(source_keys(desired).values())
    return [
        each
        for each in state.catalogs
        if desired.whole and owner_of(each) == desired.owner and key_of(each) not in declared
    ]


def changing_catalogs(desired: Desired, state: ClusterState) -> set[SourceKey]:
    live, keys = {key_of(each): each.spec for each in state.catalogs}, source_keys(desired)
    return {
        keys[name]
        for name, each in desired.catalogs.items()
        if each.spec and live.get(keys[name]) != each.spec
    }


def olm_findings(desired: Desired, state: ClusterState) -> Iterator[Finding]:
    wanted, live = desired.olm, state.olm
    if wanted is None:
        only_v1 = desired.extensions and not desired.catalogs
        if live is None and state.live and desired.whole and not only_v1:
            message = "The stack says `olm: existing`, but the cluster runs no OLM."
            yield finding("olm-missing", message)
    elif live is None:
        yield finding("olm-changed", f"OLM {wanted.version} is installed.")
    elif live.owner != desired.owner:
        message = (
            f"The cluster already runs an OLM that {live.owner or 'someone else'} installed. "
            "Say `olm: existing` to use it."
        )
        yield finding("olm-not-ours", message)
    elif live.version and is_lower(wanted.version, live.version):
        message = f"OLM {live.version} would go back to {wanted.version}, with older CRDs."
        yield finding("olm-downgrade", message)
    elif live.version != wanted.version:
        message = f"OLM {live.version} is upgraded in place to {wanted.version}."
        yield finding("olm-changed", message)


def catalog_findings(desired: Desired, state: ClusterState) -> Iterator[Finding]:
    live, keys = {key_of(each): each for each in state.catalogs}, source_keys(desired)
    changing = changing_catalogs(desired, state)
    for name, wanted in desired.catalogs.items():
        key, there = keys[name], live.get(keys[name])
        title = f"CatalogSource {key.namespace}/{key.name}"
        if wanted.spec is None:
            if there is None and state.live and desired.whole:
                yield finding("catalog-unavailable", f"{title} does not exist on the cluster.")
        elif there is None:
            yield finding("catalog-changed", f"{title} is created.")
        elif owner_of(there) not in ("", desired.owner):
            message = f"{title} is managed by {owner_of(there)}. Declare it as `existing`."
            yield finding("owned-elsewhere", message)
        elif key.name in DEFAULT_CATALOGS and (
            manager := there.metadata.annotations.get(_MANAGED_BY)
        ):
            message = (
                f"{title} is managed by {manager}, which would undo every change to it. "
                "Declare it as `existing`, or give this catalog another name."
            )
            yield finding("owned-elsewhere", message)
        elif held := handover("CatalogSource.operators.coreos.com", there.metadata):
            yield from held
        elif (was := _content(there.spec)) != (now := _content(wanted.spec)):
            made = "" if owner_of(there) else ", which was made outside this stack,"
            sources = (each for each in (was, now) if not _OWN_SERVER.fullmatch(each))
            yield finding("catalog-changed", f"{title}{made} gets new content.", sources)
        elif key in changing and owner_of(there):
            yield finding("catalog-changed", f"{title} gets new settings.")
    for each in leaving_catalogs(desired, state):
        title = f"CatalogSource {each.metadata.namespace}/{each.name}"
        yield finding("catalog-changed", f"{title} is removed.")


def _content(spec: CatalogSourceSpec) -> str:
    return spec.image or spec.address or spec.config_map


def broken_catalogs(desired: Desired, state: ClusterState) -> Mapping[SourceKey, Finding]:
    """Return the broken catalogs that this run leaves. OLM resolves nothing while it sees one."""
    ours = {key for name, key in source_keys(desired).items() if desired.catalogs[name].spec} | {
        key_of(each) for each in leaving_catalogs(desired, state)
    }
    return {
        key_of(each): finding(
            "catalog-unavailable",
            f"CatalogSource {each.metadata.namespace}/{each.name} is "
            f"{each.status.connection_state.last_observed_state or 'not connected'}, and OLM "
            "resolves nothing in a namespace that sees a broken catalog. Repair or delete it, or "
            f'hide global catalogs with the OperatorGroup annotation {EXCLUDE_GLOBAL}: "true".',
        )
        for each in state.catalogs
        if state.live and each.broken and key_of(each) not in ours
    }
