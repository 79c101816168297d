"""The checks that run on every upgrade path under OLM v1, in the order of their findings."""

from olm_components.planner.v1.checks.crd_updates import CRD_UPDATES
from olm_components.planner.v1.checks.installable import INSTALLABLE, UNREAD
from olm_components.planner.v1.checks.moving import MOVING

CHECKS = (INSTALLABLE, UNREAD, CRD_UPDATES, MOVING)
CODES = {name: code for check in CHECKS for name, code in check.codes.items()}
