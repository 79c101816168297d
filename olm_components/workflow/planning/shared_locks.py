"""Checks a lock once for all the stacks that have it, and differ only in their settings."""

import hashlib
from collections.abc import Hashable
from functools import partial

import msgspec
from msgspec.structs import replace

from olm_components.files.memo import Memo
from olm_components.stack.load import StackFile
from olm_components.stack.schema import ClusterEntry, Declaration
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack

NO_CLUSTER = ClusterEntry("")
# The cached properties of a LockedStack that are costly, and follow from its pins and catalogs.
_OF_THE_PINS = ("contents", "served", "olm")
# Those properties are large, so a fleet in which every lock differs must not keep them all.
_KEPT = 32


def with_lock(stack: StackFile, declaration: Declaration, *more: object) -> Hashable:
    """Return a key for the stack's folder and lock, together with what is given."""
    digest = hashlib.sha256(msgspec.json.encode((declaration, more)))
    try:
        with stack.lock_file.open("rb") as lock:
            return stack.file.parent, hashlib.file_digest(lock, lambda: digest).digest()
    except OSError:
        # It is like no other, and opening it says what is wrong.
        return stack.file


def open_shared(stack: StackFile, access: Access, project: str, **leeway: bool) -> LockedStack:
    """Do what `LockedStack.open` does, taking what it can from a stack with the same pins.

    The key leaves out only fields that are known to have no part in a lock, so that a new field
    is safe.
    """
    opening = partial(LockedStack.open, stack, access, project, **leeway)
    if not access.memo.enabled:
        return opening()
    declaration = stack.declaration
    operators = {n: replace(e, config=None, labels={}) for n, e in declaration.operators.items()}
    pinned = replace(declaration, cluster=NO_CLUSTER, labels={}, owner="", operators=operators)
    recent = access.memo.get("open locks", partial(Memo, most=_KEPT))
    first = recent.get(with_lock(stack, pinned, leeway), opening)
    if first.access is access and first.stack is stack:
        return first
    locked = LockedStack(stack, first.lock, first.opened, access, project)
    vars(locked).update((key, vars(first)[key]) for key in _OF_THE_PINS if key in vars(first))
    return locked
