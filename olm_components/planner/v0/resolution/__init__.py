"""Which bundles OLM puts in a namespace's next InstallPlan. See docs/resolution.md."""

from olm_components.planner.v0.resolution.channels import bridges, chain
from olm_components.planner.v0.resolution.resolver import Resolver, advance, held_back, walk
from olm_components.planner.v0.resolution.values import (
    Choice,
    Installed,
    Request,
    Resolution,
    SourceKey,
    UnresolvableError,
    VisibleCatalog,
)

__all__ = [
    "Choice",
    "Installed",
    "Request",
    "Resolution",
    "Resolver",
    "SourceKey",
    "UnresolvableError",
    "VisibleCatalog",
    "advance",
    "bridges",
    "chain",
    "held_back",
    "walk",
]
