"""Compares a stack's pins with what its catalogs offer now."""

from collections.abc import Iterator

from olm_components.model.versions import is_lower
from olm_components.planner.v0.bump_candidates import channel_heads
from olm_components.report.outdated import Outdated
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.updates.fixes import fixes
from olm_components.workflow.updates.search import Search


def outdated(locked: LockedStack, baseline: Baseline) -> Iterator[Outdated]:
    pins = locked.lock.operators
    opened = locked.refreshed({each.catalog for each in pins.values()})

    reach = Search(
        locked,
        baseline,
        opened,
        allowed=lambda name, bundle: is_lower(pins[name].version, bundle.version),
        check_bundles=False,
    ).run()
    for name, pin in pins.items():
        package = opened[pin.catalog].catalog.packages.get(pin.package)
        ends = (
            {channel: head.version for channel, head in channel_heads(package)} if package else {}
        )
        head, reachable = ends.pop(pin.channel, None), reach.moves.get(name, pin).version
        parts = {
            f"Package {pin.package}": package,
            f"Channel {pin.channel}": package and package.channels.get(pin.channel),
            f"Version {pin.version}": package and package.bundles.get(pin.csv),
        }
        gone = [f"{what} has left the catalog." for what, part in parts.items() if not part]
        deprecated = [
            f"{what} is deprecated: {part.deprecation}"
            for what, part in parts.items()
            if part and part.deprecation is not None
        ]
        yield Outdated(
            name=name,
            package=pin.package,
            namespace=pin.namespace,
            channel=pin.channel,
            version=pin.version,
            reachable=reachable,
            head=head,
            held=reach.held.get(name, "") if head != reachable else "",
            newer_channels={c: v for c, v in ends.items() if is_lower(head or pin.version, v)},
            fixes=fixes(locked, opened, name),
            deprecations=(*deprecated, *gone[:1]),
        )
