import json
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

from olm_components.model.errors import InputError
from olm_components.stack.json_schema import stack_schema
from olm_components.stack.load import load_stack, stack_files

STACK = """\
cluster: {context: dev}
olm: existing
catalogs:
  hub: {image: example.com/hub}
operators:
  app:
    catalog: hub
    channel: 4.10
    config:
      env: [{name: A, value: 010}, {name: B, value: no}]
      resources: {limits: {cpu: 0.5}}
"""
OVERLAY = """\
extends: [shared/base.yaml]
operators:
  app:
    channel: null
    config: {env: [{name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: C}]}
    after: [mine.yml]
"""


def load(project, text):
    project.write("stacks/dev.yaml", text)
    return load_stack(Path("stacks/dev.yaml")).declaration


def test_scalars_mean_what_was_typed(project):
    app = load(project, STACK).operators["app"]
    assert (app.channel, [each.value for each in app.config.env]) == ("4.10", ["010", "no"])
    assert app.config.resources.limits == {"cpu": "0.5"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(project, encoding):
    clean, file = load(project, STACK), Path("stacks/dev.yaml")
    file.write_bytes(STACK.replace("\n", "\r\n").encode(encoding))
    assert load_stack(file).declaration == clean


def test_extends_merges_mappings_and_named_lists_and_null_removes(project):
    project.write("stacks/shared/base.yaml", STACK + "    before: [a.yml]\n    after: [b.yml]\n")
    app = load(project, OVERLAY).operators["app"]
    assert [(e.name, e.value, bool(e.value_from)) for e in app.config.env] == [
        ("A", "010", False),
        ("B", "", True),
        ("C", "", False),
    ]
    assert (app.channel, app.before, app.after) == ("", ("shared/a.yml",), ("mine.yml",))


def test_a_base_that_two_layers_share_does_not_undo_the_first(project):
    project.write("stacks/base.yaml", STACK + "timeout: 1\nowner: base\n")
    project.write("stacks/a.yaml", "extends: base.yaml\ntimeout: 2\nowner: a\n")
    project.write("stacks/b.yaml", "extends: base.yaml\nowner: b\n")
    merged = load(project, "extends: [a.yaml, b.yaml]\n")
    assert (merged.timeout, merged.owner) == (2, "b")
    assert stack_files(Path()) == [Path("stacks/dev.yaml")]


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("    channel: b\n", "12: duplicate key 'channel', first on line 8"),
        ("    verison: 1.0.0\n", "12: unknown field operators.app.verison; did you mean version?"),
        ("    version: 1.0\n", "12: operators.app.version: '1.0' is neither a version"),
        ("    version: >=1.0.0\n", "12: not valid YAML"),
        ("    namespace: My_Team\n", "12: operators.app.namespace: 'My_Team' is not a Kubernetes"),
        ("    dependsOn: [ap]\n", "12: operators.app.dependsOn.0: no operator 'ap'"),
        ("    after: a.yml\n", "12: operators.app.after must be a list"),
        ("    onRemoval: {deleteCrds: true}\n", "12: operators.app.onRemoval.deleteCrds: deleting"),
        ("  web: {catalog: hbu}\n", "12: operators.web.catalog: no catalog 'hbu'"),
        ("  web: {}\n", "12: operators.web.catalog is required"),
        ("timeout: 0\n", "12: timeout must be more than 0"),
        (f"timeout: {'9' * 5000}\n", "12: timeout has too many digits"),
        (f"timeout: {'9' * 18}\n", "12: timeout must be at most 1,000,000,000"),
        ("timeout: 0x_\n", "12: timeout must be a whole number"),
        ('    before: ["a\\0"]\n', "12: a path cannot hold a NUL"),
        ('    after: ["/a\\0"]\n', "12: a path cannot hold a NUL"),
        ('extends: "a\\0"\n', "12: a path cannot hold a NUL"),
        ("block: [drfit]\n", "12: block.0: no finding has the code 'drfit'; did you mean drift?"),
        ("extends: gone.yaml\n", "12: extends stacks/gone.yaml, which is not a file"),
        ("---\na: b\n", "13: a second YAML document"),
        (f"owner: {'[' * 60}\n", "12: nested deeper than the limit"),
        ("#" * (1 << 20), " larger than the limit of 1 MiB"),
        ("<<<<<<< HEAD\nowner: a\n=======\nowner: b\n>>>>>>> b\n", "12: a merge conflict is left"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_names_the_file_the_line_and_the_cause(project, added, message):
    with pytest.raises(InputError) as caught:
        load(project, STACK + added)
    assert str(caught.value).startswith(f"stacks/dev.yaml:{message}")


def test_errors_in_a_base_and_loops_name_that_file(project):
    project.write("stacks/base.yaml", STACK + "tiemout: 5\n")
    with pytest.raises(InputError, match=r"^stacks/base.yaml:12: unknown field"):
        load(project, "extends: base.yaml\n")
    project.write("stacks/base.yaml", "\n# back\nolm: existing\nextends: dev.yaml\n")
    with pytest.raises(InputError, match=r"^stacks/base.yaml:3: extends loops: stacks/dev.yaml ->"):
        load(project, "extends: base.yaml\n")


def test_aliases_that_multiply_are_refused(project):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="aliases expand past"):
        load(project, "\n".join(["a0: &a0 x", *lines]))


def volumes(*sources):
    return "      volumes:\n" + "".join(f"      - {{a: {each}}}\n" for each in sources)


def test_aliases_count_by_the_length_of_their_text(project):
    levels = [f"&a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 6)]
    with pytest.raises(InputError, match=r"dev\.yaml:16: aliases expand past"):
        load(project, STACK + volumes(f"&a0 {'x' * 20_000}", *levels))


def test_aliases_count_towards_the_depth(project):
    levels = [f"&a{n} {'[' * 40}*a{n - 1}{']' * 40}" for n in range(1, 40)]
    with pytest.raises(InputError, match=r"dev\.yaml:15: nested deeper than the limit"):
        load(project, STACK + volumes("&a0 x", *levels))


def test_aliases_count_across_extends(project):
    for name in "abc":
        copies = ", ".join(f"{name}{n}: *a" for n in range(90))
        project.write(f"stacks/{name}.yaml", f"mirrors: {{{name}: &a {'x' * 100_000}, {copies}}}")
    with pytest.raises(InputError, match=r"dev\.yaml:12: with their aliases, .* 20 MB"):
        load(project, STACK + "extends: [a.yaml, b.yaml, c.yaml]\n")


def test_config_is_typed_as_a_manifest_is(project):
    source = "{defaultMode: 0o440, mode: 0440, optional: y, path: 12:30, key: 'y', size: .inf}"
    mounts = "      volumeMounts: [{name: y, mountPath: /a, readOnly: y}]\n"
    config = load(project, STACK + volumes(source) + mounts).operators["app"].config
    assert config.volumes[0]["a"] == {
        "defaultMode": 288,
        "mode": 288,
        "optional": True,
        "path": "12:30",
        "key": "y",
        "size": ".inf",
    }
    assert (config.volume_mounts[0].name, config.volume_mounts[0].read_only) == ("y", True)


def test_outside_config_a_timeout_may_be_minutes_and_seconds(project):
    assert load(project, STACK + "timeout: 10:30\n").timeout == 630


@pytest.mark.parametrize(
    "text", [STACK, OVERLAY, "", "olm: {version: 0.46}\ncatalogs: {hub: null}\nmirrors: null"]
)
def test_the_schema_takes_partial_files_nulls_and_unquoted_scalars(text):
    jsonschema_rs.validate(stack_schema(), yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "operator: {}",
        "operators: {app: {verison: 1.0.0}}",
        "operators: {app: {installPlanApproval: manual}}",
        "operators: {app: {config: {env: {A: b}}}}",
        "olm: exists",
    ],
)
def test_the_schema_marks_mistakes(text):
    assert not jsonschema_rs.is_valid(json.loads(json.dumps(stack_schema())), yaml.safe_load(text))


@pytest.mark.parametrize(
    ("added", "field"),
    [
        ("    chanel: a\n", ("operators", "app", "chanel")),
        ("    before: [a, {}]\n", ("operators", "app", "before", 1)),
        ("    dependsOn: [absent]\n", ("operators", "app", "dependsOn", 0)),
        ("  other: {}\n", ("operators", "other", "catalog")),
        ("timeout: 0\n", ("timeout",)),
    ],
)
def test_an_error_carries_the_path_of_its_field(project, added, field):
    with pytest.raises(InputError) as raised:
        load(project, STACK + added)
    assert raised.value.field == field
