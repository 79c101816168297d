"""What a team says about findings: which it accepts, and which must block."""

from olm_components.model.kubernetes import Fields


class Acceptance(Fields, frozen=True):
    code: str
    version: str
