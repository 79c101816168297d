"""policy.yaml, against a bundle that takes all that it can, and stacks that try to let it in."""

import pytest

from olm_components.testing.builder import bundle
from tests.cli.support import commit, git

SINCE = ("plan", "dev", "--from", "git:HEAD")
BLOCK = "block: [rbac-sensitive, host-access]\n"


def rule(group, resources, verb, **more):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": [verb], **more}


GREEDY = [
    rule("", "pods pods/exec serviceaccounts/token nodes/proxy", "create"),
    rule("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "create"),
    rule(
        "security.openshift.io", "securitycontextconstraints", "use", resourceNames=["privileged"]
    ),
]
GAINS = [
    "workload creation",
    "exec in pods",
    "token creation",
    "nodes/proxy",
    "control of admission webhooks",
    "use of the privileged SCC",
]


def declare(project, version="1.1.0", accept=(), **more):
    project.stack("dev", {"app": {"version": version, "accept": list(accept)}}, **more)


def accepted(version="1.1.0", **terms):
    return [{"code": "rbac-sensitive", "version": version, **terms}]


@pytest.fixture
def greedy(project):
    """1.0.0 is committed, and the work tree pins the 1.1.0 that takes it all."""
    taking = {"cluster_permissions": GREEDY, "image": "quay.io/stranger/app:latest"}
    project.catalog(
        bundle("app", "1.0.0", image="quay.io/maker/app@sha256:" + "a" * 64),
        bundle("app", "1.1.0", replaces="1.0.0", **taking),
        bundle("app", "1.2.0", replaces="1.1.0", **taking),
    )
    declare(project, "1.0.0")
    git(project.path, "init")
    commit(project.path)
    declare(project)
    return project


def of_severity(plan, severity):
    findings = [*plan["findings"], *plan["operators"][0]["findings"]]
    return {each["code"]: each["message"] for each in findings if each["severity"] == severity}


def errors(project):
    return of_severity(project.json(*SINCE, status=1), "error")


def shown(project, *options, status=0):
    return " ".join(project.run(*SINCE, *options, status=status).stdout.split())


def test_without_a_policy_each_gain_is_a_warning_on_the_first_screen(greedy):
    assert of_severity(greedy.json(*SINCE), "warning").keys() == {"rbac-sensitive", "registry-new"}
    for text in (shown(greedy), shown(greedy, "-o", "markdown").partition("<details>")[0]):
        assert [gain for gain in (*GAINS, "quay.io/stranger") if gain not in text] == []


def test_the_policy_blocks_the_permissions_the_registry_and_the_tag(greedy):
    greedy.write("policy.yaml", BLOCK + "allowedRegistries: [quay.io/maker]\nrequireDigests: true")
    found = errors(greedy)
    assert found.keys() == {"rbac-sensitive", "registry-not-allowed", "digest-missing"}
    assert all(gain in found["rbac-sensitive"] for gain in GAINS)


@pytest.mark.parametrize("own", [[], None, ["crd-removed"]])
@pytest.mark.parametrize("where", ["policy.yaml", "stacks/base.yaml"])
def test_a_child_cannot_lift_a_block(greedy, where, own):
    greedy.write("stacks/base.yaml", "timeout: 60")
    greedy.write(where, BLOCK)
    declare(greedy, extends="base.yaml", block=own)
    assert errors(greedy).keys() == {"rbac-sensitive"}


def test_an_acceptance_lifts_it_until_it_expires(greedy):
    greedy.write("policy.yaml", BLOCK)
    declare(greedy, accept=accepted(reason="debugs pods", expires="2999-01-01"))
    assert not greedy.json(*SINCE)["blocked"]
    declare(greedy, accept=accepted(reason="debugs pods", expires="2020-01-01"))
    assert "expired on 2020-01-01" in errors(greedy)["rbac-sensitive"]


def test_a_new_policy_and_a_new_acceptance_lead_the_review_and_stand_once(greedy):
    greedy.write("policy.yaml", BLOCK)
    declare(greedy, accept=accepted(reason="debugs pods", expires="2999-01-01"))
    for output in ("text", "markdown"):
        text = shown(greedy, "-o", output).partition("<details>")[0]
        parts = ["The rules change", "policy.yaml now blocks", "Newly accepts", "exec in pods"]
        assert sorted(parts, key=text.index) == parts
        assert text.count("debugs pods") == text.count("2999-01-01") == 1


def test_a_new_policy_judges_what_already_runs(greedy):
    commit(greedy.path)
    assert greedy.json(*SINCE)["operators"][0]["findings"] == []
    greedy.write("policy.yaml", BLOCK)
    assert "Blocks app 1.1.0: Already has use of the privileged SCC" in shown(greedy, status=1)
    declare(greedy, accept=accepted(expires="2999-01-01"))
    commit(greedy.path)
    assert greedy.json(*SINCE)["operators"][0]["action"] == "unchanged"
    assert "already runs: 1 finding. The first acceptance to expire lasts until 2999" in shown(
        greedy
    )


def test_an_acceptance_covers_what_it_let_in_through_later_upgrades_until_it_expires(greedy):
    greedy.write("policy.yaml", BLOCK)
    declare(greedy, accept=accepted(expires="2999-01-01"))
    commit(greedy.path)
    declare(greedy, "1.2.0", accepted(expires="2999-01-01"))
    assert "No new privileges, 1 routine." in shown(greedy)
    declare(greedy, "1.2.0", accepted(expires="2020-01-01"))
    assert "for 1.1.0 expired" in errors(greedy)["rbac-sensitive"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nblock: [rbac-sensitiv]", "policy.yaml:2: block: no finding has the code"),
        ("\nblocks: []", "policy.yaml:2: unknown field blocks; did you mean block?"),
        ("\nallowedRegistries: [https://quay.io]", "policy.yaml:2: allowedRegistries[0]"),
        ("\nallowedRegistries: [quay.io/*]", "is not a registry's host"),
        ("\nrequireDigests: maybe", "policy.yaml:2: requireDigests must be true or false"),
        ("- block", "policy.yaml:1: the file must be a mapping"),
    ],
)
def test_a_faulty_policy_stops_the_plan_but_not_the_change_that_mends_it(greedy, text, cause):
    (greedy.path / "policy.yaml").write_text(text)
    assert cause in greedy.refused(*SINCE)
    commit(greedy.path)
    greedy.write("policy.yaml", "requireReason: true")
    assert "policy.yaml now requires a reason" in shown(greedy)


