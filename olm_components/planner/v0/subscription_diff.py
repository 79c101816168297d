"""Compares a Subscription's settings by meaning."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from olm_components.model.codes import finding
from olm_components.model.kubernetes import digest_of, plain
from olm_components.model.ownership import (
    APPLIED,
    LABELS,
    OBJECTS,
    ON_REMOVAL,
    REQUIRED_BY,
    SECRETS,
    recorded,
)
from olm_components.model.plan import Finding
from olm_components.model.secrets import Revisions, fill_spec, secret_names
from olm_components.model.v0.api import Subscription, SubscriptionSpec
from olm_components.model.v0.desired import DesiredOperator
from olm_components.model.v0.phases import Approval
from olm_components.model.v0.provider_inputs import Subscribe
from olm_components.model.wording import listed
from olm_components.planner.other_tools import put_back_by

_AMOUNTS = ("limits", "requests", "sizeLimit", "divisor")
# Their keys are the user's own, so an empty value is a value.
_MAPS = ("nodeSelector", "annotations", "labels", "matchLabels", "volumeAttributes", "options")
# In a volume, OLM adds or drops these when they are empty.
_IDLE_IN_VOLUMES = ("metadata", "resources", "limits", "requests", "partition", *_MAPS)
# OLM's own programs and ours: none of them is a hand.
OUR_MANAGERS = frozenset({"catalog", "olm", "olm-components"})
_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate("num kMGTPE", start=-3)} | {
    f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", start=1)
}
_QUANTITY = re.compile(
    r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)([numk]|[KMGTPE]i|[MGTPE])?"
)


def spec_for(operator: DesiredOperator, source: str, source_namespace: str) -> SubscriptionSpec:
    return SubscriptionSpec(
        package=operator.package,
        source=source,
        source_namespace=source_namespace,
        channel=operator.channel,
        install_plan_approval=Approval.AUTOMATIC if operator.automatic else Approval.MANUAL,
        config=operator.config,
    )


def subscribe_inputs(
    operator: DesiredOperator, spec: SubscriptionSpec, namespace: str, owner: str
) -> Subscribe:
    """Return all that is declared of an operator's Subscription, without the secrets' values."""
    return Subscribe(
        namespace=namespace,
        spec=spec,
        owner=owner,
        on_removal=operator.on_removal,
        required_by=operator.required_by,
        labels=operator.labels,
        secret_revisions=operator.secrets,
        listed_objects=operator.objects,
    )


def meaning(spec: SubscriptionSpec) -> dict[str, Any]:
    """OLM rewrites a Subscription with empty defaults and canonical quantities."""
    return dict(normal(plain(replace(spec, starting_csv=""))))


def config_meaning(spec: SubscriptionSpec) -> dict[str, Any]:
    return meaning(spec).get("config", {}) if spec.config else {}


def fingerprint(spec: SubscriptionSpec, revisions: Revisions) -> str:
    return digest_of(meaning(spec) | ({"secrets": revisions} if revisions else {}))


def records(wanted: Subscribe) -> dict[str, str]:
    """Return the annotations by which a later run, or a removal, knows what was declared.

    A secret's digest is safe here alone: beside the value itself, on the Subscription.
    """
    values = _variables(fill_spec(wanted.spec, wanted.secrets))
    secrets = {
        name: [declared, digest_of(values[name])]
        for name, declared in _declared_secrets(wanted.spec, wanted.secret_revisions).items()
    }
    return {
        APPLIED: fingerprint(wanted.spec, wanted.secret_revisions),
        ON_REMOVAL: msgspec.json.encode(wanted.on_removal).decode(),
        REQUIRED_BY: ",".join(wanted.required_by),
        LABELS: ",".join(sorted(wanted.labels)),
        OBJECTS: ",".join(wanted.listed_objects),
        SECRETS: msgspec.json.encode(secrets).decode(),
    }


def secret_records(subscription: Subscription) -> dict[str, list[str]]:
    """Return, for each variable that holds a secret, digests of its declaration and its value."""
    text = subscription.metadata.annotations.get(SECRETS, "{}")
    return msgspec.json.decode(text, type=dict[str, list[str]])


def _variables(spec: SubscriptionSpec) -> dict[str, str]:
    return {each.name: each.value for each in spec.config.env} if spec.config else {}


def _declared_secrets(spec: SubscriptionSpec, revisions: Revisions) -> dict[str, str]:
    return {
        variable: digest_of([text, [revisions.get(name, "") for name in names]])
        for variable, text in _variables(spec).items()
        if (names := secret_names([text]))
    }


def _quantity(value: object) -> str | None:
    """Return one spelling for all that mean the same amount, or None for what is no quantity."""
    match = _QUANTITY.fullmatch(str(value))
    return str((Decimal(match[1]) * _UNITS[match[2] or " "]).normalize()) if match else None


def normal(value: Any, path: tuple[str, ...] = ()) -> Any:
    """Return a config, or a pod's spec, without empty defaults and with one spelling of amounts."""
    if isinstance(value, dict):
        pairs = ((key, normal(each, (*path, key))) for key, each in value.items())
        return {key: each for key, each in pairs if not _means_nothing((*path, key), each)}
    if isinstance(value, list):
        return [normal(each, path) for each in value]
    return (any(key in _AMOUNTS for key in path) and _quantity(value)) or value


