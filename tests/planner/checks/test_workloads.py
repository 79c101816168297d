from olm_components.planner.checks.workloads import workload_findings
from tests.planner.checks.support import codes, contents, only


def compare(old, new):
    return list(workload_findings(old.csv, new.csv))


def pod_of(bundle):
    return bundle.csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]


def hooked(group="demo.example.com", resources=("widgets",), **fields):
    rule = {"apiGroups": [group], "resources": list(resources), "operations": ["CREATE"]}
    hook = {"type": "MutatingAdmissionWebhook", "generateName": "m", "rules": [rule], **fields}
    return contents(spec={"webhookdefinitions": [hook]})


def test_host_access_warns_when_it_is_new():
    new = contents()
    pod_of(new).update(hostNetwork=True, volumes=[{"hostPath": {"path": "/run"}}])
    pod_of(new)["initContainers"] = [{"name": "init", "securityContext": {"privileged": True}}]
    assert only(compare(contents(), new), "host-access").details == (
        "demo: hostNetwork",
        "demo: hostPath /run",
        "demo/init: privileged",
    )
    assert compare(new, new) == compare(new, contents()) == []


def test_a_renamed_deployment_gains_no_access():
    old, new = contents(package="a"), contents(package="b")
    pod_of(old)["hostPID"] = True
    pod_of(new).update(hostPID=True, hostNetwork=True)
    assert only(compare(old, new), "host-access").details == ("b: hostNetwork",)


def test_environment_values_are_not_shown():
    new = contents()
    pod_of(new)["containers"][0]["env"] = [{"name": "TOKEN", "value": "s3cret"}]
    assert compare(contents(), new) == []


def test_webhooks_are_compared_by_meaning():
    same = hooked(resources=["b", "a"], failurePolicy="Fail", containerPort=443)
    assert compare(hooked(resources=["a", "b"]), same) == []
    (found,) = compare(hooked(failurePolicy="Ignore"), hooked(resources=["widgets", "gadgets"]))
    assert found.details == (
        "MutatingAdmissionWebhook m: failurePolicy Ignore → Fail",
        "MutatingAdmissionWebhook m: rules none → CREATE gadgets.demo.example.com",
    )


def test_only_a_webhook_on_foreign_resources_warns():
    assert codes(compare(contents(), hooked())) == ["webhooks-changed"]
    assert codes(compare(contents(), hooked("", ["pods"])), "warning") == ["webhook-intercepts"]


def test_api_services():
    owned = [{"group": "metrics.example.com", "version": "v1", "kind": "Reading"}]
    (found,) = compare(contents(), contents(spec={"apiservicedefinitions": {"owned": owned}}))
    assert found.details == ("adds Reading in metrics.example.com/v1",)


def test_a_selector_is_named_and_only_its_loss_warns():
    every = hooked("", ["pods"], objectSelector={"matchLabels": {}})
    some = hooked("", ["pods"], objectSelector={"matchLabels": {"inject": "yes"}})
    assert only(compare(contents(), some), "webhook-intercepts").details == (
        "CREATE pods (failurePolicy Fail, limited by objectSelector)",
    )
    assert codes(compare(every, some), "warning") == []
    assert codes(compare(some, every), "warning") == ["webhook-intercepts"]
