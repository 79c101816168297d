"""What the `olm_upgrade` fixture gives a test."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.client import Object
from olm_components.model.catalog import Bundle, Package
from olm_components.model.plan import Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.v0.inspection.upgrade_checks import supports
from olm_components.planner.v0.resolution import Resolution
from olm_components.testing.cluster import OlmCluster
from olm_components.testing.olm import TIMEOUT, manifest_of
from olm_components.testing.upgrade import catalogs, steps
from olm_components.testing.upgrade.cases import Case
from olm_components.testing.upgrade.examples import Example, alm_examples
from olm_components.testing.upgrade.traces import Traces
from olm_components.workflow.planning.read_paths import check_paths

# The findings which say that a bundle and this Kubernetes do not go together.
_UNFIT = ("min-kube-version", "manifest-api-removed", "native-api-missing", "bundle-api-missing")
# The two CatalogSources: as when the version was released, and with the target in it.
_THEN, _NOW = "released", "next"


class Upgrade:
    """One released version on its way to the target, in a namespace of its own."""

    def __init__(self, cluster: OlmCluster, case: Case, traces: Traces) -> None:
        self.cluster, self._olm, self._traces = cluster, cluster.olm, traces
        self._releases, self._start = case.releases, case.start
        self.start, self.target = case.start.version, case.releases.target.version
        self.namespace = self._new_namespace()
        self._begun = case.releases.install(case.start)
        self._route = case.releases.router.route(
            case.start, case.channel, None if self._begun.error else self._begun
        )
        self._installed = self._upgraded = False

    @property
    def examples(self) -> list[Object]:
        """The examples, as the API server returned them when they were created."""
        return [example.created for example in self._traces.examples]

    def install(self, examples: Iterable[Object] | None = None, timeout: float = TIMEOUT) -> None:
        """Install the released version, and create its alm-examples or those that are given."""
        __tracebackhide__ = True
        releases, first = self._releases, _bundles(self._begun.steps)
        if self._begun.error:
            raise AssertionError(f"{self._start.name} cannot be installed: {self._begun.error}")
        self._skip_unless_fit(first)
        every = [*first, *_bundles(self._route.steps)]
        self._traces.expect(each for bundle in every for each in releases.contents(bundle).objects)
        alone = releases.alone(self._start)
        self._add_catalog(_THEN, alone, every)
        if not self._route.obstacle:
            self._add_catalog(_NOW, releases.package, every)
        watched = self._add_group(first)
        self._olm.wait_for_catalog(self.namespace, _THEN, timeout)
        manual = {"channel": alone.default_channel, "installPlanApproval": "Manual"}
        self._olm.subscribe(self.namespace, alone.name, _THEN, **manual)
        for step in self._begun.steps:
            steps.take(self._olm, self.namespace, step, timeout)
        for given in (
            alm_examples(releases.contents(self._start).csv) if examples is None else examples
        ):
            self._traces.examples.append(Example.create(self._olm, given, watched))
        self._installed = True

    def upgrade(self, timeout: float = TIMEOUT) -> None:
        """Approve each InstallPlan up to the target. `timeout` is for each of them."""
        __tracebackhide__ = True
        if not self._installed:
            raise AssertionError("call install() before upgrade()")
        if self._route.obstacle:
            raise AssertionError(f"{self.start} cannot reach {self.target}: {self._route.obstacle}")
        hops = iter(self._route.hops)
        channel = next(hops).channel
        self._olm.wait_for_catalog(self.namespace, _NOW, timeout)
        self._follow(channel)
        for step in self._route.steps:
            if any(choice.bundle.package == self._start.package for choice in step.choices):
                channel = hop.channel if (hop := next(hops, None)) else channel
            # OLM ignores a new channel once it has made its next plan, so it is told before that.
            steps.take(self._olm, self.namespace, step, timeout, partial(self._follow, channel))
        self._upgraded = True

    def assert_examples_survive(self) -> None:
        """Assert that each example is the same object still, and has every value that it had."""
        __tracebackhide__ = True
        if not self._upgraded:
            raise AssertionError("call upgrade() before assert_examples_survive()")
        if not self._traces.examples:
            warnings.warn(f"{self._start.name} has no examples, so none was checked", stacklevel=2)
        client = self.cluster.client
        if harm := [line for example in self._traces.examples for line in example.harm(client)]:
            raise AssertionError("\n  ".join([f"the upgrade to {self.target} did harm:", *harm]))

    def _skip_unless_fit(self, bundles: Sequence[Bundle]) -> None:
        __tracebackhide__ = True
        packages = self._releases.packages(self._releases.package)
        paths = [
            UpgradePath(
                operator=bundle.name,
                namespace=self.namespace,
                package=packages[bundle.package],
                channel="",
                target_namespaces=None,
                hops=(bundle,),
                contents=self._releases.contents,
            )
            for bundle in bundles
        ]
        for name, findings in check_paths(paths, self.cluster.client).items():
            for found in findings:
                if found.code in _UNFIT and found.severity is Severity.ERROR:
                    why = " ".join((found.message, *found.details))
                    pytest.skip(f"{name} cannot be installed on this cluster: {why}")

    def _add_catalog(self, name: str, own: Package, needed: Sequence[Bundle]) -> None:
        packages, contents = self._releases.packages(own), self._releases.contents
        image = catalogs.publish(self.cluster.registry, packages, needed, contents)
        self._create(kinds.CATALOG_SOURCE, name, {"sourceType": "grpc", "image": image})

    def _add_group(self, bundles: Sequence[Bundle]) -> str:
        """Watch as widely as the bundles allow, and return a namespace that is watched."""
        csvs = [self._releases.contents(bundle).csv for bundle in bundles]
        choices: tuple[list[str], ...] = ([], [self.namespace])
        fitting = (t for t in choices if all(supports(csv, self.namespace, t) for csv in csvs))
        if (targets := next(fitting, None)) is None:
            targets = [self._new_namespace()]
        self._create(kinds.OPERATOR_GROUP, self.namespace, {"targetNamespaces": targets})
        return targets[0] if targets else self.namespace

    def _follow(self, channel: str) -> None:
        patch = {"spec": {"source": _NOW, "channel": channel}}
        self.cluster.client.patch(kinds.SUBSCRIPTION, self._start.package, self.namespace, patch)

    def _create(self, kind: kinds.Kind, name: str, spec: Object) -> None:
        metadata = {"name": name, "namespace": self.namespace}
        self.cluster.client.create(kind, manifest_of(kind, metadata, spec))

    def _new_namespace(self) -> str:
        self._traces.namespaces.append(self._olm.create_namespace("upgrade"))
        return self._traces.namespaces[-1]


def _bundles(taken: Iterable[Resolution]) -> list[Bundle]:
    return [choice.bundle for step in taken for choice in step.choices]
