"""Reads the bundles on an extension's path, for what its rollout needs and what is in its way."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING

from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.codes import V1_CODES, finding
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import MALFORMED, Manifest, at, of_kind
from olm_components.model.plan import Finding, Severity
from olm_components.model.policy import Acceptance
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.work import Rights, Route, Step
from olm_components.model.wording import count, listed
from olm_components.planner.checks.policy import in_force
from olm_components.planner.v0.checks import immutable
from olm_components.planner.v1 import rendering
from olm_components.planner.v1.manifests import extension_name, installer_name
from olm_components.planner.v1.predict import Outcome
from olm_components.planner.v1.rights import describe, rights_for

if TYPE_CHECKING:
    from olm_components.cluster.client import Client


class RouteReader:
    """Makes one extension's Route. `client` is None where the plan is not against a cluster."""

    def __init__(
        self,
        outcome: Outcome,
        path: UpgradePath,
        needs_account: bool,
        client: Client | None,
        today: date,
    ) -> None:
        self._outcome, self._path, self._client = outcome, path, client
        self._accepted = in_force(outcome.wanted.accept, today)
        live, package = outcome.live or outcome.removed, outcome.wanted.package
        self._name = outcome.live.name if outcome.live else extension_name(package)
        # Objects that have its name on them are its own, or go with it.
        self._holders = {self._name, live.name if live else self._name}
        own = installer_name(package)
        self._account = (
            own if needs_account and (not outcome.live or outcome.live.account == own) else ""
        )

    def route(self) -> Route:
        outcome, path = self._outcome, self._path
        start = outcome.live.installed.name if outcome.live and outcome.live.installed else ""
        before, steps = self._read(path.start) if start and path.hops else None, []
        pin = path.package.bundles.get(outcome.wanted.csv)
        for bundle in path.hops or ([pin] if pin and outcome.pending else []):
            # At rest, only the installer's rights take the manifests.
            contents = self._read(bundle) if path.hops or self._account else None
            steps.append(self._step(bundle, before, contents))
            before = contents
        return Route(start, tuple(steps), self._account)

    def _read(self, bundle: Bundle | None) -> BundleContents | None:
        """Return None for a bundle that cannot be read, which the checks report."""
        with suppress(OlmError):
            return self._path.contents(bundle) if bundle else None
        return None

    def _step(
        self, bundle: Bundle, before: BundleContents | None, contents: BundleContents | None
    ) -> Step:
        hop, offered = bool(self._path.hops), self._outcome.offered
        rights, objects, remade = None, list[ObjectReference](), list[ObjectReference]()
        # The checks report a bundle that is malformed.
        with suppress(*MALFORMED):
            if contents and hop:
                objects = rendering.named_objects(contents, self._path.namespace)
                names = set(self._remade(before, contents, bundle.version) if before else ())
                remade = [each for each in objects if (each.kind, each.name) in names]
            if contents and self._account:
                rights = rights_for(contents, self._name)
        return Step(
            bundle.name,
            bundle.version,
            bundle.image if hop else "",
            offered=hop or offered,
            preflight=not (hop and Acceptance("v1-crd-refused", bundle.version) in self._accepted),
            rights=rights,
            objects=tuple(objects),
            remade=tuple(remade),
        )

    def _remade(
        self, old: BundleContents, new: BundleContents, version: str
    ) -> Iterator[tuple[str, str]]:
        if Acceptance(immutable.SELECTOR_CHANGED, version) in self._accepted:
            yield from (
                ("Deployment", name) for name in immutable.changed_selectors(old.csv, new.csv)
            )
        if Acceptance(immutable.ROLE_REF_CHANGED, version) in self._accepted:
            bindings = (of_kind(each, *immutable.BINDINGS) for each in (old, new))
            yield from ((b["kind"], b["metadata"]["name"]) for b in immutable.rebound(*bindings))

    def findings(self, route: Route) -> Iterator[Finding]:
        if not self._path.hops:
            return
        for bundle in (each for each in self._path.hops if not each.image):
            message = (
                "OLM v1 refuses the bundle: it has no image, and v1 reads no inline manifests."
            )
            yield V1_CODES.finding("v1-bundle-refused", message, version=bundle.version)
        yield from self._installer(route.steps)
        if self._client:
            yield from self._taken(self._client, route.steps)

    def _installer(self, steps: Sequence[Step]) -> Iterator[Finding]:
        live = self._outcome.live
        if not self._account:
            if live and live.account not in ("", installer_name(live.package)):
                message = f"It keeps its installer service account {live.account}, whose rights "
                yield V1_CODES.finding(
                    "v1-installer", f"{message}are yours to keep up with each hop."
                )
            return
        if self._client and (unread := [each.version for each in steps if not each.rights]):
            message = (
                f"The installer's rights cannot be derived without the bundle of {listed(unread)}."
            )
            yield V1_CODES.finding("v1-installer", message, severity=Severity.ERROR)
        lines = dict.fromkeys(
            line for each in steps if each.rights for line in self._lines(each.rights)
        )
        if lines:
            subject = "OLM v1" if self._client else "Before its release v1.11, OLM v1"
            message = (
                f"{subject} installs it as service account {self._account}, which gets "
                f"{count(len(lines), 'rule')}: the operator's own, and those to write its objects."
            )
            yield V1_CODES.finding("v1-installer", message, lines)

    def _lines(self, rights: Rights) -> Iterator[str]:
        yield from map(describe, rights.cluster)
        yield from (f"{describe(rule)} in {self._path.namespace}" for rule in rights.namespace)

    def _taken(self, client: Client, steps: Sequence[Step]) -> Iterator[Finding]:
        from olm_components.cluster.objects import read_references

        live, refused = read_references(client, {each for step in steps for each in step.objects})
        if refused:
            message = "Whether the bundle's objects are somebody else's was not checked."
            yield finding("checks-skipped", message, sorted(refused.values()))
        held = [
            f"{key} belongs to {who}"
            for key, each in sorted(live.items())
            if (who := self._holder(each))
        ]
        if held:
            message = f"{held[0]}, and OLM v1 installs over no object that it does not own. "
            yield V1_CODES.finding("v1-object-taken", f"{message}Delete or rename it.", held[1:])

    def _holder(self, manifest: Manifest) -> str:
        """Say who will still have the object when v1 comes to install it, or nothing."""
        metadata = manifest["metadata"]
        holders = [rendering.holder_of(manifest["kind"], metadata, name) for name in self._holders]
        # What the CSV owns goes with it, before the install.
        goes = (
            self._path.former_olm
            and at(metadata, "labels", "olm.owner") == self._path.installed_csv
        )
        return holders[0] if all(holders) and not goes else ""
