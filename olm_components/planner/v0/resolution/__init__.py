"""Which bundles OLM puts in a namespace's next InstallPlan. See docs/resolution.md."""

from olm_components.planner.v0.resolution.channels import bridges, chain
from olm_components.planner.v0.resolution.resolver import Resolver, advance, held_back, walk
from olm_components.planner.v0.resolution.values import (
    Choice,
    Installed,
    Request,
    Resolution,
    Source,
    SourceKey,
    UnresolvableError,
)

__all__ = [
    "Choice",
    "Installed",
    "Request",
    "Resolution",
    "Resolver",
    "Source",
    "SourceKey",
    "UnresolvableError",
    "advance",
    "bridges",
    "chain",
    "held_back",
    "walk",
]
