"""SQLite indexes, as `opm registry add` builds them and opm serves them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from olm_components.catalog.contents import from_manifests
from olm_components.catalog.formats.registry_rows import Header, Pair, Row, assemble
from olm_components.catalog.index_cache import Index
from olm_components.files.documents import load_documents
from olm_components.files.store import digest_of_file
from olm_components.model.catalog import Bundle, BundleContents, ChannelEntry
from olm_components.model.errors import InputError

_TABLES = {"package", "channel_entry", "operatorbundle", "properties", "dependencies"}
# By package, channel and bundle: what that entry replaces, and what it skips.
type _Edges = dict[tuple[str, str, str], tuple[list[str], list[str]]]


@contextmanager
def _connect(path: Path, label: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if missing := _TABLES - {name for (name,) in tables}:
                cause = f"not an index, or one that needs `opm migrate`: no table {min(missing)}"
                raise InputError(label, None, cause)
            yield database
    except sqlite3.Error as error:
        raise InputError(label, None, f"cannot read the database: {error}") from None


def index_database(path: Path, label: str) -> Index:
    with _connect(path, label) as database:
        defaults = database.execute("SELECT name, default_channel FROM package")
        headers = {name: Header(default or "") for name, default in defaults}
        catalog = assemble(_rows(database), headers, label)
    return Index.of_one_file("sqlite", digest_of_file(path), catalog, path.name)


def _rows(database: sqlite3.Connection) -> Iterator[Row]:
    properties, dependencies = _pairs(database, "properties"), _pairs(database, "dependencies")
    query = (
        "SELECT name, version, bundlepath, coalesce(skiprange, '') FROM operatorbundle"
        " WHERE version IS NOT NULL AND bundlepath IS NOT NULL"
    )
    bundles = {name: rest for name, *rest in database.execute(query)}
    for (package, channel, name), (replaces, skips) in _edges(database).items():
        if name in bundles:
            version, image, skip_range = bundles[name]
            entry = ChannelEntry(name, max(replaces, default=""), tuple(skips), skip_range)
            yield Row(package, channel, entry, version, image, properties[name], dependencies[name])


def _pairs(database: sqlite3.Connection, table: str) -> defaultdict[str, list[Pair]]:
    pairs: defaultdict[str, list[Pair]] = defaultdict(list)
    query = f"SELECT operatorbundle_name, CAST(type AS TEXT), CAST(value AS TEXT) FROM {table}"
    for bundle, kind, value in database.execute(query):
        if (kind, value) not in pairs[bundle]:
            pairs[bundle].append((kind, value))
    return pairs


def _edges(database: sqlite3.Connection) -> _Edges:
    """Part the table's one kind of edge: on the chain from a head it replaces, else it skips."""
    query = (
        "SELECT entry_id, package_name, channel_name, operatorbundle_name, replaces, depth"
        " FROM channel_entry WHERE operatorbundle_name IS NOT NULL AND channel_name IS NOT NULL"
    )
    rows = database.execute(query).fetchall()
    names = {row[0]: row[3] for row in rows}
    targets = {row[0]: row[4] for row in rows}
    top = min((row[5] for row in rows if row[5] is not None), default=0)
    chained = set()
    for at in [row[0] for row in rows if row[5] == top]:
        while at in targets and at not in chained:
            chained.add(at)
            at = targets[at]
    edges: _Edges = {}
    for entry, package, channel, name, target, _ in rows:
        replaces, skips = edges.setdefault((package, channel, name), ([], []))
        if target in names:
            (replaces if entry in chained else skips).append(names[target])
    return edges


def read_held(path: Path, label: str, bundle: Bundle) -> BundleContents | None:
    """Return a bundle's manifests. opm keeps those of channel heads and of imageless bundles."""
    with _connect(path, label) as database:
        query = "SELECT CAST(bundle AS BLOB) FROM operatorbundle WHERE name = ?"
        (data,) = database.execute(query, (bundle.name,)).fetchone() or (None,)
    manifests = load_documents(data or b"", f"{label}, {bundle.name}")
    return from_manifests(manifests, maybe_partial=bool(bundle.image))
