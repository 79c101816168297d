"""What is recorded on objects in the cluster, which is a rollout's only memory."""

import msgspec

from olm_components.model.kubernetes import Fields, Object

# Which stack manages the object: "<project>/<stack>".
OWNER = "olm-components.io/owner"
# Which Pulumi resource may delete it. After a rename the old one no longer matches.
CLAIM = "olm-components.io/claim"
# A digest of what was last written, which tells drift from a new declaration.
APPLIED = "olm-components.io/applied"
# On a Subscription: a `Removal` as JSON; the packages that need it; the keys of its declared
# labels; its operator's `before` and `after` objects; and digests of the secrets in its config.
ON_REMOVAL = "olm-components.io/on-removal"
REQUIRED_BY = "olm-components.io/required-by"
LABELS = "olm-components.io/labels"
OBJECTS = "olm-components.io/objects"
SECRETS = "olm-components.io/secrets"
# Its value is a time. Changing it makes OLM look at the object again.
PROMPT = "olm-components.io/prompt"
# On a ClusterExtension: the bundle at which its last rollout was to end.
HEADING = "olm-components.io/heading"
# What we and pulumi-kubernetes add to a declared object's annotations starts with one of these.
MARK_PREFIXES = ("olm-components.io/", "pulumi.com/")


class Removal(Fields, frozen=True):
    """What goes with an operator beyond its Subscription and CSV."""

    delete_custom_resources: bool = False
    delete_crds: bool = False
    delete_namespace: bool = False


def owner_of(each: Object) -> str:
    return each.metadata.annotations.get(OWNER, "")


def removal_of(each: Object) -> Removal:
    return msgspec.json.decode(each.metadata.annotations.get(ON_REMOVAL, "{}"), type=Removal)


def recorded(each: Object, annotation: str) -> tuple[str, ...]:
    """Return the names that an annotation lists."""
    return tuple(filter(None, each.metadata.annotations.get(annotation, "").split(",")))


def dependents_of(each: Object) -> tuple[str, ...]:
    return recorded(each, REQUIRED_BY)


# The names under which a run reserves what it is about to own.
OLM_KEY = "OLM"


def catalog_key(namespace: str, name: str) -> str:
    return f"CatalogSource {namespace}/{name}"


def operator_key(namespace: str, package: str) -> str:
    return f"operator {namespace}/{package}"
