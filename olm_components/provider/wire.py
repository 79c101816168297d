"""Values as Pulumi's protocol carries them."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
# An object with this key stands for one of the three kinds of value below.
SIGNATURE = "4dabf18193072939515e22adb298388d"
SECRET = "1b47061264138c4ac30d75fd1eb44270"
RESOURCE = "5cf8f73096256a8f31e491e813e4eb8e"
OUTPUT = "d0e6a833031e9bbcd3f4e8bde6ca49a4"


def whole(value: Any) -> Any:
    """Return a whole number as an integer, since the protocol has only floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def plain(properties: Struct) -> dict[str, Any]:
    """Return a resource's properties with their secrets opened, and without nulls."""

    def opened(value: Any) -> Any:
        if isinstance(value, dict) and SIGNATURE in value:
            return opened(value.get("value"))
        if isinstance(value, dict):
            pairs = ((key, opened(item)) for key, item in value.items())
            return {key: item for key, item in pairs if item is not None}
        return [opened(item) for item in value] if isinstance(value, list) else whole(value)

    return dict(opened(MessageToDict(properties)))
