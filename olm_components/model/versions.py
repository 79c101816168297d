"""Versions and ranges, read exactly as OLM reads them (the blang/semver grammar)."""

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache, total_ordering

_NUMBER = "0|[1-9][0-9]{0,19}"
_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_WORDS}))?(?:\+{_WORDS})?")

# Numbers sort before words, and a release after all of its prereleases.
_Key = tuple[int, int, int, bool, tuple[tuple[bool, int, str], ...]]


@total_ordering
class Version:
    """A semantic version. Build metadata is kept in `str()` and ignored in comparisons."""

    __slots__ = ("_key", "_text", "major", "minor", "patch", "prerelease")

    def __init__(self, text: str) -> None:
        match = _VERSION.fullmatch(text)
        words = match[4].split(".") if match and match[4] else []
        if not match or any(w.isdigit() and not re.fullmatch(_NUMBER, w) for w in words):
            raise ValueError(f"{text!r} is not a version such as 1.2.3")
        self.major, self.minor, self.patch = int(match[1]), int(match[2]), int(match[3])
        self.prerelease: str = match[4] or ""
        order = tuple((False, int(w), "") if w.isdigit() else (True, 0, w) for w in words)
        self._key: _Key = (self.major, self.minor, self.patch, not words, order)
        self._text = text

    @staticmethod
    @cache
    def parse(text: str) -> Version:
        return Version(text)

    @staticmethod
    @cache
    def tolerant(text: str) -> Version:
        """Parse, also accepting surrounding space, a `v`, leading zeros, and `1` or `1.2`."""
        parts = text.strip().removeprefix("v").split(".", 2)
        parts = [re.sub("^0+(?=[0-9])|^(?=[^0-9].)", _one_digit, part) for part in parts]
        try:
            return Version(".".join(parts + ["0"] * (3 - len(parts))))
        except ValueError:
            raise ValueError(f"{text!r} is not a version such as 1.2.3") from None

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Version({self._text!r})"

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and self._key == other._key

    def __lt__(self, other: Version) -> bool:
        return self._key < other._key


def is_lower(version: str, other: str) -> bool:
    return Version.tolerant(version) < Version.tolerant(other)


def _one_digit(match: re.Match[str]) -> str:
    """Drop leading zeros, and put one before a part that starts with no digit."""
    return "" if match[0] else "0"


_COMPARISONS: dict[str, Callable[[_Key, _Key], bool]] = {
    "": operator.eq,
    "=": operator.eq,
    "==": operator.eq,
    "!": operator.ne,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Range:
    """A skipRange or versionRange: comparisons joined by spaces (and) and ` || ` (or)."""

    __slots__ = ("_alternatives", "_text")

    def __init__(self, text: str) -> None:
        groups: list[list[str]] = [[]]
        for token in _tokens(text):
            if token == "||":
                groups.append([])
            else:
                groups[-1].append(token)
        try:
            if not all(groups):
                raise ValueError("a comparison is missing")
            self._alternatives = [
                [
                    (_COMPARISONS[sign], Version.parse(bound)._key)
                    for token in group
                    for sign, bound in _comparisons(token)
                ]
                for group in groups
            ]
        except ValueError as error:
            raise ValueError(f"{text!r} is not a range such as '>=1.2.0 <2.0.0': {error}") from None
        self._text = text

    @staticmethod
    @cache
    def parse(text: str) -> Range:
        return Range(text)

    def __contains__(self, version: Version) -> bool:
        key = version._key
        for group in self._alternatives:
            for compare, bound in group:
                if not compare(key, bound):
                    break
            else:
                return True
        return False

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Range({self._text!r})"


def _tokens(text: str) -> list[str]:
    """Split at spaces, except after `<`, `>` or `=`, and drop any lone character."""
    tokens = re.findall("(?:[<>=] *|[^ ])+", text)
    return [token.replace(" ", "") for token in tokens if len(token) > 1]


def _comparisons(token: str) -> Iterator[tuple[str, str]]:
    match = re.fullmatch("([^0-9]*)([0-9].*)", token, re.DOTALL)
    if not match:
        raise ValueError(f"{token!r} holds no version")
    sign, bound = match[1].strip(), match[2]
    if "x" in token:  # Any x at all, even the one in "-next".
        yield from _wildcard(sign, bound)
    elif sign in _COMPARISONS:
        yield sign, bound
    else:
        raise ValueError(f"{sign!r} is not one of <, <=, >, >=, =, !=")


def _wildcard(sign: str, bound: str) -> list[tuple[str, str]]:
    lowest = bound.replace(".x.x", ".x", 1).replace(".x", ".0", 1)
    if lowest.count(".") == 1:
        lowest += ".0"
    if sign in (">=", "<"):
        return [(sign, lowest)]
    if sign not in _COMPARISONS:
        return [("=", lowest)]
    # The part to raise follows from the length alone, so 1.x.x ends where 1.0.x does.
    parts, raised = lowest.split("."), bound.count(".") - 1
    if not bound.endswith(".x") or raised > 1 or not parts[raised].isdecimal():
        raise ValueError(f"the x in {bound!r} is read as a wildcard")
    parts[raised] = str(int(parts[raised]) + 1)
    beyond = ".".join(parts)
    if sign in (">", "<="):
        return [(">=" if sign == ">" else "<", beyond)]
    if sign.startswith("!"):  # Both at once, so nothing matches.
        return [("<", lowest), (">=", beyond)]
    return [(">=", lowest), ("<", beyond)]
