"""TLS that trusts the authorities that kubectl and Docker trust."""

import ssl


def client_context(authority: str | None = None) -> ssl.SSLContext:
    """Verify chains and host names against the `authority` file, or else the system's.

    Python's strict mode is off, because it refuses certificates without key identifiers. Many
    company authorities and older clusters have such certificates, and Go accepts them.
    """
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # As in Go and urllib3, only a subject alternative name counts.
    context.hostname_checks_common_name = False
    return context
