"""What can be known of a stack's secrets without the key to them."""

from pathlib import Path

from olm_components.model.kubernetes import digest_of
from olm_components.stack.load import MAX_BYTES
from olm_components.stack.tree import read_tree


def secret_revisions(stack_file: Path) -> dict[str, str]:
    """Return a digest of each ciphertext in the Pulumi settings beside a stack file, by name.

    It changes whenever the secret is set, which lets a plan show that without the passphrase.
    """
    file = stack_file.with_name(f"Pulumi.{stack_file.name}")
    config = read_tree(file, MAX_BYTES).get("config") if file.exists() else None
    entries = config.value if config and isinstance(config.value, dict) else {}
    return {
        key.rpartition(":")[2]: digest_of(secure.value)
        for key, node in entries.items()
        if (secure := node.get("secure")) and isinstance(secure.value, str)
    }
