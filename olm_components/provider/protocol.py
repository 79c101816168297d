"""pulumi-resource-olm, as Pulumi starts it. Every run waits for this, so it must be quick."""

import sys

from olm_components.files.collector import collect_rarely_until_exit


def main() -> None:
    engine = next((argument for argument in reversed(sys.argv[1:]) if ":" in argument), None)
    if engine is None:
        sys.exit("pulumi-resource-olm is a Pulumi plugin; Pulumi starts it by itself")
    collect_rarely_until_exit()
    # Only now, since loading Pulumi and the Kubernetes client is most of the start.
    from olm_components.provider.servicer import serve

    serve(engine)
