"""Which fields of a live object are not as declared, and who last wrote them.

The API server's record of managers tells a hand edit from a default, or from a value that
admission has rewritten. So this needs no dry run, which a read-only role cannot make.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from olm_components.model.kubernetes import ObjectMeta
from olm_components.model.manifest import Manifest
from olm_components.model.ownership import MARK_PREFIXES
from olm_components.model.secrets import SECRET

type FieldPath = tuple[str, ...]
# By manager: the part of its record that is about the value at hand.
type Records = Mapping[str, Mapping[str, Any]]

# These are recorded even when they were applied empty.
_CONTAINERS = (("spec",), ("status",), ("metadata", "labels"), ("metadata", "annotations"))


class Field(NamedTuple):
    path: FieldPath
    managers: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return ".".join(self.path)


def declared_part(manifest: Manifest) -> dict[str, Any]:
    """Return what an apply sets: no status, no server's metadata, and none of our own marks."""
    metadata = manifest["metadata"]
    annotations = (metadata.get("annotations") or {}).items()
    kept = {
        "labels": metadata.get("labels"),
        "annotations": {key: v for key, v in annotations if not key.startswith(MARK_PREFIXES)},
        "finalizers": metadata.get("finalizers"),
    }
    rest = {k: v for k, v in manifest.items() if k not in ("apiVersion", "kind", "status")}
    part = rest | {"metadata": {key: value for key, value in kept.items() if value} or None}
    return {key: value for key, value in part.items() if value is not None}


def changed_fields(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Field]:
    """Yield the fields in which two declarations differ."""
    if old != new and all(isinstance(side, dict | None) for side in (old, new)) and (old or new):
        for key in sorted({*(old or ()), *(new or ())}):
            yield from changed_fields((old or {}).get(key), (new or {}).get(key), (*path, key))
    elif old != new:
        yield Field(path)


def differing_fields(manifest: Manifest, live: Manifest, manager: str) -> Iterator[Field]:
    """Yield each declared field that has another value on the cluster, or none."""
    declared, records = declared_part(manifest), _records(live)
    if manifest["kind"] == "Secret":
        yield from _secret_fields(declared, live, records, manager)
        declared = {k: v for k, v in declared.items() if k not in ("data", "stringData")}
    yield from _differing(declared, live, records, manager, ())


def dropped_fields(manifest: Manifest, live: Manifest, manager: str) -> Iterator[Field]:
    """Yield each field that the manager once applied, and that is no longer declared."""
    declared = declared_part(manifest)
    if manifest["kind"] == "Secret":
        keys = (declared.get("data") or {}) | (declared.get("stringData") or {})
        declared |= {"data": keys, "stringData": keys}
    for path in _undeclared(_records(live).get(manager, {}), declared, ()):
        yield Field(path, frozenset({manager}))


def added_fields(declared: Any, held: Any, live: Manifest, path: FieldPath) -> Iterator[Field]:
    """Yield the fields under `path` that `held` has beyond `declared`, unless they are defaults."""
    metadata = msgspec.convert(live["metadata"], ObjectMeta)
    for key, value in held.items():
        if key not in (declared or {}):
            if managers := metadata.managers(*path, key):
                yield Field((*path, key), frozenset(managers))
        elif isinstance(value, dict) and isinstance(declared[key], dict):
            yield from added_fields(declared[key], value, live, (*path, key))


def _records(live: Manifest) -> Records:
    """A manager that has both applied and patched has two entries. The apply is the one to keep."""
    entries = sorted(
        live["metadata"].get("managedFields", ()), key=lambda e: e["operation"] == "Apply"
    )
    return {each["manager"]: each["fieldsV1"] for each in entries if each.get("fieldsV1")}


def _below(records: Records, key: str, gone: bool = False) -> Records:
    """An empty record stands for a value that is managed as a whole.

    It is also what is left of one whose fields have all been taken over, or are `gone`.
    """
    if gone or any(records.values()):
        return {name: each[key] for name, each in records.items() if key in each}
    return records


def _differing(
    declared: Any, live: Any, records: Records, manager: str, path: FieldPath
) -> Iterator[Field]:
    members = {key for each in records.values() for key in each if key.startswith(("k:", "v:"))}
    if declared and isinstance(declared, dict) and isinstance(live, dict | None):
        for key, value in declared.items():
            if value is not None:
                there = (live or {}).get(key)
                below = _below(records, f"f:{key}", gone=bool(value) and there is None)
                yield from _differing(value, there, below, manager, (*path, key))
    elif members and isinstance(declared, list) and isinstance(live, list):
        # Others may add to such a list, so each item is looked for by its key.
        for index, item in enumerate(declared):
            key = next((each for each in sorted(members) if _is_member(item, each)), "")
            there = next((each for each in live if key and _is_member(each, key)), None)
            yield from _differing(item, there, _below(records, key), manager, (*path, str(index)))
    elif (manager not in records) if live is None else not _holds(declared, live):
        # A field that we applied and that is absent is an empty one, which the server drops.
        yield Field(path, frozenset(records))


def _is_member(item: Any, key: str) -> bool:
    wanted = json.loads(key[2:])
    if key.startswith("v:"):
        return bool(item == wanted)
    # A part of the key may be a default, such as a port's protocol.
    return isinstance(item, dict) and all(
        item.get(k, value) == value for k, value in wanted.items()
    )


def _holds(declared: Any, live: Any) -> bool:
    """Tell whether the live value is the declared one, but for defaults and spelling."""
    if live is None:
        return not declared
    if isinstance(declared, dict) and isinstance(live, dict):
        return all(value is None or _holds(value, live.get(key)) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(live, list):
        return len(declared) == len(live) and all(map(_holds, declared, live, strict=True))
    return bool(declared == live)


def _undeclared(record: Mapping[str, Any], declared: Any, path: FieldPath) -> Iterator[FieldPath]:
    for name, below in record.items():
        key = name.removeprefix("f:")
        if key == name or (path == ("metadata", "annotations") and key.startswith(MARK_PREFIXES)):
            continue
        value = declared.get(key) if isinstance(declared, dict) else None
        if any(each.startswith("f:") for each in below):
            yield from _undeclared(below, value, (*path, key))
        elif value is None and (*path, key) not in _CONTAINERS:
            yield (*path, key)


def _secret_fields(
    declared: Manifest, live: Manifest, records: Records, manager: str
) -> Iterator[Field]:
    """Where only Pulumi knows the value, it holds until somebody else writes that key."""
    held, texts = live.get("data") or {}, declared.get("stringData") or {}
    for key in sorted({*texts, *(declared.get("data") or ())}):
        writers = frozenset(_below(_below(records, "f:data"), f"f:{key}"))
        if key not in held:
            same = False
        elif key in texts:
            parts = SECRET.split(texts[key])[::2]
            pattern = b".*".join(re.escape(part.encode()) for part in parts)
            same = bool(re.fullmatch(pattern, base64.b64decode(held[key]), re.DOTALL))
            same &= len(parts) == 1 or not writers or manager in writers
        else:
            same = "".join(declared["data"][key].split()) == held[key]
        if not same:
            yield Field(("data", key), writers)
