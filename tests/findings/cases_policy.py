"""What policy.yaml forbids, and changes to the rules themselves."""

from olm_components.testing.builder import OPERATOR_IMAGE
from tests.findings.cases_workloads import may
from tests.findings.support import case

ACCEPTED = {"code": "host-access", "version": "1.0.0"}


@case("registry-not-allowed", "error", "Uses 1 image from example.com", "example.com/app:2")
def moves_to_another_registry(site, cause):
    site.project.write("policy.yaml", "allowedRegistries: [registry.k8s.io]")
    site.upgrade({}, {"image": "example.com/app:2" if cause else OPERATOR_IMAGE})
    return site.plan()


@case("registry-not-allowed", "error", "Its config names 1 image from example.com")
def overrides_an_operand(site, cause):
    site.project.write("policy.yaml", "allowedRegistries: [registry.k8s.io]")
    image = "example.com/db:1" if cause else OPERATOR_IMAGE
    site.settled(config={"env": [{"name": "RELATED_IMAGE_DB", "value": image}]})
    return site.plan()


@case("digest-missing", "error", "Already uses 1 image by tag", OPERATOR_IMAGE)
def runs_by_tag(site, cause):
    site.project.write("policy.yaml", f"requireDigests: {cause}")
    site.settled()
    return site.plan()


@case("rbac-sensitive", "error", "Already has cluster-wide access to Secrets")
def keeps_what_the_policy_blocks(site, cause):
    """A stack's own `block` judges only what changes."""
    site.project.write("policy.yaml", "block: [rbac-sensitive]" * cause)
    site.upgrade(may("get", "secrets"), may("get", "secrets"), stack={"block": ["rbac-sensitive"]})
    return site.plan()


@case("reason-missing", "error", "host-access for 1.0.0")
def accepts_without_a_reason(site, cause):
    site.project.write("policy.yaml", "requireReason: true")
    site.settled(accept=[ACCEPTED | {"reason": " " if cause else "reads the node's logs"}])
    return site.plan()


@case("policy-changed", "warning", "policy.yaml no longer blocks host-access")
def loses_its_policy(site, cause):
    file = site.project.write("policy.yaml", "block: [host-access]")
    site.fresh()
    site.commit()
    if cause:
        file.unlink()
    return site.plan("--from", "git:HEAD")


@case("policy-changed", "warning", "The stack file no longer blocks host-access")
def drops_its_own_block(site, cause):
    site.fresh()
    site.declare(stack={"block": ["host-access"]})
    site.commit()
    site.declare(stack={"block": [] if cause else ["host-access"]})
    return site.plan("--from", "git:HEAD")


@case("acceptance-changed", "info", "until 2999-01-01", "it was until 2998-01-01")
def extends_an_acceptance(site, cause):
    site.fresh()
    site.declare(accept=[ACCEPTED | {"expires": "2998-01-01"}])
    site.commit()
    site.declare(accept=[ACCEPTED | {"expires": "2999-01-01" if cause else "2998-01-01"}])
    return site.plan("--from", "git:HEAD")
