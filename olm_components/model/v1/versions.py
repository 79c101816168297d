"""Versions as OLM v1 orders them, and a ClusterExtension's range (the Masterminds grammar).

A catalog's `skipRange` is not such a range: v1 reads that as v0 does.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from olm_components.model.versions import Version

SIGNS = r"(?:!=|>=|=>|<=|=<|~>|[=><~^])?"
SUFFIXES = r"(?:-{0})?(?:\+{0})?".format(r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*")

_BOUND = rf"v?[0-9xX*]+(?:\.[0-9xX*]+){{0,2}}{SUFFIXES}"
_TERM = rf"{SIGNS} ?{_BOUND}"
_LONGEST, _MOST_ALTERNATIVES, _LONGEST_RELEASE = 512, 32, 20
# Sorts below every release, since that is written as the prerelease of a higher version.
_NO_RELEASE = Version("0.0.0")


def precedence(text: str) -> tuple[Version, Version]:
    """Return a bundle's place in v1's order, in which build metadata counts as a release.

    So 1.0.0 is below 1.0.0+2, and that below 1.0.0+10. Raises ValueError.
    """
    version, build = Version.parse(text), text.partition("+")[2]
    if build and len(build) <= _LONGEST_RELEASE:
        with suppress(ValueError):
            return version, Version.parse(f"1.0.0-{build}")
    return version, _NO_RELEASE


@dataclass(frozen=True)
class _Comparison:
    sign: str
    # With zeros for the numbers that are wildcards or left out.
    bound: Version
    # How many of its three numbers are given.
    given: int

    @classmethod
    def read(cls, term: str) -> _Comparison:
        sign, written, prerelease = re.findall(rf"^({SIGNS}) ?v?([^-+]+)(-[^+]+)?", term)[0]
        numbers = []
        for part in written.split("."):
            if part in ("x", "X", "*"):
                break
            if not part.isdecimal():
                raise ValueError(f"{part!r} is neither a number nor a wildcard")
            numbers.append(str(int(part)))
        text = ".".join([*numbers, "0", "0", "0"][:3]) + prerelease
        return cls(sign, Version.parse(text), len(numbers))

    def holds(self, version: Version) -> bool:
        bound, given = self.bound, self.given
        own, other = _numbers(version), _numbers(bound)
        partial = given in (1, 2)
        match self.sign:
            case "<":
                return version < bound
            case ">=" | "=>":
                return version >= bound
            case ">":
                return own[:given] > other[:given] if partial else version > bound
            case "<=" | "=<":
                # A bare wildcard counts as 0.0 here.
                return version <= bound if given == 3 else own[: given or 2] <= other[: given or 2]
            case "!=" if partial:
                other_prerelease = given == 2 and version.prerelease != bound.prerelease
                return own[:given] != other[:given] or other_prerelease
            case "!=":
                return version != bound
            case "" | "=" if given == 3:
                return version == bound
            case "^":
                fixed = 1 if bound.major or given == 1 else 2 if bound.minor or given == 2 else 3
            case _:
                fixed = min(given, 2) if partial or any(other) else 0
        return version >= bound and own[:fixed] == other[:fixed]


def _numbers(version: Version) -> tuple[int, int, int]:
    return version.major, version.minor, version.patch


class VersionRange:
    """Comparisons joined by spaces or commas (and) and `||` (or). `1.2` means `1.2.x`."""

    def __init__(self, text: str) -> None:
        spaced = " ".join(text.split())
        spaced = re.sub(rf" ?({_BOUND}) - ({_BOUND}) ?", r">= \1, <= \2 ", spaced)
        groups = [group.strip() for group in spaced.split("||")]
        try:
            if len(text) > _LONGEST or len(groups) > _MOST_ALTERNATIVES:
                raise ValueError("it is too long")
            for group in groups:
                if not re.fullmatch(rf"{_TERM}(?:(?: ?, ?| ){_TERM})*", group):
                    raise ValueError(f"{group!r} is not a list of comparisons")
            self._alternatives = [
                [_Comparison.read(term.strip()) for term in re.findall(_TERM, group)]
                for group in groups
            ]
        except ValueError as error:
            raise ValueError(f"{text!r} is not a range such as '>=1.2, <2': {error}") from None

    def __contains__(self, version: Version) -> bool:
        """A prerelease matches only an alternative that itself names one."""
        return any(
            all(each.holds(version) for each in group)
            for group in self._alternatives
            if not version.prerelease or any(each.bound.prerelease for each in group)
        )
