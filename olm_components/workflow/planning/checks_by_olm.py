"""Which checks run on a path, by the OLM that takes it."""

from olm_components.planner.checks.unread import UNREAD_BUNDLES, UNREAD_FACTS
from olm_components.planner.v0.checks import all_checks as v0
from olm_components.planner.v0.checks.cluster_upgrade import CLUSTER_UPGRADE
from olm_components.planner.v0.checks.immutable import IMMUTABLE_FIELDS
from olm_components.planner.v0.checks.refusals import REFUSALS
from olm_components.planner.v1.checks.crd_updates import PREFLIGHT
from olm_components.planner.v1.checks.installable import INSTALLABLE
from olm_components.planner.v1.checks.moving import CONVERSION
from olm_components.planner.v1.checks.surroundings import SURROUNDINGS

CHECKS = {
    "v0": (*v0.CHECKS, CONVERSION),
    # Those of v0's among these are about what Kubernetes does, whoever writes to it.
    "v1": (
        UNREAD_BUNDLES,
        INSTALLABLE,
        CONVERSION,
        SURROUNDINGS,
        IMMUTABLE_FIELDS,
        REFUSALS,
        PREFLIGHT,
        *v0.CHANGES,
        CLUSTER_UPGRADE,
        UNREAD_FACTS,
    ),
}
