"""A CRD in one form, whichever API it was written in, and how two of them differ."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import FATAL, INFO, WARNING, Codes
from olm_components.model.manifest import Manifest, at, conversion_webhooks, list_at, of_kind
from olm_components.model.plan import Finding, Severity
from olm_components.model.wording import count, listed
from olm_components.planner.checks.schemas import (
    ANYTHING,
    NOW_REQUIRED,
    UNDECLARED_GO,
    Effect,
    SchemaChange,
    compare_schemas,
    prunes_anything,
)

DEFINITION_CODES = Codes(
    {
        "crd-scope-changed": FATAL,
        "crd-kind-changed": FATAL,
        "crd-version-removed": WARNING,
        "crd-storage-changed": WARNING,
        "crd-conversion-changed": WARNING,
        "crd-fields-removed": WARNING,
        "crd-schema-tightened": WARNING,
        "crd-rules-added": WARNING,
        "crd-defaults-changed": WARNING,
        "crd-extended": INFO,
    }
)


@dataclass(frozen=True)
class Crd:
    name: str
    kind: str
    scope: str
    schemas: Mapping[str, Manifest]
    served: tuple[str, ...]
    deprecated: frozenset[str]
    storage: str
    prunes: bool
    # OLM is lenient only if the manifest itself names a webhook, though a CSV can add one too.
    names_webhook: bool
    has_webhook: bool


def read_crd(manifest: Manifest, has_webhook: bool = False) -> Crd:
    spec = manifest["spec"]
    beta = manifest.get("apiVersion") == "apiextensions.k8s.io/v1beta1"
    versions = list_at(spec, "versions") or [{"name": spec["version"], "served": True}]
    shared = at(spec, "validation", "openAPIV3Schema") or ANYTHING
    names_webhook = at(spec, "conversion", "strategy") == "Webhook"
    return Crd(
        name=manifest["metadata"]["name"],
        kind=spec["names"]["kind"],
        scope=spec.get("scope") or "Namespaced",
        schemas={v["name"]: at(v, "schema", "openAPIV3Schema") or shared for v in versions},
        served=tuple(v["name"] for v in versions if v.get("served")),
        deprecated=frozenset(v["name"] for v in versions if v.get("deprecated")),
        storage=next((v for v in versions if v.get("storage")), versions[0])["name"],
        prunes=not spec.get("preserveUnknownFields", beta),
        names_webhook=names_webhook,
        has_webhook=has_webhook or names_webhook,
    )


def bundled_crds(contents: BundleContents) -> dict[str, Crd]:
    hooks = conversion_webhooks(contents.csv)
    converted = {name for hook in hooks for name in list_at(hook, "conversionCRDs")}
    crds = (
        read_crd(manifest, at(manifest, "metadata", "name") in converted)
        for manifest in of_kind(contents, "CustomResourceDefinition")
    )
    return {crd.name: crd for crd in sorted(crds, key=lambda crd: crd.name)}


def described_crds(csv: Manifest, side: Literal["owned", "required"]) -> dict[str, str]:
    """Return the version of each CRD that a CSV lists. Of several, OLM looks only at the last."""
    descriptions = list_at(csv, "spec", "customresourcedefinitions", side)
    return {crd["name"]: crd["version"] for crd in descriptions}


def schema_changes(old: Crd, new: Crd) -> dict[Effect, list[str]]:
    """Return a line for each change, naming its versions if the CRD has several."""
    found: dict[SchemaChange, list[str]] = {}
    pairs = [(version, version) for version in new.served if version in old.served]
    if old.storage != new.storage and not new.has_webhook:
        # Nothing converts the stored objects, so the new storage schema prunes them as they are.
        pairs.append((old.storage, new.storage))
    for was, now in pairs:
        changes = list(compare_schemas(old.schemas[was], new.schemas[now]))
        if new.prunes and not old.prunes and prunes_anything(new.schemas[now]):
            changes.append(SchemaChange(Effect.REMOVED, "", UNDECLARED_GO))
        if was == now == old.storage:
            changes = _without_repeats(changes)
        for change in changes:
            if was == now or change.effect is Effect.REMOVED:
                found.setdefault(change, []).append(was if was == now else f"{was} → {now}")
    lines: dict[Effect, list[str]] = {effect: [] for effect in Effect}
    for (effect, path, text), versions in found.items():
        # The operator writes the status, and will write it anew. OLM does validate it, though.
        own = path.partition(".")[0] == "status" and effect is not Effect.TIGHTENED
        harmless = own or (effect is Effect.REMOVED and not new.prunes)
        where = f" ({', '.join(versions)})" if len(new.schemas) > 1 else ""
        lines[Effect.HARMLESS if harmless else effect].append(
            f"{path or 'top level'}: {text}{where}"
        )
    lines[Effect.HARMLESS][:0] = [
        *(f"serves {version}" for version in new.served if version not in old.served),
        *(f"deprecates {version}" for version in sorted(new.deprecated - old.deprecated)),
    ]
    return lines


def _without_repeats(changes: list[SchemaChange]) -> list[SchemaChange]:
    """Leave a field that becomes required to the change of its default, if there is one.

    The stored version's defaults are filled in on every read, so no existing resource lacks it.
    """
    defaulted = {each.path for each in changes if each.effect is Effect.REDEFAULTED}
    return [each for each in changes if each.text != NOW_REQUIRED or each.path not in defaulted]


def definition_findings(old: Crd, new: Crd, maybe_stored: Collection[str]) -> Iterator[Finding]:
    """`maybe_stored` are the versions of which only the cluster could say if they were stored."""
    for code, what, was, now in (
        ("crd-scope-changed", "scope", old.scope, new.scope),
        ("crd-kind-changed", "kind", old.kind, new.kind),
    ):
        if was != now:
            yield DEFINITION_CODES.finding(
                code,
                f"{new.name} changes its {what} from {was} to {now}, which Kubernetes refuses. "
                "Only deleting the CRD, with all of its resources, makes way for it.",
            )
    sentences = []
    if gone := [version for version in old.served if version not in new.served]:
        sentences.append(f"{new.kind} is no longer served as {listed(gone)}.")
    if risky := [version for version in maybe_stored if version not in new.schemas]:
        sentences.append(
            f"OLM fails the hop if status.storedVersions of {new.name} has {' or '.join(risky)}."
        )
    if sentences:
        yield DEFINITION_CODES.finding("crd-version-removed", " ".join(sentences))
    if old.storage != new.storage:
        yield DEFINITION_CODES.finding(
            "crd-storage-changed",
            f"{new.kind} is stored as {new.storage} instead of {old.storage}. "
            f"Going back to a bundle without {new.storage} will not be possible.",
        )
    if old.has_webhook != new.has_webhook and len(new.schemas) > 1:
        how = (
            "by a webhook, so reading them can fail while the operator is down"
            if new.has_webhook
            else "by renaming alone, no longer by a webhook"
        )
        yield DEFINITION_CODES.finding(
            "crd-conversion-changed", f"{new.kind} resources are converted {how}."
        )


class Outcome(NamedTuple):
    """How a group of schema changes is reported: "Removes 2 fields from Widget. <effect>"."""

    code: str
    verb: str
    noun: str
    preposition: str
    effect: str = ""
    severity: Severity | None = None


_OUTCOMES = {
    Effect.REMOVED: Outcome(
        "crd-fields-removed", "Removes", "field", "from", "Values set there are lost."
    ),
    Effect.TIGHTENED: Outcome(
        "crd-schema-tightened",
        "Tightens",
        "constraint",
        "on",
        "OLM fails the upgrade if an existing resource does not fit.",
    ),
    Effect.RULED: Outcome(
        "crd-rules-added", "Adds", "validation rule", "to", "Later writes may be refused."
    ),
    Effect.REDEFAULTED: Outcome("crd-defaults-changed", "Changes", "default", "of"),
    Effect.DEFAULTED: Outcome("crd-defaults-changed", "Adds", "default", "to", "", Severity.INFO),
    Effect.HARMLESS: Outcome("crd-extended", "Makes", "compatible change", "to"),
}


def outcome_of(effect: Effect, cleared: bool) -> Outcome:
    """`cleared` says that the changes were tried on every live resource, and touched none."""
    if not cleared:
        return _OUTCOMES[effect]
    return _OUTCOMES[effect]._replace(
        effect="No live resource is affected.", severity=Severity.INFO
    )


def schema_finding(outcome: Outcome, by_kind: Mapping[str, list[str]]) -> Finding:
    """List one of each change before its repeats, since CRDs embed a type in many places."""
    seen: Counter[str] = Counter()

    def is_repeat(line: str) -> bool:
        path, _, text = line.partition(": ")
        key = f"{path.rpartition('.')[2]} {text}"
        seen[key] += 1
        return seen[key] > 1

    lines = [f"{kind} {line}" for kind, found in by_kind.items() for line in found]
    code, verb, noun, preposition, effect, severity = outcome
    # Where undeclared fields go, nobody can say how many there are.
    places = sum(f": {UNDECLARED_GO}" in line for line in lines)
    what = [count(len(lines) - places, noun)] if len(lines) > places else []
    if places:
        what.append(f"the undeclared fields of {count(places, 'object')}")
    message = f"{verb} {' and '.join(what)} {preposition} {listed(by_kind)}. {effect}"
    return DEFINITION_CODES.finding(
        code, message.strip(), sorted(lines, key=is_repeat), severity=severity
    )
