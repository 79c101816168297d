"""msgspec gives some facts only in its messages. These tests fail if it rewords those."""

from io import BytesIO

import msgspec
import pytest

from olm_components.catalog.formats.blobs import explain
from olm_components.files.streams import StreamError, split


def test_trailing_characters_tell_where_a_json_value_ends():
    pieces = split(BytesIO(b'{"a": 1} {"b": 2}{}'))
    assert [(piece.offset, piece.is_json) for piece in pieces] == [(0, True), (9, True), (17, True)]


@pytest.mark.parametrize(
    ("broken", "offset", "cause"),
    [(b'{"a": ?}', 10, "invalid character"), (b'{"a": ', 10, "it ends too early")],
)
def test_malformed_json_has_an_offset_and_a_cause(broken, offset, cause):
    with pytest.raises(StreamError) as raised:
        list(split(BytesIO(b"{}{}" + broken)))
    assert (raised.value.offset, raised.value.cause) == (offset, f"invalid JSON: {cause}")


@pytest.mark.parametrize("shape", [str, str | None])
@pytest.mark.parametrize(("value", "unquoted"), [(4, True), (4.1, True), (True, True), ([], False)])
def test_a_scalar_in_the_place_of_text_is_told_to_take_quotes(shape, value, unquoted):
    with pytest.raises(msgspec.ValidationError) as raised:
        msgspec.convert(value, shape)
    assert explain(raised.value).endswith("put the value in quotes") == unquoted
