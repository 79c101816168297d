"""Lists the images that the plans of many stacks need."""

from collections.abc import Sequence

from olm_components.workflow.fleet.each import Outcomes, with_catalogs
from olm_components.workflow.fleet.plans import plan_stacks
from olm_components.workflow.offline.images import NeededImage, images
from olm_components.workflow.workspace import Workspace


def images_of_stacks(
    workspace: Workspace, names: Sequence[str], against: str
) -> Outcomes[list[NeededImage]]:
    workspace = workspace.sharing()
    plans = plan_stacks(workspace, names, against, inputs=False)

    def needed(name: str) -> list[NeededImage]:
        with workspace.open(name) as locked:
            return images(locked, plans.results[name])

    listed = with_catalogs(workspace, list(plans.results), needed)
    return Outcomes(listed.results, plans.errors | listed.errors)
