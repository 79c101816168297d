"""A Pulumi project's folder, and the one way to open its stacks.

Each method imports what it needs, so that a command which only reads a file starts quickly.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from olm_components.files.memo import NO_MEMO, Memo
from olm_components.model.errors import LineError, OlmError
from olm_components.model.wording import listed
from olm_components.stack.load import (
    StackFile,
    find_stack,
    labels_of,
    load_stack,
    project_name,
    stack_files,
)
from olm_components.stack.selection import Selection

if TYPE_CHECKING:
    from olm_components.model.plan import Plan
    from olm_components.workflow.connections import Access, Progress
    from olm_components.workflow.locking.locked_stack import LockedStack
    from olm_components.workflow.locking.mending import Relocked
    from olm_components.workflow.planning.stack_plan import Upgrade
    from olm_components.workflow.updates.promote import Side


@dataclass(frozen=True)
class Workspace:
    root: Path
    offline: bool = False
    progress: Progress = lambda message: None
    memo: Memo = NO_MEMO

    def sharing(self) -> Workspace:
        """Return it for work on many stacks: it reads each stack, catalog and bundle only once."""
        return self if self.memo.enabled else replace(self, memo=Memo())

    def stacks(self) -> list[str]:
        """Return the stacks' names, leaving out files that are only a base for others."""
        return self.memo.get("stacks", lambda: [file.stem for file in stack_files(self.root)])

    def select(self, selection: Selection) -> list[str]:
        """Return the chosen stacks' names. To choose none is an error: it is mostly a typo."""
        if selection.names:
            return [find_stack(name, self.root).stem for name in dict.fromkeys(selection.names)]
        if not (names := self.stacks()):
            raise OlmError("there is no stack in stacks/; run this in the Pulumi project's folder")
        if not (terms := selection.terms):
            return names
        labels = {name: self.labels(name) for name in names}
        if chosen := [name for name in names if all(term.met_by(labels[name]) for term in terms)]:
            return chosen
        used = sorted({f"{key}={value}" for each in labels.values() for key, value in each.items()})
        near = [label for label in used if label.partition("=")[0] in {t.key for t in terms}]
        hint = f"in use: {listed(near or used, 20)}" if used else "no stack has `labels`"
        raise LineError(f"no stack has the labels {','.join(map(str, terms))}; {hint}")

    def labels(self, stack: str) -> dict[str, str]:
        return self.memo.get(("labels", stack), lambda: labels_of(find_stack(stack, self.root)))

    def load(self, stack: str) -> StackFile:
        return self.memo.get(("stack", stack), lambda: load_stack(find_stack(stack, self.root)))

    def access(self, stack: StackFile) -> Access:
        from olm_components.workflow.connections import Access

        return Access.of(stack, self.offline, self.progress, self.memo)

    @contextmanager
    def open(self, stack: str, files_may_change: bool = False) -> Iterator[LockedStack]:
        """Check the stack against its lock. Its catalogs can be read until the context ends."""
        from olm_components.workflow.planning.shared_locks import open_shared

        loaded, project = self.load(stack), project_name(self.root)
        with self.access(loaded) as access:
            yield open_shared(loaded, access, project, files_may_change=files_may_change)

    @contextmanager
    def planned(
        self, stack: str, against: str, upgrade: Upgrade | None = None
    ) -> Iterator[tuple[LockedStack, Plan]]:
        """Open the stack, and plan it against cluster, empty or git:REF."""
        from olm_components.workflow.planning.baselines import baseline_named
        from olm_components.workflow.planning.stack_plan import plan_stack

        with self.open(stack) as locked, baseline_named(locked, against) as (baseline, _):
            yield locked, plan_stack(locked, baseline, upgrade).plan

    @contextmanager
    def as_applied(self, stack: str) -> Iterator[Side]:
        """Open the stack beside a cluster that runs it. A catalog folder may have grown since."""
        from olm_components.workflow.planning.baselines import applied_baseline

        with self.open(stack, files_may_change=True) as locked:
            yield locked, applied_baseline(locked, "its previous pins", locked.owner)

    def lock(self, stack: StackFile, update: bool = False) -> tuple[Relocked, bool]:
        """Bring the stack's lock up to date. Return it, and whether the file was written."""
        from olm_components.stack.lock import write_lock
        from olm_components.workflow.locking.mending import relock

        with self.access(stack) as access:
            relocked = relock(stack, access, update)
        for note in relocked.notes:
            self.progress(note)
        if written := relocked.lock != relocked.previous or bool(relocked.notes):
            write_lock(stack.lock_file, relocked.lock)
        return relocked, written
