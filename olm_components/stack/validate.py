"""The rules of a declaration that its types cannot state, and that need no catalog."""

from collections.abc import Callable

from msgspec.structs import replace

from olm_components.model.errors import FieldPath, InputError, did_you_mean
from olm_components.model.kubernetes import plain
from olm_components.model.secrets import SECRET
from olm_components.model.versions import Range
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v0.pins import exact_version
from olm_components.stack.schema import CatalogEntry, Declaration, OlmEntry, OperatorEntry

Complain = Callable[[FieldPath, str], InputError]

_NOT_IN_V1 = {
    "config": "OLM v1 has no settings for an operator's pods",
    "targetNamespaces": "under OLM v1 an operator watches all namespaces",
    "installPlanApproval": "OLM v1 has no InstallPlans, and is held at an exact pin",
    "children": "an operator under OLM v1 cannot manage Subscriptions for the stack",
}


def validate(declaration: Declaration, error: Complain) -> None:
    if isinstance(declaration.olm, OlmEntry):
        _olm(declaration.olm, error)
    for name, catalog in declaration.catalogs.items():
        _catalog(("catalogs", name), catalog, error)
    for name, namespace in declaration.namespaces.items():
        group = namespace.operator_group
        if group and group.target_namespaces and group.selector:
            where = ("namespaces", name, "operatorGroup", "selector")
            raise error(where, "OLM ignores a selector beside targetNamespaces; give one of them")
    for name, operator in declaration.operators.items():
        _operator(("operators", name), operator, declaration, error)
    for index, code in enumerate(declaration.block):
        _code(("block", index), code, error)


def _olm(olm: OlmEntry, error: Complain) -> None:
    if not (olm.version or olm.url or olm.path):
        raise error(("olm",), "give a version, a url or a path, or say `olm: existing`")
    if olm.url and olm.path:
        raise error(("olm", "path"), "give a url or a path, not both; null removes one")
    if olm.version:
        _exact(("olm", "version"), olm.version, error)


def _catalog(where: FieldPath, catalog: CatalogEntry, error: Complain) -> None:
    sources = (catalog.image, catalog.path, catalog.address, catalog.config_map, catalog.existing)
    if sum(map(bool, sources)) != 1:
        names = "image, path, address, configMap and existing"
        raise error(where, f"give exactly one of {names}; null removes an inherited one")
    if catalog.path and catalog.serve == "whole":
        raise error((*where, "serve"), "a folder is always served locked")
    untouched = CatalogEntry(existing=catalog.existing, serve=catalog.serve)
    if catalog.existing and not catalog.locked and catalog != untouched:
        raise error(where, "an existing catalog is read, never changed: it takes no other setting")
    if catalog.network_policy is not None and not catalog.locked:
        raise error((*where, "networkPolicy"), "only a catalog that is served locked has one")
    if catalog.update_strategy and not (catalog.image and not catalog.locked):
        raise error((*where, "updateStrategy"), "OLM polls only an image that it serves whole")


def _operator(where: FieldPath, entry: OperatorEntry, stack: Declaration, error: Complain) -> None:
    if entry.catalog not in stack.catalogs:
        hint = did_you_mean(entry.catalog, stack.catalogs)
        raise error((*where, "catalog"), f"no catalog {entry.catalog!r} is declared; {hint}")
    for index, child in enumerate(entry.children):
        if child.catalog and child.catalog not in stack.catalogs:
            hint = did_you_mean(child.catalog, stack.catalogs)
            cause = f"no catalog {child.catalog!r} is declared; {hint}"
            raise error((*where, "children", index, "catalog"), cause)
    for index, name in enumerate(entry.depends_on):
        if name not in stack.operators:
            hint = did_you_mean(name, stack.operators)
            raise error((*where, "dependsOn", index), f"no operator {name!r} is declared; {hint}")
    validate_operator(where, entry, error)
    if entry.olm == "v1":
        _extension(where, entry, stack, error)


def _extension(where: FieldPath, entry: OperatorEntry, stack: Declaration, error: Complain) -> None:
    """Refuse what OLM v1's standard profile has no field for, so that nothing is ignored."""
    given = plain(entry)
    for field, why in _NOT_IN_V1.items():
        if given.get(field):
            raise error((*where, field), f"{why}. Take {field} out, or stay with `olm: v0`")
    if not stack.pull_bundles:
        cause = "OLM v1 has no approval before which to check a bundle, so the plan must read it"
        raise error(("pullBundles",), cause)
    catalog = stack.catalogs[entry.catalog]
    if not catalog.image:
        cause = f"OLM v1 reads only catalog images, so give catalog {entry.catalog} an `image`"
        raise error((*where, "catalog"), cause)
    for field in plain(catalog).keys() - {"image"} if stack.v1_only_catalogs else ():
        cause = f"only OLM v1 uses this catalog, and a ClusterCatalog of ours takes no {field}"
        raise error(("catalogs", entry.catalog, field), cause)


def validate_operator(where: FieldPath, entry: OperatorEntry, error: Complain) -> None:
    if entry.version and not exact_version(entry.version):
        try:
            Range.parse(entry.version)
        except ValueError:
            raise error(
                (*where, "version"),
                f"{entry.version!r} is neither a version such as 1.2.3 "
                "nor a range such as 1.2.x or '>=1.2.0 <2.0.0'",
            ) from None
    if entry.config and SECRET.search(str(plain(replace(entry.config, env=())))):
        raise error((*where, "config"), "${secret:...} works only in the values of config.env")
    if entry.allow_reinstall:
        _exact((*where, "allowReinstall"), entry.allow_reinstall, error)
    if entry.on_removal.delete_crds and not entry.on_removal.delete_custom_resources:
        cause = "deleting CRDs deletes their objects too, so it needs deleteCustomResources: true"
        raise error((*where, "onRemoval", "deleteCrds"), cause)
    for index, accepted in enumerate(entry.accept):
        _code((*where, "accept", index, "code"), accepted.code, error)
        _exact((*where, "accept", index, "version"), accepted.version, error)
    for index, avoided in enumerate(entry.avoid):
        _exact((*where, "avoid", index, "version"), avoided.version, error)


def _exact(where: FieldPath, text: str, error: Complain) -> None:
    if not exact_version(text):
        raise error(where, f"{text!r} is not an exact version such as 1.2.3")


def _code(where: FieldPath, code: str, error: Complain) -> None:
    if code not in CODES:
        raise error(where, f"no finding has the code {code!r}; {did_you_mean(code, CODES)}")
