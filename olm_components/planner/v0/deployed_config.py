"""Whether OLM has brought a change to an operator's Deployments.

A CSV goes on saying Succeeded until OLM notices that its Subscription's config, or the CSV itself,
has changed. Until then, only the Deployment tells that the old pods are still the ones that run.
"""

from collections.abc import Iterator
from typing import Any

from olm_components.model.manifest import Manifest, containers
from olm_components.model.v0.api import SubscriptionSpec
from olm_components.planner.v0.subscription_diff import config_meaning, normal

_OF_THE_POD = ("nodeSelector", "tolerations", "affinity", "volumes")
_OF_EACH_CONTAINER = ("env", "envFrom", "resources", "volumeMounts")


def has_variables(deployment: Manifest, spec: SubscriptionSpec) -> bool:
    """Tell whether it has the config's plain variables, which every release of OLM passes on."""
    wanted = (
        {each.name: each.value for each in spec.config.env if each.value} if spec.config else {}
    )
    return all(
        wanted.items() <= {each["name"]: each.get("value") for each in one.get("env", ())}.items()
        for one in deployment["spec"]["template"]["spec"]["containers"]
    )


def missing_config(deployment: Manifest, spec: SubscriptionSpec) -> Iterator[str]:
    """Yield the fields of the config that the Deployment's pods do not have."""
    config, pod = config_meaning(spec), normal(deployment["spec"]["template"]["spec"])
    for keys, holders in ((_OF_THE_POD, [pod]), (_OF_EACH_CONTAINER, pod["containers"])):
        for key in keys:
            if not all(_is_within(config.get(key), holder.get(key)) for holder in holders):
                yield key


def has_images(deployment: Manifest, csv: Manifest) -> bool:
    """Tell whether it runs the images that the CSV gives it."""
    name, pod = deployment["metadata"]["name"], deployment["spec"]["template"]["spec"]
    wanted = {each.get("image") for key, each in containers(csv) if key.startswith(f"{name}/")}
    return wanted <= {
        each["image"] for each in (*pod["containers"], *pod.get("initContainers", ()))
    }


def _is_within(wanted: Any, live: Any) -> bool:
    """OLM merges a config into what the CSV has, and the API server adds defaults."""
    if isinstance(wanted, dict):
        return all(_is_within(value, (live or {}).get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        return all(any(_is_within(item, each) for each in live or ()) for item in wanted)
    return wanted is None or bool(wanted == live)
