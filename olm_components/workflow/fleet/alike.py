"""Lets stacks that differ only in their name, labels and cluster share one result."""

import re
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from olm_components.report.stacks import whole_word
from olm_components.stack.load import StackFile
from olm_components.stack.secrets import secret_revisions
from olm_components.workflow.planning.shared_locks import NO_CLUSTER, with_lock
from olm_components.workflow.workspace import Workspace


def reads_its_cluster(stack: StackFile) -> bool:
    """Tell whether only the stack's own cluster can say what one of its catalogs holds now."""
    return any(each.existing or each.address for each in stack.declaration.catalogs.values())


def likeness(stack: StackFile, refreshing: bool = False) -> Hashable:
    """Return a key that covers all of a stack's own files: its layers, lock and secrets.

    Everything else that a result depends on, such as the policy, the date, and what a path or a URL
    holds, is the same for all stacks of one folder in one run. `refreshing` is for a job that asks
    what the catalogs hold now.
    """
    cluster = stack.declaration.cluster if refreshing and reads_its_cluster(stack) else NO_CLUSTER
    declaration = replace(stack.declaration, cluster=cluster, labels={})
    return with_lock(stack, declaration, secret_revisions(stack.file))


def once[T](
    workspace: Workspace,
    key: Hashable,
    stack: StackFile,
    work: Callable[[], T],
    words: Callable[[T], object],
) -> T:
    """Do the work for the first stack with this key, and give its result to the others.

    A result whose `words` name the stack or one of its files holds for that stack alone. So does an
    error.
    """

    def impersonal(result: T) -> bool:
        said = str(words(result))
        named = stack.name in said and re.search(whole_word(stack.name), said)
        return not named and not any(file.name in said for file in stack.files)

    return workspace.memo.get(key, work, keep=impersonal)
