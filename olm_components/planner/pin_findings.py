"""What a plan says, under either OLM, of a pin that it may not follow."""

from olm_components.model.codes import finding
from olm_components.model.plan import Finding

PAUSED = finding("paused", "Its namespace is paused, and is left as it is.")
PAUSED_REMOVAL = finding(
    "paused-removal", "Its namespace is paused. Keep its entry, or end the pause."
)


def below_installed(pin: str, installed: str, more: str = "", consent: str = "") -> Finding:
    """`consent` says how to allow the reinstall, for an operator without an entry of its own."""
    consent = consent or f"add `allowReinstall: {pin}`"
    return finding(
        "downgrade",
        f"{pin} is below the installed {installed}, and OLM only moves forward.{more} "
        f"Pin {installed} to keep it; or, to remove it and install {pin} over its "
        f"CRDs and custom resources, {consent}.",
    )
