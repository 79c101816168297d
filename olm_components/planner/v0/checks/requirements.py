"""What OLM demands of the namespace and the cluster before a CSV may run."""

from collections.abc import Collection, Iterable, Iterator

from olm_components.model.catalog import Bundle, Package
from olm_components.model.codes import ERROR, FATAL, WARNING, Codes, finding
from olm_components.model.facts import ProvidedApis
from olm_components.model.manifest import (
    Api,
    Manifest,
    at,
    conversion_webhooks,
    list_at,
    provided_apis,
)
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_hop

CODES = Codes(
    {
        "install-mode-unsupported": FATAL,
        "not-upgradeable": ERROR,
        "api-ownership-conflict": ERROR,
        "api-not-allowed": FATAL,
        "package-deprecated": WARNING,
        "channel-deprecated": WARNING,
        "bundle-deprecated": WARNING,
    }
)


def _modes(csv: Manifest) -> list[str]:
    return [mode["type"] for mode in list_at(csv, "spec", "installModes") if mode.get("supported")]


def install_mode_findings(
    csv: Manifest, namespace: str, targets: Collection[str] | None, installed: bool = False
) -> Iterator[Finding]:
    supported = _modes(csv)
    if targets is None:
        if not installed and {"OwnNamespace", "SingleNamespace", "MultiNamespace"} - {*supported}:
            yield finding(
                "checks-skipped",
                "Install modes were not checked: which namespaces the OperatorGroup's selector "
                f"matches is not known. The bundle supports {listed(supported) or 'none'}.",
                # Only a cluster can tell, and it is asked before the hop is approved.
                severity=Severity.WARNING,
            )
        return
    needed = ["OwnNamespace"] if namespace in targets else []
    if len(set(targets)) > 1:
        needed.append("MultiNamespace")
    elif not needed:
        needed.append("SingleNamespace" if targets else "AllNamespaces")
    if missing := [mode for mode in needed if mode not in supported]:
        subject = "installed version" if installed else "bundle"
        yield CODES.finding(
            "install-mode-unsupported",
            f"The OperatorGroup targets {listed(sorted(targets)) or 'all namespaces'}, which needs "
            f"{listed(missing)}, but the {subject} supports "
            f"{'only ' + listed(supported) if supported else 'no install mode'}. "
            "OLM would fail the CSV. Change targetNamespaces.",
        )
    elif not installed and conversion_webhooks(csv) and supported != ["AllNamespaces"]:
        yield CODES.finding(
            "install-mode-unsupported",
            "OLM installs a conversion webhook only for a bundle that supports AllNamespaces "
            f"alone, and this one supports {listed(supported)}. Choose another version.",
        )


def upgradeable_findings(condition: Manifest) -> Iterator[Finding]:
    """`condition` is the OperatorCondition of the CSV that is to be replaced."""
    override, reported = (
        next((c for c in list_at(condition, *path) if c.get("type") == "Upgradeable"), None)
        for path in (("spec", "overrides"), ("status", "conditions"))
    )
    generation = at(condition, "metadata", "generation")
    if reported and not override and reported.get("observedGeneration") != generation:
        message = (
            "Its Upgradeable condition is out of date. OLM would hold the new CSV Pending until "
            "the operator reports again."
        )
        yield CODES.finding("not-upgradeable", message)
    elif override["status"] != "True" if override else at(reported, "status") == "False":
        said = [at(override or reported, key) for key in ("reason", "message")]
        yield CODES.finding(
            "not-upgradeable",
            f"{'An override says' if override else 'The operator reports'} that it is not "
            "Upgradeable. OLM would hold the new CSV Pending until that changes.",
            [": ".join(filter(None, said))] if any(said) else [],
        )


def _ownership(own: ProvidedApis, providers: Iterable[ProvidedApis]) -> Iterator[Finding]:
    for other in providers:
        shared = own.apis & other.apis
        if shared and other.namespace != own.namespace and _overlap(own, other):
            yield CODES.finding(
                "api-ownership-conflict",
                f"{other.operator or 'An operator'} in namespace {other.namespace} provides "
                f"{count(len(shared), 'API')} that this one does, for some of the same "
                "namespaces. OLM fails the later of the two and deletes its Deployments.",
                map(str, sorted(shared)),
            )


def _overlap(one: ProvidedApis, other: ProvidedApis) -> bool:
    if not (one.targets and other.targets):
        return True
    return bool({one.namespace, *one.targets} & {other.namespace, *other.targets})


def _beyond_static_apis(csv: Manifest, allowed: frozenset[Api]) -> Iterator[Finding]:
    if beyond := sorted(provided_apis(csv) - allowed):
        names = [f"{api.kind}.{api.version}.{api.group}" for api in beyond]
        yield CODES.finding(
            "api-not-allowed",
            f"The OperatorGroup has `staticProvidedAPIs`, and does not list {listed(names)}. OLM "
            "would fail the CSV. Add that to the group's annotation olm.providedAPIs.",
            names if len(names) > 4 else (),
        )


def deprecation_findings(
    package: Package, channel: str, bundle: Bundle | None
) -> Iterator[Finding]:
    for what, subject in (
        ("package", package),
        ("channel", package.channels.get(channel)),
        ("bundle", bundle),
    ):
        if subject and subject.deprecation is not None:
            message = f"The {what} {subject.name} is deprecated."
            yield CODES.finding(
                f"{what}-deprecated", message, filter(None, [subject.deprecation.strip()])
            )


def _install_modes(path: UpgradePath, site: Site) -> Iterator[Finding]:
    where = path.namespace, path.target_namespaces
    return each_hop(path, lambda contents: install_mode_findings(contents.csv, *where))


def _static_apis(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if (allowed := path.placement.static_apis) is not None:
        yield from each_hop(path, lambda contents: _beyond_static_apis(contents.csv, allowed))


def _requirements(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if path.read_start and (installed := path.read_start.contents) and not path.reinstall:
        # A changed group applies at once, and OLM does not replace a CSV that it has failed.
        yield from install_mode_findings(
            installed.csv, path.namespace, path.target_namespaces, installed=True
        )
    if site.facts and path.replaces:
        yield from upgradeable_findings(site.facts.conditions.get(path.replaces, {}))
    yield from _ownership(path.provider, site.providers)
    yield from deprecation_findings(path.package, path.channel, path.end)


STATIC_APIS = Check(CODES, _static_apis)
INSTALL_MODES = Check(CODES, _install_modes)
REQUIREMENTS = Check(CODES, _requirements)
