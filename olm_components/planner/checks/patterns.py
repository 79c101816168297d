"""Whether one pattern of a schema allows every string that another does.

Both become automata, which are searched for a string that only the old one matches. Only the plain
part of RE2's syntax is read. Anything else, or too long a search, counts as a stricter pattern.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

# A pattern of ASCII alone cannot tell one other character from the next, so one stands for all.
_ALPHABET = (*map(chr, range(128)), "é")
_ESCAPE = r"\\[dDsSwWnrt]|\\[^0-9A-Za-z]"
_TOKEN = re.compile(
    r"(?P<open>\((?:\?:)?)"
    r"|(?P<repeat>[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})\??"
    rf"|(?P<character>\[\^?+(?:{_ESCAPE}|\[(?!:)|[^\\\[\]])+\]|{_ESCAPE}|[^\\\[{{|)^$])"
    r"|(?P<other>[|)^$])"
)
_SHORTHANDS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}
_MOST_STATES = 2_000
_MOST_STEPS = 200_000
_MATCHED = 0

# The characters that a step takes. One that takes none is "", or the anchor "^" or "$".
type _Step = frozenset[str] | str
# Alternatives, each a sequence of parts with the least and the most times that they occur.
type _Group = list[list[tuple[_Step | _Group, int, int | None]]]


@lru_cache(maxsize=1024)
def allows_all_of(new: str, old: str) -> bool:
    """Tell whether `new` is known to match every string that `old` matches."""
    try:
        return _includes(_Automaton(new), _Automaton(old))
    except ValueError, RecursionError:
        return False


def _parse(pattern: str) -> _Group:
    """Raises ValueError for flags, named classes, word boundaries and all that RE2 refuses."""
    import re2

    if len(pattern) > _MOST_STATES:
        raise ValueError("too long a pattern")
    options = re2.Options()
    options.log_errors = False
    tokens = list(_TOKEN.finditer(pattern))
    if not pattern.isascii() or "".join(token[0] for token in tokens) != pattern:
        raise ValueError("not a plain pattern")
    try:
        re2.compile(pattern, options)
    except re2.error:
        raise ValueError("not a pattern") from None
    groups: list[_Group] = [[[]]]
    for token in tokens:
        sequence = groups[-1][-1]
        if token["open"]:
            groups.append([[]])
            sequence.append((groups[-1], 1, 1))
        elif repeat := token["repeat"]:
            if not sequence:
                raise ValueError("a group with flags or a name")
            least, comma, most = _SHORTHANDS.get(repeat, repeat)[1:-1].partition(",")
            limit = int(most or least) if most or not comma else None
            sequence[-1] = (sequence[-1][0], int(least), limit)
        elif token["character"]:
            taken = filter(re2.compile(token[0], options).fullmatch, _ALPHABET)
            sequence.append((frozenset(taken), 1, 1))
        elif token[0] == "|":
            groups[-1].append([])
        elif token[0] == ")":
            groups.pop()
        else:
            sequence.append((token[0], 1, 1))
    return groups[0]


class _Automaton:
    """A pattern as states and steps. As in a schema, it may match anywhere in a string."""

    def __init__(self, pattern: str) -> None:
        anything = frozenset(_ALPHABET)
        self.steps: list[list[tuple[_Step, int]]] = [[(anything, _MATCHED)]]
        self.start = self._state(("", self._before(_parse(pattern), _MATCHED)))
        self.steps[self.start].append((anything, self.start))

    def _state(self, *steps: tuple[_Step, int]) -> int:
        if len(self.steps) > _MOST_STATES:
            raise ValueError("too large a pattern")
        self.steps.append(list(steps))
        return len(self.steps) - 1

    def _before(self, part: _Step | _Group, end: int) -> int:
        """Add the states that match `part` and lead to `end`, and return the first."""
        if not isinstance(part, list):
            return self._state((part, end))
        starts = []
        for sequence in part:
            here = end
            for inner, least, most in reversed(sequence):
                after = here
                if most is None:
                    here = self._state(("", after))
                    self.steps[here].append(("", self._before(inner, here)))
                for _ in range(least, most or 0):
                    here = self._state(("", after), ("", self._before(inner, here)))
                for _ in range(least):
                    here = self._before(inner, here)
            starts.append(here)
        return self._state(*(("", start) for start in starts))

    def reach(self, states: Iterable[int], anchors: str) -> frozenset[int]:
        """Return the states that these lead to with no character, where those anchors hold."""
        found = set(states)
        todo = list(found)
        while todo:
            for step, state in self.steps[todo.pop()]:
                if isinstance(step, str) and step in anchors and state not in found:
                    found.add(state)
                    todo.append(state)
        return frozenset(found)

    def after(self, states: Iterable[int], character: str) -> frozenset[int]:
        steps = (each for state in states for each in self.steps[state])
        return self.reach(
            (to for step, to in steps if isinstance(step, frozenset) and character in step), ""
        )


def _includes(new: _Automaton, old: _Automaton) -> bool:
    classes = {
        step
        for each in (new, old)
        for steps in each.steps
        for step, _ in steps
        if isinstance(step, frozenset)
    }
    # Characters that every step treats alike need to be tried only once.
    characters = {tuple(c in each for each in classes): c for c in _ALPHABET}.values()
    todo = [(old.reach([old.start], "^"), new.reach([new.start], "^"), "^$")]
    seen, work = set(todo), 0
    while todo:
        was, now, anchors = todo.pop()
        if _MATCHED in old.reach(was, anchors) and _MATCHED not in new.reach(now, anchors):
            return False
        if (work := work + len(characters) * (len(was) + len(now))) > _MOST_STEPS:
            return False
        following = {(old.after(was, c), new.after(now, c), "$") for c in characters} - seen
        seen |= following
        todo += following
    return True
