"""A locked stack's catalogs, as they are now."""

from collections.abc import Collection

from olm_components.model.catalog import Bundle, BundleContents
from olm_components.workflow.locking.catalogs import Opened, open_declared
from olm_components.workflow.locking.locked_stack import LockedStack


def refreshed(locked: LockedStack, catalogs: Collection[str]) -> Opened:
    """Return all catalogs, the named ones as they are now. Offline, the lock's are the newest."""
    names = () if locked.access.offline else catalogs
    now = {name: open_declared(locked.stack, name, None, locked.access) for name in sorted(names)}
    return {**locked.opened, **now}


def contents_of(locked: LockedStack, catalog: str, bundle: Bundle) -> BundleContents:
    """Return a bundle's manifests. A lock holds none, so the cluster is asked for inline ones."""
    inline = locked.lock.catalogs[catalog].packages and not bundle.image
    return refreshed(locked, [catalog] if inline else [])[catalog].contents(bundle)
