"""What a test can ask of the simulated node: faults, and local programs in place of images."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

Effect = Literal["never-pull", "crash", "fail-unpack", "run"]


@dataclass(frozen=True)
class Rule:
    effect: Effect
    target: str
    command: tuple[str, ...] = ()
    folder: Path | None = None


@dataclass(frozen=True)
class Liftable:
    """A rule that is in force until `lift()`, or the end of its `with` block."""

    lift: Callable[[], object]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lift()


@dataclass(frozen=True)
class Faults:
    """Injects faults. A target is a CSV's name, or an image, whose tag and digest are ignored."""

    impose: Callable[[Rule], Liftable]

    def never_pull(self, target: str) -> Liftable:
        """Keep new pods of this image, or of this CSV's Deployments, in ErrImagePull."""
        return self.impose(Rule("never-pull", target))

    def crash(self, target: str) -> Liftable:
        """Put pods of this image or CSV, running ones too, into CrashLoopBackOff."""
        return self.impose(Rule("crash", target))

    def fail_unpack(self, target: str) -> Liftable:
        """Fail OLM's unpack Job for this bundle image, or for this published CSV."""
        return self.impose(Rule("fail-unpack", target))
