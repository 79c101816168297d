"""OLM's search for a set of bundles, over numbered variables. A set of them is an int's bits.

OLM takes needs from a queue and guesses the best option of each; the guess's own needs join the
back of the queue. It checks a guess only by unit propagation, so a bad one can go unnoticed for
a while. Taking it back also takes back every later guess, and those needs resume at their next
option instead of starting again. That changes answers, so it is copied here.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations

from msgspec import Struct

from olm_components.model.errors import OlmError

MAX_STEPS = 200_000
_EVERY_ORDER_UP_TO = 4


class Need(Struct, frozen=True):
    """One of these variables must be taken."""

    options: tuple[int, ...]  # Best first.
    mask: int

    @staticmethod
    def of(variables: Iterable[int]) -> Need:
        options = tuple(variables)
        return Need(options, mask_of(options))


# The variables that must be taken, and those that cannot be.
State = tuple[int, int]


def mask_of(variables: Iterable[int]) -> int:
    mask = 0
    for variable in variables:
        mask |= 1 << variable
    return mask


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Solver:
    def __init__(
        self,
        anchors: Sequence[int],
        needs: Sequence[Sequence[Need]],
        rivals: Callable[[int], int],
        forbidden: int,
    ) -> None:
        """Anchors must be taken; a variable that is taken brings its needs and bars its rivals."""
        self._anchors, self._needs, self._rivals = anchors, needs, rivals
        self._steps = 0
        self._dead_ends: Counter[int] = Counter()
        # Versions of a package mostly need the same things, so there are few distinct needs.
        self._owners: dict[int, int] = {}
        self._example: dict[int, Need] = {}
        for variable, own in enumerate(needs):
            for need in own:
                self._owners[need.mask] = self._owners.get(need.mask, 0) | 1 << variable
                self._example[need.mask] = need
        self._start = self._settle((0, forbidden), mask_of(anchors))

    def solvable(self) -> bool:
        return self._complete(self._start) is not None

    def answers(self) -> Iterator[int]:
        """Yield the sets that OLM may arrive at, with repeats.

        It visits anchors in a random order.
        """
        if self._start is None:
            return
        first = self._search(self._anchors)
        answer = next(first, None)
        if answer is None:
            return
        yield answer
        yield from first
        if len(self._anchors) > 1 and not self._uncontested(answer, self._start):
            for order in self._orders():
                yield from self._search(order)

    def _uncontested(self, answer: int, start: State) -> bool:
        """Every need got its best possible option and no other, which no order can change."""

        def best(need: Need) -> int:
            bits = (1 << option for option in need.options)
            return next(bit for bit in bits if bit & answer or self._settle(start, bit))

        return all(best(n) == n.mask & answer for v in members(answer) for n in self._needs[v])

    def _orders(self) -> Iterator[Sequence[int]]:
        """Yield every order of a few anchors. Of many: each one first, and each pair both ways."""
        anchors = list(self._anchors)
        if len(anchors) <= _EVERY_ORDER_UP_TO:
            yield from permutations(anchors)
        else:
            for ring in anchors, anchors[::-1]:
                yield from (ring[i:] + ring[:i] for i in range(len(ring)))

    def _search(self, anchors: Sequence[int]) -> Iterator[int]:
        self._steps = 0
        queue = deque((need, 0) for anchor in anchors for need in self._needs[anchor])
        # Each need taken from the queue, the option it is at, and whether that was guessed.
        visited: list[tuple[Need, int, bool]] = []
        # One state for the start and one for each guess; None once it is known to be hopeless.
        states = [self._start]
        taken = mask_of(anchors)
        while True:
            if (state := states[-1]) is None:
                if len(states) == 1:
                    return
                need, at, guessed = visited.pop()
                if guessed:
                    taken ^= 1 << need.options[at]
                    for _ in self._needs[need.options[at]]:
                        queue.pop()
                    states.pop()
                    self._learn(states, need.options[at])
                queue.appendleft((need, at + guessed))
            elif queue:
                need, at = queue.popleft()
                met = need.mask & taken
                while not met and at < len(need.options) and state[1] >> need.options[at] & 1:
                    at += 1
                guessed = not met and at < len(need.options)
                visited.append((need, at, guessed))
                if guessed:
                    taken |= 1 << need.options[at]
                    queue.extend((own, 0) for own in self._needs[need.options[at]])
                    states.append(self._settle(state, 1 << need.options[at]))
            elif all(need.mask & taken for need, _, _ in visited):
                yield taken
                return
            elif self._complete(state) is not None:
                yield from self._leftovers(state, taken)
                return
            else:
                states = [s if self._complete(s) is not None else None for s in states]

    def _learn(self, states: list[State | None], refuted: int) -> None:
        """Bar a failed guess in the newest state, and as far back as it plainly fails."""
        for level in reversed(range(len(states))):
            if state := states[level]:
                if level < len(states) - 1 and self._settle(state, 1 << refuted):
                    return
                states[level] = self._settle((state[0], state[1] | 1 << refuted), 0)

    def _leftovers(self, state: State, taken: int) -> Iterator[int]:
        """A need that ran out of options is met by whatever OLM's SAT solver comes upon."""
        for mask, owners in self._owners.items():
            if owners & state[0] and not mask & taken:
                options = self._example[mask].options
                for option in [v for v in options if state[0] >> v & 1] or options:
                    answer = self._complete(self._settle(state, 1 << option))
                    if answer is not None:
                        yield answer

    def _complete(self, start: State | None) -> int | None:
        """Any answer that extends a state."""
        untried = [start]
        while untried:
            if (state := untried.pop()) is None:
                continue
            on, off = state
            unmet = [m for m, owners in self._owners.items() if owners & on and not m & on]
            if not unmet:
                return on
            # Trouble first, or the same failure is found again under every unrelated choice.
            mask = max(unmet, key=self._dead_ends.__getitem__)
            option = next(1 << v for v in self._example[mask].options if not off >> v & 1)
            untried += [self._settle((on, off | option), 0), self._settle(state, option)]
            if untried[-1] is None:
                self._dead_ends[mask] += 1
        return None

    def _settle(self, state: State, new: int) -> State | None:
        """Take `new` and whatever plainly follows. None if that is a contradiction."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise OlmError(f"Gave up on these requirements after trying {MAX_STEPS:,} choices.")
        on, off = state
        while True:
            on |= new
            for variable in members(new):
                off |= self._rivals(variable)
            if on & off:
                return None
            new, before = 0, off
            for mask, owners in self._owners.items():
                if not mask & on:
                    left = mask & ~off
                    if not left:
                        off |= owners
                    elif owners & on and not left & left - 1:
                        new |= left
            if not new and off == before:
                return on, off
