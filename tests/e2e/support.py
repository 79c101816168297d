"""A stack with one catalog, and the questions that tests ask of its cluster."""

import base64
import contextlib
import re
import threading

import yaml

from olm_components.cluster import kinds
from olm_components.cluster.watch import Scope, Watch
from olm_components.testing.builder import chain


class Site:
    def __init__(self, project, name):
        self.project, self.name = project, name
        self.cluster, self.client, self.olm = (
            project.cluster,
            project.cluster.client,
            project.cluster.olm,
        )
        self.catalog, self.sections = {}, {}
        project.stack = name

    def csv(self, version, package=None):
        return f"{package or self.name}.v{version}"

    def publish(self, *bundles, inline=True):
        """Versions stand for a chain of this site's package."""
        versions = [each for each in bundles if isinstance(each, str)]
        members = [*chain(self.name, *versions), *(b for b in bundles if not isinstance(b, str))]
        self.catalog["image"] = self.cluster.publish(members, f"{self.name}:latest", inline)
        return self.catalog["image"]

    def write(self, version=None, others=None, **entry):
        """Declares this site's operator at a version, and `others` beside it."""
        operators = {self.name: {"version": version, **entry}} if version else {}
        operators |= others or {}
        operators = {name: {"catalog": self.name, **each} for name, each in operators.items()}
        sections = {"catalogs": {self.name: self.catalog}, "operators": operators, "timeout": 180}
        self.project.write_stack(**sections | self.sections)

    def declare(self, *arguments, update=False, **entry):
        self.write(*arguments, **entry)
        self.project.lock(*["--update"] * update)

    def up(self, *arguments, check=True):
        return self.project.up("--skip-preview", *arguments, check=check)

    def deploy(self, *arguments, **entry):
        self.declare(*arguments, **entry)
        return self.up()

    def refused(self, *arguments):
        result = self.up(*arguments, check=False)
        assert result.status != 0, result.output
        assert "Traceback" not in result.output, result.output
        return flat(result.output)

    def _by_name(self, command):
        result = self.project.olmctl(command, self.project.stack, "-o", "json", check=False)
        assert result.stdout, result.stderr
        return {each["name"]: each for each in result.json()["operators"]}

    def plan(self, name=None):
        return self._by_name("plan")[name or self.name]

    def status(self, name=None):
        return self._by_name("status")[name or self.name]

    def drift(self):
        """The exit status of `olmctl ci drift`, and every finding's message."""
        result = self.project.olmctl("ci", "drift", self.project.stack, "-o", "json", check=False)
        assert result.stdout, result.stderr
        plan = result.json()
        findings = [*plan["findings"], *(f for each in plan["operators"] for f in each["findings"])]
        return result.status, " ".join(each["message"] for each in findings)

    def edit(self, kind, name, patch, namespace=None):
        """Patches an object as a person with kubectl would."""
        path = f"{kind.path(namespace or self.name, name)}?fieldManager=kubectl-edit"
        return self.client.request("PATCH", path, patch, "application/merge-patch+json")

    def start_up(self):
        return self.project.start_pulumi("up", "--yes", "--skip-preview")

    def assert_at(self, version, *others, namespace=None):
        self.olm.assert_installed(namespace or self.name, self.csv(version), *others)

    def assert_clean(self):
        self.project.preview("--expect-no-changes")

    def get(self, kind, name=None, namespace=None):
        return self.client.get(kind, name or self.name, namespace or self.name)

    def patch(self, kind, patch):
        return self.client.patch(kind, self.name, self.name, patch)

    def pods(self):
        """A Deployment counts as rolled out while its old pod is still ending."""
        found = (each["metadata"] for each in self.client.list(kinds.POD, self.name))
        return {each["uid"] for each in found if "deletionTimestamp" not in each}

    @property
    def widgets(self):
        return kinds.Kind(f"{self.name}.example.com/v1", "Widget", "widgets")

    def widget(self, name, **fields):
        head = {"apiVersion": self.widgets.api_version, "kind": "Widget"}
        return head | {"metadata": {"name": name, "namespace": self.name}} | fields

    @contextlib.contextmanager
    def watching(self, namespace=None):
        """Yields the name of every CSV that is ever seen in the namespace, in order."""
        seen, stop = [], threading.Event()
        scope = Scope(kinds.CSV, namespace or self.name, "!olm.copiedFrom")
        with Watch(self.client, scope) as mirror:

            def note():
                for _ in mirror.changes(3600, stop.is_set):
                    names = [each["metadata"]["name"] for each in mirror.objects(kinds.CSV)]
                    seen.extend(name for name in names if name not in seen)

            thread = threading.Thread(target=note)
            thread.start()
            try:
                yield seen
            finally:
                stop.set()
                thread.join()

    def clear(self):
        """Leftover operators and catalogs would slow the shared cluster's OLM down."""
        for each in self.client.list(kinds.NAMESPACE):
            if each["metadata"]["name"].startswith(self.name):
                self.olm.delete_namespace(each["metadata"]["name"])
        for kind in (kinds.CATALOG_SOURCE, kinds.DEPLOYMENT):
            for each in self.client.list(kind, "olm"):
                if self.name in each["metadata"]["name"]:
                    self.client.delete(kind, each["metadata"]["name"], "olm")


def environment(site, deployment=None, namespace=None):
    pod = site.get(kinds.DEPLOYMENT, deployment, namespace)["spec"]["template"]["spec"]
    return {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}


def secret(name, value):
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
    return head | {"stringData": {"password": value}}


def settings(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}}


def assert_kept_secret(project, value):
    """It is in no file of the project, its state and cache included, and in no command's output."""
    files = (each for each in project.folder.rglob("*") if each.is_file())
    texts = {str(each): each.read_bytes() for each in files if "plugins" not in each.parts}
    texts |= {f"command {n}": each.output.encode() for n, each in enumerate(project.commands)}
    assert any(name.endswith(f"{project.stack}.json") for name in texts)
    for spelling in (value.encode(), base64.b64encode(value.encode())):
        assert [name for name, text in texts.items() if spelling in text] == []


def flat(text):
    return re.sub(r"\s+", " ", text)


def codes(operator):
    return {each["code"] for each in operator["findings"]}


def hops(operator):
    return [each["version"] for each in operator["hops"]]


def suggested(operator):
    """The edits that the plan's errors name."""
    errors = (each["message"] for each in operator["findings"] if each["severity"] == "error")
    edits = (yaml.safe_load(re.search("`(accept: .*?)`", message)[1]) for message in errors)
    return [entry for edit in edits for entry in edit["accept"]]
