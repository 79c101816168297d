"""The `cel` kind of olm.constraint. Few bundles use it, so the library is loaded on demand."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

from olm_components.model.catalog import Property
from olm_components.model.versions import Version

if TYPE_CHECKING:
    from cel_expr_python.cel import Env


@cache
def compiled(rule: str) -> Callable[[Sequence[Property]], bool]:
    """A test of a bundle's properties. Raises ValueError for a rule that OLM would refuse."""
    from cel_expr_python import cel

    try:
        expression = _environment().compile(rule)
    except RuntimeError as error:
        raise ValueError(f"the CEL rule does not compile: {str(error).splitlines()[0]}") from None
    if expression.return_type() != cel.Type.BOOL:
        raise ValueError(f"the CEL rule `{rule}` does not have the type bool")

    def holds(properties: Sequence[Property]) -> bool:
        data = [{"type": p.type, "value": _as_go_reads(p.value)} for p in properties]
        # An error comes back as a value, and counts as false.
        return expression.eval(data={"properties": data}).value() is True

    return holds


def _as_go_reads(value: object) -> object:
    """Every JSON number is a double."""
    match value:
        case dict():
            return {key: _as_go_reads(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_go_reads(item) for item in value]
    return float(value) if type(value) is int else value


@cache
def _environment() -> Env:
    from cel_expr_python import cel

    kinds = cel.Type.STRING, cel.Type.DOUBLE, cel.Type.INT
    overloads = [
        cel.Overload(f"semver_compare_{n}", cel.Type.INT, pair, impl=_semver_compare)
        for n, pair in enumerate(product(kinds, kinds))
    ]
    return cel.NewEnv(
        variables={"properties": cel.Type.List(cel.Type.Map(cel.Type.STRING, cel.Type.DYN))},
        functions=[cel.FunctionDecl("semver_compare", overloads)],
    )


def _semver_compare(left: object, right: object) -> int:
    one, other = (
        Version.tolerant(str(v).removesuffix(".0") if isinstance(v, float) else str(v))
        for v in (left, right)
    )
    return (other < one) - (one < other)
