"""Failures that the user can act on. Edges print these without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

# The keys and indexes that lead to a value in a document.
type FieldPath = tuple[str | int, ...]


def spelled_out(text: str) -> str:
    """Write line breaks and control characters as escapes, so that the text stays one line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class OlmError(Exception):
    """The message is complete: it names the cause and, where there is one, the fix."""


class LineError(OlmError):
    """The message is one line, so that no text that it quotes can pose as another."""

    def __init__(self, message: str) -> None:
        super().__init__(spelled_out(message))


class InputError(LineError):
    """Something is wrong in a file that the user gave. `field` is empty if no one field is."""

    def __init__(self, file: object, line: int | None, cause: str, field: FieldPath = ()) -> None:
        self.file, self.line, self.cause, self.field = str(file), line, cause, field
        self.place = f"{file}:{line}" if line else self.file
        super().__init__(f"{self.place}: {cause}")


class SeveralError(InputError):
    """Holds independent errors, one to a line. Its attributes are those of the first."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        super().__init__(errors[0].file, errors[0].line, errors[0].cause, errors[0].field)
        self.errors = tuple(errors)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(map(str, self.errors)))


class Errors:
    """Gathers the errors of independent steps, so that one run reports them all."""

    def __init__(self, found: Iterable[InputError] = ()) -> None:
        self.found = list(found)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep an InputError that ends the block, for `check` to raise."""
        try:
            yield
        except SeveralError as several:
            self.found += several.errors
        except InputError as error:
            self.found.append(error)

    def check(self) -> None:
        if self.found:
            raise self.found[0] if len(self.found) == 1 else SeveralError(self.found)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    import difflib

    known = {choice.lower(): spelled_out(choice) for choice in sorted(choices)}
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean {known[close[0]]}?"
    names = list(known.values())
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"known: {', '.join(names[:20]) or 'none'}{more}"
