"""Shows our errors in Pulumi as a message, not as a traceback."""

import functools
from collections.abc import Callable

import pulumi

from olm_components.model.errors import OlmError
from olm_components.report.escape import printable


def plainly[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except OlmError as error:
            raise pulumi.RunError(printable(str(error))) from None

    return wrapper
