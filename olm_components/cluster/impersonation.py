"""The headers for a kubeconfig's `as` settings, which the official library passes over."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from olm_components.model.errors import OlmError


class _Identity(msgspec.Struct):
    user: str | None = msgspec.field(name="as", default=None)
    uid: str | None = msgspec.field(name="as-uid", default=None)
    groups: list[str] | None = msgspec.field(name="as-groups", default=None)
    extra: dict[str, list[str] | None] | None = msgspec.field(name="as-user-extra", default=None)


def impersonation_headers(user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return a header for each value, since the API server does not split one at its commas."""
    try:
        identity = msgspec.convert(user, _Identity)
    except msgspec.ValidationError as error:
        raise OlmError(f"its user is malformed: {error}") from None
    if not identity.user:
        if identity.uid or identity.groups or identity.extra:
            raise OlmError("as-uid, as-groups and as-user-extra need `as`")
        return []
    headers = [("Impersonate-User", identity.user)]
    headers += [("Impersonate-Uid", identity.uid)] if identity.uid else []
    headers += [("Impersonate-Group", group) for group in identity.groups or ()]
    for key, values in (identity.extra or {}).items():
        name = "Impersonate-Extra-" + quote(key, safe="!#$&'*+^`|")
        headers += [(name, value) for value in values or ()]
    # A server trims a header, and takes an empty user for no impersonation at all.
    if not all(value.isprintable() and value == value.strip() for _, value in headers):
        raise OlmError("an identity to act as has a control character, or a space at either end")
    return headers
