"""The checks of what OLM v1 would do by itself, for `upgrade-check` and `catalog path`.

A plan's checks, which count on our rollout, are listed in workflow/planning/checks_by_olm.py.
"""

from olm_components.planner.v1.checks.crd_updates import CRD_UPDATES
from olm_components.planner.v1.checks.installable import INSTALLABLE, UNREAD
from olm_components.planner.v1.checks.moving import MOVING

CHECKS = (INSTALLABLE, UNREAD, CRD_UPDATES, MOVING)
