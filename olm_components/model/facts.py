"""What the checks know about a cluster, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from olm_components.model.dry_run import Answers
from olm_components.model.manifest import Api, CsvKey, Manifest
from olm_components.model.versions import Version


@dataclass(frozen=True)
class LiveCrd:
    manifest: Manifest
    # By served version. A version that could not be listed is absent.
    resources: Mapping[str, Sequence[Manifest]]


@dataclass(frozen=True)
class ProvidedApis:
    """The APIs that an OperatorGroup provides. Without targets it has all namespaces."""

    namespace: str
    targets: tuple[str, ...]
    apis: frozenset[Api]
    # The stack's operator that provides them, if it is one.
    operator: str = ""


@dataclass(frozen=True)
class ClusterFacts:
    kube_version: str = ""
    openshift_version: str = ""
    # Empty where it is not known.
    olm_version: str = ""
    crds: Mapping[str, LiveCrd] = field(default_factory=dict)
    # Among those that the bundles need.
    missing_apis: frozenset[Api] = frozenset()
    claims: tuple[ProvidedApis, ...] = ()
    # OperatorConditions, by namespace and CSV name.
    conditions: Mapping[tuple[str, str], Manifest] = field(default_factory=dict)
    # The CSVs of operators that the plan does not hold, and that stay.
    other_csvs: Mapping[CsvKey, Manifest] = field(default_factory=dict)
    # By operator.
    answers: Mapping[str, Answers] = field(default_factory=dict)
    # What the cluster would not give, and why, by the name of the CRD or API.
    unread: Mapping[str, str] = field(default_factory=dict)

    def olm_is_before(self, release: str) -> bool:
        """Tell whether OLM is known to be older. OpenShift's does not carry its release number."""
        known = self.olm_version and not self.openshift_version
        return bool(known) and Version.tolerant(self.olm_version) < Version(release)
