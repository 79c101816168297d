"""Settings that OLM passes over in silence: the bundle's wishes, and a part of `config`."""

import json
from collections.abc import Iterator

from olm_components.model.codes import WARNING, Codes
from olm_components.model.manifest import at
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site

CODES = Codes({"namespace-labels-suggested": WARNING, "config-ignored": WARNING})
# OpenShift's console creates the namespace from this. OLM itself never reads it.
_TEMPLATE = "operatorframework.io/suggested-namespace-template"


def _suggested_labels(path: UpgradePath) -> Iterator[Finding]:
    end, labels = path.end_contents, path.placement.labels
    if not (path.hops and end) or labels is None:
        return
    try:
        template = json.loads(at(end.csv, "metadata", "annotations", _TEMPLATE) or "{}")
    except ValueError:
        # The console ignores one that it cannot read, too.
        return
    suggested = at(template, "metadata", "labels") or {}
    # A label that has another value was a choice.
    if lacking := [f"{key}: {value}" for key, value in suggested.items() if key not in labels]:
        yield CODES.finding(
            "namespace-labels-suggested",
            f"The bundle asks for labels that its namespace lacks: {listed(lacking)}. OLM does not "
            f"add them. Declare them under `namespaces.{path.namespace}.labels`.",
            lacking if len(lacking) > 4 else (),
        )


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    yield from _suggested_labels(path)
    if "selector" in path.placement.config:
        message = "OLM ignores `config.selector`. To choose nodes, use `config.nodeSelector`."
        yield CODES.finding("config-ignored", message)


SETTINGS = Check(CODES, _run)
