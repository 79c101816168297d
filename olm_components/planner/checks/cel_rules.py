"""Whether a new CEL rule holds for every resource that the old schema allowed.

Most rules that come with a new field only say how that field is used. No rule is run here: its
`||`, `&&` and `!` are followed down to tests that the old schema decides, and the rest is unknown.
"""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from olm_components.model.manifest import Manifest, at, list_at

_STRING = r"'[^'\\]*'|\"[^\"\\]*\""
_LITERAL = rf"{_STRING}|-?\d+"
_FIELD = r"(?:self|oldSelf)(?:\.\w+)*"
_HAS = re.compile(rf"has\(({_FIELD})\)")
_COMPARISON = re.compile(rf"({_FIELD}) ?([=!<>]=|[<>]) ?({_LITERAL})")
_MEMBERSHIP = re.compile(rf"({_FIELD}) in \[((?: ?(?:{_LITERAL}) ?,?)*)\]")
_TOKEN = re.compile(rf"{_STRING}|\|\||&&|.")
# Where a string or a comment ends is not worked out for these.
_UNREAD = re.compile(r"\\|'''|\"\"\"|//")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def rules_of(schema: Manifest) -> set[str]:
    return {" ".join(each["rule"].split()) for each in list_at(schema, "x-kubernetes-validations")}


def held_before(rule: str, old: Manifest, new: Manifest) -> bool:
    """Tell whether a rule of `new` is known to refuse nothing that `old` allowed."""
    if _UNREAD.search(rule):
        return False
    choices = set(_operands(rule, "||"))
    if any(choices.issuperset(_operands(each, "||")) for each in rules_of(old)):
        return True
    return _value(rule, old, new, frozenset()) is True


def _top_level(text: str) -> Iterator[re.Match[str]]:
    """Yield the tokens that no bracket encloses, the outermost brackets among them."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth -= token[0] in (")", "]", "}")
        if not depth:
            yield token
        depth += token[0] in ("(", "[", "{")


def _is_enclosed(text: str) -> bool:
    return [token[0] for token in _top_level(text)] == ["(", ")"]


def _operands(text: str, sign: str) -> list[str]:
    """Split at `||` or `&&`, also inside parentheses. `?:` binds less tightly, and stays whole."""
    text = text.strip()
    if _is_enclosed(text):
        return _operands(text[1:-1], sign)
    tokens = list(_top_level(text))
    cuts = [token.start() for token in tokens if token[0] == sign]
    if not cuts or any(token[0] in ("?", "||") and token[0] != sign for token in tokens):
        return [text]
    spans = zip([0, *(cut + len(sign) for cut in cuts)], [*cuts, len(text)], strict=True)
    return [each for start, end in spans for each in _operands(text[start:end], sign)]


def _value(text: str, old: Manifest, new: Manifest, present: frozenset[str]) -> bool | None:
    """Return what an expression gives for every old resource, or None if it may vary or fail.

    `present` are the optional fields that may be taken to be set.
    """
    for sign, decisive, guard in (("||", True, "!"), ("&&", False, "")):
        parts = _operands(text, sign)
        if len(parts) > 1:
            # Where a guard's field is not set, the guard decides. CEL then ignores any failure.
            tests = (_HAS.fullmatch(each[len(guard) :]) for each in parts if each.startswith(guard))
            guarded = {test[1] for test in tests if test}
            values = {
                _value(each, old, new, present | {f for f in guarded if f"has({f})" not in each})
                for each in parts
            }
            return decisive if decisive in values else None if None in values else not decisive
        text = parts[0]
    if text.startswith("!") and (_is_enclosed(text[1:]) or _HAS.fullmatch(text[1:])):
        value = _value(text[1:], old, new, present)
        return None if value is None else not value
    if found := _HAS.fullmatch(text):
        return _is_set(found[1], old, new, present)
    if found := _COMPARISON.fullmatch(text):
        schemas = _schemas(found[1], old, new, present)
        return _compared(schemas[0], found[2], _literal(found[3])) if schemas else None
    if (found := _MEMBERSHIP.fullmatch(text)) and (
        schemas := _schemas(found[1], old, new, present)
    ):
        allowed, values_before = (
            map(_literal, re.findall(_LITERAL, found[2])),
            schemas[0].get("enum"),
        )
        return True if values_before and set(allowed).issuperset(values_before) else None
    return None


def _literal(text: str) -> str | int:
    return text[1:-1] if text[0] in "'\"" else int(text)


def _schemas(
    field: str, old: Manifest, new: Manifest, present: frozenset[str]
) -> tuple[Manifest, Manifest] | None:
    """Return a field's old and new schema, if every old resource has a value there."""
    here, *names = field.split(".")
    for name in names:
        here += f".{name}"
        was, now = at(old, "properties", name), at(new, "properties", name)
        if not was or not now or was.get("nullable"):
            return None
        # A new default sets the field too, to a value of which the old schema says nothing.
        defaulted = now.get("default") not in (None, was.get("default"))
        if name not in list_at(old, "required") and (defaulted or here not in present):
            return None
        old, new = was, now
    return old, new


def _is_set(field: str, old: Manifest, new: Manifest, present: frozenset[str]) -> bool | None:
    if _schemas(field, old, new, present):
        return True
    parent, _, name = field.rpartition(".")
    if not (schemas := _schemas(parent, old, new, present)):
        return None
    was, now = schemas[0], at(schemas[1], "properties", name)
    keeps = was.get("additionalProperties") or was.get("x-kubernetes-preserve-unknown-fields")
    declared = name in ("apiVersion", "kind", "metadata", *(was.get("properties") or ()))
    return False if now and "default" not in now and not (keeps or declared) else None


def _compared(schema: Manifest, sign: str, literal: str | int) -> bool | None:
    """Compare all of an enum's values, or the bound that comes nearest to failing the test."""
    if values := schema.get("enum"):
        if any(type(value) is not type(literal) for value in values):
            return None
        results = {_OPERATORS[sign](value, literal) for value in values}
        return results.pop() if len(results) == 1 else None
    bound = schema.get({">": "minimum", "<": "maximum"}.get(sign[0], ""))
    if bound is not None and isinstance(literal, int) and _OPERATORS[sign](bound, literal):
        return True
    return None
