"""GitHub's expressions, as far as the generated workflows use them."""

import json
import re

_TOKEN = re.compile(r"'[^']*'|\.[\w*-]+|\w+|&&|\|\||[!=]=|\S")
_PLACE = re.compile(r"\$\{\{(.*?)\}\}")
_FUNCTIONS = {
    "cancelled": lambda: False,
    "contains": lambda items, item: item in items,
    "fromJSON": json.loads,
    "toJSON": json.dumps,
}


def evaluate(text, context):
    tokens = [*_TOKEN.findall(text), ""]

    def take(*wanted):
        return tokens.pop(0) if tokens[0] in wanted else None

    # Each returns a function, since the right side of && and || may not be evaluated.
    def either():
        left = both()
        return (lambda right: lambda: left() or right())(either()) if take("||") else left

    def both():
        left = comparison()
        return (lambda right: lambda: left() and right())(both()) if take("&&") else left

    def comparison():
        left = operand()
        if not (sign := take("==", "!=")):
            return left
        right = operand()
        return lambda: (left() == right()) == (sign == "==")

    def operand():
        if take("!"):
            inner = operand()
            return lambda: not inner()
        start, keys = atom(), []
        while tokens[0].startswith((".", "[")):
            keys.append(tokens.pop(0)[1:] or tokens.pop(0).strip("'"))
            take("]")
        return lambda: _at(start(), keys)

    def atom():
        word = tokens.pop(0)
        if word == "(":
            inner = either()
            assert take(")"), text
            return inner
        if word in _FUNCTIONS and take("("):
            arguments = []
            while not take(")"):
                arguments.append(either())
                take(",")
            return lambda: _FUNCTIONS[word](*(each() for each in arguments))
        return lambda: word[1:-1] if word[0] == "'" else None if word == "null" else context[word]

    whole = either()
    assert tokens == [""], text
    return whole()


def _at(value, keys):
    if not keys or value is None:
        return value
    if keys[0] == "*":
        return [_at(each, keys[1:]) for each in value.values()]
    return _at(value.get(keys[0]), keys[1:])


def expand(value, context):
    """Text that is one expression becomes its value, of whatever type."""
    if isinstance(value, dict):
        return {key: expand(each, context) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    if value.count("${{") == 1 and (whole := _PLACE.fullmatch(value)):
        return evaluate(whole[1], context)
    return _PLACE.sub(lambda found: str(evaluate(found[1], context) or ""), value)


def holds(condition, context):
    return bool(expand(condition, context) if "${{" in condition else evaluate(condition, context))
