"""`${secret:NAME}`, which stands for a value in Pulumi's encrypted config.

Plans hold only the reference. The value is filled in as the object is written.
"""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from olm_components.model.v0.api import SubscriptionConfig, SubscriptionSpec

SECRET = re.compile(r"\$\{secret:([\w.-]+)\}")

# By a secret's name: a digest of its ciphertext, which shows that it was set anew but not to what.
type Revisions = Mapping[str, str]


def secret_names(texts: Iterable[str]) -> list[str]:
    return sorted({name for text in texts for name in SECRET.findall(text)})


def secrets_in(config: SubscriptionConfig | None) -> list[str]:
    return secret_names(variable.value for variable in config.env) if config else []


def fill(text: str, values: Mapping[str, str]) -> str:
    return SECRET.sub(lambda reference: values[reference[1]], text)


def fill_spec(spec: SubscriptionSpec, values: Mapping[str, str]) -> SubscriptionSpec:
    if not (spec.config and values):
        return spec
    env = tuple(replace(each, value=fill(each.value, values)) for each in spec.config.env)
    return replace(spec, config=replace(spec.config, env=env))