def test_a_policy_that_cannot_be_read_is_not_taken_for_none(greedy):
    misnamed = greedy.write("policy.yml", BLOCK)
    assert "name it policy.yaml" in greedy.refused(*SINCE)
    misnamed.unlink()
    (greedy.path / "policy.yaml").symlink_to("missing.yaml")
    assert "policy.yaml" in greedy.refused(*SINCE)


def test_a_policy_from_windows_reads_like_any_other(greedy):
    (greedy.path / "policy.yaml").write_bytes(b"\xef\xbb\xbfblock:\r\n  - rbac-sensitive\r\n")
    assert errors(greedy).keys() == {"rbac-sensitive"}


@pytest.mark.parametrize("day", ["30.06.2027", "2027-06-31", "2027-6-1", "never"])
def test_an_expiry_must_be_a_day(greedy, day):
    file = greedy.path / "stacks/dev.yaml"
    entry = f"accept: [{{code: host-access, version: 1.1.0, expires: {day}}}]"
    file.write_text(file.read_text().replace("accept: []", entry))
    assert f"expires: {day!r} is not a day such as" in greedy.refused(*SINCE)


def test_a_change_to_the_policy_alone_is_reviewed_in_ci(greedy):
    greedy.write("policy.yaml", "requireReason: true")
    before = commit(greedy.path)
    greedy.write("policy.yaml", "")
    commit(greedy.path)
    assert "no longer requires a reason" in greedy.run("ci", "plan", "--since", before).stdout