def _means_nothing(path: tuple[str, ...], value: Any) -> bool:
    """An empty value often means something: `tolerationSeconds: 0`, or `resources: {}`."""
    *above, key = path
    if above and above[-1] in _MAPS:
        return False
    if value is False or value in (None, []) or (key, value) in (("divisor", "0"), ("config", {})):
        return True
    if value == "":
        return key != "storageClassName"
    return not value and "volumes" in above and key in _IDLE_IN_VOLUMES


def differences(live: Subscription, wanted: Subscribe) -> Iterator[Finding]:
    """Name what differs, but never a value from `config`, which may be a secret."""
    declared = fingerprint(wanted.spec, wanted.secret_revisions)
    as_written = live.metadata.annotations.get(APPLIED) == declared
    for fields, found in _spec_differences(live, wanted):
        managers = {name for field in fields for name in live.metadata.managers("spec", field)}
        yield _drift(managers, found.message) if as_written else found

    labels, former = live.metadata.labels, recorded(live, LABELS)
    changed = [key for key in sorted(wanted.labels) if labels.get(key) != wanted.labels[key]]
    if changed := changed + [key for key in former if key not in wanted.labels]:
        message = f"Its Subscription's labels change: {', '.join(changed)}."
        kept = (key for key in changed if key in former and key in wanted.labels)
        managers = {
            name for key in kept for name in live.metadata.managers("metadata", "labels", key)
        }
        yield (
            _drift(managers, message)
            if managers - OUR_MANAGERS
            else finding("config-changed", message)
        )


def _drift(managers: set[str], message: str) -> Finding:
    who = listed(sorted(managers - OUR_MANAGERS))
    writers = f" Last written by {who}.{put_back_by(managers)}" if who else ""
    return finding("drift", f"Changed on the cluster. {message}{writers}")


def _spec_differences(
    live: Subscription, wanted: Subscribe
) -> Iterator[tuple[tuple[str, ...], Finding]]:
    """Yield each difference with the fields of the spec that it is in."""
    was, now = live.spec, wanted.spec
    if was.channel != now.channel:
        message = f"Channel {was.channel or '(none)'} becomes {now.channel}."
        yield ("channel",), finding("channel-switch", message)
    if (was.source, was.source_namespace) != (now.source, now.source_namespace):
        message = (
            f"Catalog {was.source_namespace}/{was.source} becomes "
            f"{now.source_namespace}/{now.source}."
        )
        yield ("source", "sourceNamespace"), finding("catalog-switch", message)
    if was.install_plan_approval != now.install_plan_approval:
        message = f"Approval {was.install_plan_approval} becomes {now.install_plan_approval}."
        yield ("installPlanApproval",), finding("config-changed", message)

    old, new = config_meaning(was), config_meaning(now)
    secrets, known = _declared_secrets(now, wanted.secret_revisions), secret_records(live)
    unknown = []
    for variable in old.get("env", ()):
        name, value = variable["name"], variable.get("value")
        if name in secrets and value:
            # Only Pulumi knows the secret, so what counts is whether the record still fits.
            fits = name not in known or known[name] == [secrets[name], digest_of(value)]
            variable["value"] = _variables(now)[name] if fits else None
            unknown += [name] if name not in known else []
    if changed := _changed(old, new):
        message = f"Its config changes, which restarts it: {', '.join(changed)}."
        yield ("config",), finding("config-changed", message)
    if unknown:
        message = (
            f"A secret now sets {listed(unknown)}, which restarts it only if the value is another."
        )
        yield ("config",), finding("config-changed", message)


def _changed(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    fields = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    before, after = ({each["name"]: each for each in side.get("env", ())} for side in (old, new))
    names = sorted(name for name in before | after if before.get(name) != after.get(name))
    return [f"env ({', '.join(names)})" if key == "env" and names else key for key in fields]
