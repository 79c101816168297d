"""What a team says about findings: which it accepts, and which must block."""

from datetime import date
from typing import Annotated

from msgspec import Meta

from olm_components.model.kubernetes import Fields

# Days stay text, as they are in YAML and in Pulumi's inputs. Written so, they sort as dates do.
_DAY = r"\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2\d)|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31)"
Day = Annotated[str, Meta(extra={"pattern": f"(?a){_DAY}", "meaning": "a day such as 2027-06-30"})]
_PLACE = r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+)(:\d+)?(/[a-z0-9][a-z0-9._-]*)*/?"
_PLACE_MEANING = "a registry's host with an optional path, such as quay.io/strimzi"
Place = Annotated[str, Meta(extra={"pattern": _PLACE, "meaning": _PLACE_MEANING})]


class Acceptance(Fields, frozen=True):
    code: str
    version: str
    reason: str = ""
    # The last day on which it counts, in UTC.
    expires: Day = ""

    def has_expired(self, today: date) -> bool:
        return bool(self.expires) and self.expires < today.isoformat()


class Policy(Fields, frozen=True):
    """The rules of policy.yaml, which hold for every stack and component of a Pulumi project."""

    # Finding codes that block although they would only warn.
    block: tuple[str, ...] = ()
    # Where operators' images may come from. None allows any place.
    allowed_registries: tuple[Place, ...] | None = None
    require_digests: bool = False
    # Of every acceptance.
    require_reason: bool = False

    @property
    def judges_bundles(self) -> bool:
        """Whether the bundles of operators that stay as they are must be read too."""
        return bool(self.block or self.allowed_registries is not None or self.require_digests)


NO_POLICY = Policy()
