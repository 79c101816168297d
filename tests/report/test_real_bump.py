"""The review of one pull request that bumps 12 operators from OperatorHub."""

import re

import msgspec
import pytest

from olm_components.catalog.reader import Reader
from olm_components.catalog.render import render
from olm_components.model.plan import Plan
from olm_components.report.markdown import render_markdown
from olm_components.report.outline import all_findings
from olm_components.report.preview import render_preview
from olm_components.report.text import render_text
from tests.cli.support import Folder, commit, git

BUMPS = {
    "argocd-operator": ("0.12.0", "0.15.0"),
    "authorino-operator": ("0.11.1", "0.16.0"),
    "cert-manager": ("1.13.3", "1.16.5"),
    "dns-operator": ("0.2.0", "0.6.0"),
    "etcd": ("0.9.0", "0.9.4"),
    "grafana-operator": ("5.17.0", "5.20.0"),
    "keycloak-operator": ("26.3.5", "26.4.5"),
    "limitador-operator": ("0.6.0", "0.11.0"),
    "prometheus": ("0.37.0", "0.70.0"),
    "rabbitmq-cluster-operator": ("2.13.0", "2.16.1"),
    "starboard-operator": ("0.7.0", "0.15.6"),
    "strimzi-kafka-operator": ("0.45.0", "0.48.0"),
}
SETTINGS = {"etcd": {"targetNamespaces": ["etcd"]}}


def write_catalog(bundles, file):
    """Embeds the manifests and also names an image, so that none is pulled or served inline."""
    opened = Reader(offline=True).open_path(bundles)

    def objects(bundle):
        contents = opened.contents(bundle)
        return [contents.csv, *contents.objects]

    with file.open("wb") as out:
        for package in opened.catalog.packages.values():
            for blob in render(package, objects):
                if blob["schema"] == "olm.bundle":
                    blob["image"] = f"example.com/bundles/{blob['name'].lower()}"
                out.write(msgspec.json.encode(blob) + b"\n")


def bumped(folder, real_data):
    """A project whose last commit has the old pins, and whose work tree has the new."""
    project = Folder(folder)
    write_catalog(real_data / "bundles/operatorhub", project.write("catalog/all.json", ""))
    git(folder, "init")
    project.stack("prod", pins(0))
    commit(folder)
    project.stack("prod", pins(1))
    return project


def pins(side):
    return {name: {"version": both[side], **SETTINGS.get(name, {})} for name, both in BUMPS.items()}


@pytest.fixture(scope="module")
def plan(tmp_path_factory, real_data):
    folder = tmp_path_factory.mktemp("bump")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        result = bumped(folder, real_data).run(
            "plan", "prod", "--from=git:HEAD", "-ojson", status=1
        )
    return msgspec.json.decode(result.stdout, type=Plan)


# Each blocker, irreversible step, new privilege and dropped API, by operator and code.
GRAVE = [
    ("authorino-operator", "crd-stored-version-removed"),
    ("prometheus", "selector-changed"),
    ("starboard-operator", "selector-changed"),
    ("authorino-operator", "undo-impossible"),
    ("starboard-operator", "rbac-sensitive"),
    ("prometheus", "registry-new"),
    ("authorino-operator", "crd-version-removed"),
    ("dns-operator", "crd-removed"),
    ("strimzi-kafka-operator", "crd-removed"),
]


def test_the_comments_first_screen_holds_all_that_is_grave(plan):
    lines = render_markdown(plan).splitlines()
    assert len(lines) < 80
    first = "\n".join(lines[:30]).partition("<details>")[0].splitlines()
    for name, code in GRAVE:
        assert sum(f"**{name}**" in line and f">{code}<" in line for line in first) == 1
    assert "mermaid" not in "".join(lines)


def test_the_terminal_counts_it_first_and_then_names_it(plan):
    text = render_text(plan, 80)
    lines = text.splitlines()
    assert len(lines) < 80
    assert max(map(len, lines)) <= 80
    assert "1 cannot be undone, 2 gain privileges, 3 lose APIs" in " ".join(lines[:5])
    items = [" ".join(item.split()) for item in re.split(r"\n {0,2}(?=\S)", text)]
    for name, code in GRAVE:
        assert sum(item.startswith(name) and item.endswith(f"[{code}]") for item in items) == 1


def test_the_storage_version_is_left_to_the_verdict(plan):
    assert "crd-storage-changed" in [each.code for each in all_findings(plan)]
    for view in (render_markdown(plan), render_text(plan, 80), render_preview(plan)):
        assert "crd-storage-changed" not in view


@pytest.mark.parametrize("alone", [False, True])
def test_strimzis_notice_and_dropped_crd_need_no_unfolding(plan, alone):
    if alone:
        strimzi = tuple(op for op in plan.operators if op.name == "strimzi-kafka-operator")
        plan = msgspec.structs.replace(plan, operators=strimzi, blocked=False)
    unfolded = render_markdown(plan).partition("<details>")[0]
    for view in (unfolded, " ".join(render_text(plan, 80).split()), render_preview(plan)):
        assert "Support for ZooKeeper-based clusters" in view
        assert "no longer has kafkamirrormakers.kafka.strimzi.io" in view
    assert "2025-09-25" in render_markdown(plan)
