"""The documents of a file-based catalog, decoded without their manifests."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from olm_components.files.documents import load_piece
from olm_components.files.quick_yaml import is_doubtful, quick_json
from olm_components.files.streams import Piece
from olm_components.model.catalog import Property

OBJECT, METADATA = "olm.bundle.object", "olm.csv.metadata"
SCHEMAS = ("olm.package", "olm.channel", "olm.bundle", "olm.deprecations")
_NULL = Raw(b"null")


class _Strict(Struct, forbid_unknown_fields=True, rename="camel", gc=False):
    """An unknown field sends the document the slow way, where it may prove to be a known one."""


class RawProperty(_Strict):
    type: str = ""
    value: Raw = _NULL


class RelatedImage(_Strict):
    name: str = ""
    image: str = ""


class Entry(_Strict):
    name: str = ""
    replaces: str = ""
    skips: tuple[str, ...] = ()
    skip_range: str = ""


class Subject(_Strict):
    schema: str = ""
    name: str = ""


class Notice(_Strict):
    reference: Subject = msgspec.field(default_factory=Subject)
    message: str = ""


class _Blob(_Strict, tag_field="schema"):
    name: str = ""
    package: str = ""
    properties: tuple[RawProperty, ...] = ()


class PackageBlob(_Blob, tag="olm.package"):
    default_channel: str = ""
    description: Raw = _NULL
    icon: Raw = _NULL


class ChannelBlob(_Blob, tag="olm.channel"):
    entries: tuple[Entry, ...] = ()


class BundleBlob(_Blob, tag="olm.bundle"):
    image: str = ""
    related_images: tuple[RelatedImage, ...] = ()


class DeprecationsBlob(_Blob, tag="olm.deprecations"):
    entries: tuple[Notice, ...] = ()


Blob = PackageBlob | ChannelBlob | BundleBlob | DeprecationsBlob
_decode = msgspec.json.Decoder(Blob).decode

# opm reads these properties, so their values must have these fields as text.
_GVK = ("group", "kind", "version")
_FIELDS = {
    "olm.package": ("packageName", "version", "release"),
    "olm.package.required": ("packageName", "versionRange"),
    "olm.gvk": _GVK,
    "olm.gvk.required": _GVK,
}


class BlobError(Exception):
    def __init__(self, cause: str, package: str = "") -> None:
        super().__init__(cause)
        self.cause, self.package = cause, package


def read_blobs(
    piece: Piece, unread: tuple[str, ...] = (OBJECT, METADATA), as_typed: bool = False
) -> list[Blob]:
    """Return the piece's blobs, but for those of unknown schemas. Raises BlobError or StreamError.

    The values of `unread` properties may be mistyped. With `as_typed`, an unquoted 4.10 is text
    wherever text belongs.
    """
    if json := quick_json(piece):
        try:
            blob: Blob = _decode(json)
            if piece.is_json or not is_doubtful(_relevant(blob, unread)):
                return [blob]
        except ValueError, RecursionError:
            pass
    return _exact_blobs(piece, as_typed)


def _relevant(blob: Blob, unread: tuple[str, ...]) -> bytes:
    """Return the JSON of what is read of a blob. An icon may be most of a catalog's text."""
    if isinstance(blob, PackageBlob):
        blob = msgspec.structs.replace(blob, description=_NULL, icon=_NULL)
    kept = tuple(raw for raw in blob.properties if raw.type not in unread)
    return msgspec.json.encode(msgspec.structs.replace(blob, properties=kept))


def _exact_blobs(piece: Piece, as_typed: bool) -> list[Blob]:
    blobs, documents = [], load_piece(piece)
    spelled = load_piece(piece, as_typed=True) if as_typed else documents
    for document, typed in zip(documents, spelled, strict=True):
        head = _folded(document, ("schema", "package", "name"))
        schema = head.get("schema") if isinstance(head, dict) else None
        if not schema or not isinstance(schema, str):
            raise BlobError("not part of a catalog: it has no schema. List it in .indexignore")
        if schema in SCHEMAS:
            shape = msgspec.inspect.type_info(Blob.__args__[SCHEMAS.index(schema)])
            try:
                fitted = _fit(document, typed, shape) | {"schema": schema}
                blobs.append(_decode(msgspec.json.encode(fitted)))
            except msgspec.ValidationError as error:
                owner = head.get("name" if schema == "olm.package" else "package", "")
                raise BlobError(f"invalid {schema}: {explain(error)}", str(owner)) from None
    return blobs


def explain(error: Exception) -> str:
    unquoted = re.match("Expected `str[^`]*`, got `(int|float|bool)`", str(error))
    return f"{error}; put the value in quotes" if unquoted else str(error)


def _fit(value: Any, typed: Any, shape: msgspec.inspect.Type) -> Any:
    """Fit a value as Go decodes JSON: names in any case, null as absent, unknown fields dropped."""
    if isinstance(shape, msgspec.inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        known, texts = (_folded(source, tuple(fields)) for source in (value, typed))
        return {key: _fit(known[key], texts[key], fields[key]) for key in fields if key in known}
    if isinstance(shape, msgspec.inspect.VarTupleType) and isinstance(value, list):
        return [_fit(item, text, shape.item_type) for item, text in zip(value, typed, strict=True)]
    return typed if isinstance(shape, msgspec.inspect.StrType) else value


def _folded(value: Any, names: tuple[str, ...]) -> Any:
    if not isinstance(value, dict):
        return value
    spelling = {name.lower(): name for name in names}
    return {spelling.get(key.lower(), key): v for key, v in value.items() if v is not None}


def make_property(kind: str, value: Any) -> Property:
    """Return the property, or raise ValueError where opm could not read the value."""
    if fields := _FIELDS.get(kind):
        if type(value) is not dict:
            raise ValueError(f"the value of {kind} must be a mapping")
        for key, given in value.items():
            if type(given) is not str or key not in fields:
                return Property(kind, _checked(kind, _folded(value, fields)))
    return Property(kind, value)


def _checked(kind: str, value: dict[str, Any]) -> dict[str, Any]:
    for field in _FIELDS[kind]:
        if not isinstance(value.get(field, ""), str):
            raise ValueError(f"{field} in {kind} must be text; put the value in quotes")
    return value
