"""The checks that run on every upgrade path under OLM v0, in the order of their findings."""

from olm_components.model.codes import PLAN_CODES, V1_CODES
from olm_components.planner.checks.compliance import COMPLIANCE
from olm_components.planner.checks.images import IMAGES
from olm_components.planner.checks.publisher import PUBLISHER
from olm_components.planner.checks.rbac import PERMISSIONS
from olm_components.planner.checks.summary import summary_of
from olm_components.planner.checks.unread import UNREAD_BUNDLES, UNREAD_FACTS
from olm_components.planner.checks.workloads import WORKLOADS
from olm_components.planner.v0.checks.cluster_upgrade import CLUSTER_UPGRADE
from olm_components.planner.v0.checks.crd_updates import CRD_UPDATES
from olm_components.planner.v0.checks.immutable import IMMUTABLE_FIELDS
from olm_components.planner.v0.checks.installable import INSTALLABLE
from olm_components.planner.v0.checks.neighbours import NEIGHBOURS
from olm_components.planner.v0.checks.platforms import PLATFORM
from olm_components.planner.v0.checks.refusals import REFUSALS
from olm_components.planner.v0.checks.requirements import INSTALL_MODES, REQUIREMENTS, STATIC_APIS
from olm_components.planner.v0.checks.scoped_account import SCOPED_ACCOUNT
from olm_components.planner.v0.checks.settings import SETTINGS
from olm_components.planner.v0.checks.undo import UNDO

# What the hops change, whichever OLM takes them.
CHANGES = (
    CRD_UPDATES,
    PERMISSIONS,
    WORKLOADS,
    IMAGES,
    PUBLISHER,
    COMPLIANCE,
    summary_of(CRD_UPDATES, PERMISSIONS, WORKLOADS, IMAGES),
    UNDO,
)
CHECKS = (
    UNREAD_BUNDLES,
    INSTALL_MODES,
    STATIC_APIS,
    PLATFORM,
    INSTALLABLE,
    IMMUTABLE_FIELDS,
    NEIGHBOURS,
    REFUSALS,
    SCOPED_ACCOUNT,
    *CHANGES,
    REQUIREMENTS,
    SETTINGS,
    CLUSTER_UPGRADE,
    UNREAD_FACTS,
)
# Every code that a plan can hold.
CODES = (
    PLAN_CODES | V1_CODES | {name: code for check in CHECKS for name, code in check.codes.items()}
)
