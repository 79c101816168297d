"""The constructors offer only what a program in any language could pass."""

import inspect

import pytest

import olm_components


@pytest.mark.parametrize("name", sorted({*olm_components.__all__} - {"OperatorArgs"}))
def test_no_argument_is_private(name):
    parameters = inspect.signature(getattr(olm_components, name)).parameters
    assert [parameter for parameter in parameters if parameter.startswith("_")] == []
