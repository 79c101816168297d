"""A catalog in a ConfigMap: three lists, of CRDs, ClusterServiceVersions and packages."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from olm_components.catalog.contents import CRD, CSV, from_manifests
from olm_components.catalog.formats.blobs import explain
from olm_components.catalog.index_cache import content_digest
from olm_components.catalog.opm_channels import PackageManifest, from_package_manifest
from olm_components.catalog.opm_properties import (
    CrdFile,
    Csv,
    annotated_properties,
    check_not_a_substitute,
    make_bundle,
)
from olm_components.files.documents import load_documents, load_strictly
from olm_components.model.catalog import Bundle, BundleContents, Catalog, Problem
from olm_components.model.errors import InputError

_CRDS, _CSVS, _PACKAGES = "customResourceDefinitions", "clusterServiceVersions", "packages"


class ConfigMapCatalog:
    def __init__(self, data: Mapping[str, str], label: str) -> None:
        self._data, self._label = data, label
        self._crds = self._list(_CRDS, CrdFile)
        self._csvs = {csv.metadata.name: (csv, raw) for csv, raw in self._list(_CSVS, Csv)}
        self._packages = [package for package, _ in self._list(_PACKAGES, PackageManifest)]

    @staticmethod
    def from_manifest(text: bytes, label: str) -> ConfigMapCatalog | None:
        for document in load_documents(text, label):
            if isinstance(document, dict) and document.get("kind") == "ConfigMap":
                # Unlike a publisher's catalog, this is a manifest, which may not repeat a key.
                load_strictly(text, label)
                data = document.get("data")
                return ConfigMapCatalog(data if isinstance(data, dict) else {}, label)
        return None

    def _list[T](self, key: str, shape: type[T]) -> list[tuple[T, dict[str, Any]]]:
        if not isinstance(text := self._data.get(key), str):
            raise InputError(self._label, None, f"a catalog needs the key {key}, holding text")
        where = f"{self._label}, {key}"
        documents = load_documents(text.encode(), where, as_typed=key == _PACKAGES)
        try:
            items = msgspec.convert(documents[0] if documents else [], list[dict[str, Any]])
            return [(msgspec.convert(item, shape), item) for item in items]
        except msgspec.ValidationError as error:
            raise InputError(where, None, explain(error)) from None

    def digest(self) -> str:
        return content_digest({key: self._data[key].encode() for key in (_CRDS, _CSVS, _PACKAGES)})

    def catalog(self) -> Catalog:
        edges = {name: csv.entry() for name, (csv, _) in self._csvs.items()}
        names = [package.package_name for package in self._packages]
        packages, problems = {}, {}
        for name, manifest in zip(names, self._packages, strict=True):
            try:
                if names.count(name) > 1:
                    raise ValueError("the package is listed twice")
                # OLM's server loads every CSV, and serves no package if it refuses one.
                for csv, _ in self._csvs.values():
                    check_not_a_substitute(csv)
                packages[name] = from_package_manifest(manifest, edges, partial(self._bundle, name))
            except ValueError as error:
                problems[name] = Problem(name, self._label, str(error))
        return Catalog(packages, tuple(problems.values()))

    def _bundle(self, package: str, name: str) -> Bundle:
        csv, _ = self._csvs[name]
        crds = [crd for crd, _ in self._owned(csv)]
        return make_bundle(package, csv, crds, annotated_properties(csv))

    def _owned(self, csv: Csv) -> list[tuple[CrdFile, dict[str, Any]]]:
        found = {}
        for owned in csv.owned_crds:
            for crd, raw in self._crds:
                same = crd.metadata.name == owned.name and crd.spec.names.kind == owned.kind
                if same and owned.version in crd.versions:
                    found[id(crd)] = crd, raw
                    break
            else:
                missing = f"{owned.name} {owned.version}"
                raise ValueError(f"{csv.metadata.name} owns {missing}, which is not in {_CRDS}")
        return list(found.values())

    def held(self, bundle: Bundle) -> BundleContents | None:
        if bundle.name not in self._csvs:
            return None
        csv, raw = self._csvs[bundle.name]
        crds = [{"kind": CRD, **crd} for _, crd in self._owned(csv)]
        return from_manifests([{"kind": CSV, **raw}, *crds])
