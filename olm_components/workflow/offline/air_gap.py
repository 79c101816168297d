"""Reads all that a stack may need offline, so that the cache holds it."""

from collections.abc import Iterator

from olm_components.model.errors import OlmError
from olm_components.model.versions import is_lower
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import locations


def read_everything(locked: LockedStack) -> Iterator[str]:
    """Read every bundle up to each pin, as a cluster may run any. Yield a line for each failure."""
    for _, location in locations(locked.stack):
        locked.manifests(location)
    automatic = {op.name for home in locked.namespaces for op in home.operators if op.automatic}
    for operator in (op for namespace in locked.namespaces for op in namespace.everyone):
        opened = locked.opened[operator.catalog]
        package = opened.catalog.packages[operator.package]
        # The catalog may have dropped the channel.
        channel = package.channels.get(operator.channel)
        for entry in channel.entries if channel else ():
            bundle = package.bundles[entry.name]
            beyond = operator.name not in automatic and is_lower(operator.version, bundle.version)
            if bundle.image and not beyond:
                try:
                    opened.contents(bundle)
                except OlmError as error:
                    if bundle.name == operator.csv:
                        raise
                    yield f"{bundle.name} is left out: {error}"
