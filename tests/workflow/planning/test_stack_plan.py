"""Transitions between two declarations, planned with no cluster."""

import subprocess

import msgspec
import pytest
import yaml

from olm_components.model.errors import OlmError
from olm_components.stack.load import load_stack
from olm_components.stack.lock import read_lock, write_lock
from olm_components.testing.builder import bundle, chain, write_catalog
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning import saved
from olm_components.workflow.planning.baselines import baseline_named
from olm_components.workflow.planning.stack_plan import plan_stack


@pytest.fixture
def change(tmp_path, monkeypatch):
    """Commits one declaration, writes another, and plans the second against the first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file = tmp_path / "repo/dev.yaml"

    def declare(operators):
        entries = {name: {"catalog": "c"} | each for name, each in operators.items()}
        head = {"cluster": {"context": "x"}, "olm": "existing", "catalogs": {"c": {"path": "c"}}}
        file.write_text(yaml.safe_dump(head | {"operators": entries}))
        stack = load_stack(file)
        locked = LockedStack.relock(stack, Access.of(stack, True), read_lock(stack.lock_file))
        write_lock(stack.lock_file, locked.lock)
        return locked

    def planned(bundles, before, after):
        write_catalog(bundles, file.parent / "c")
        declare(before)
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for words in (["init"], ["add", "."], [*identity, "commit", "--allow-empty", "-m", "x"]):
            subprocess.run(["git", *words], cwd=file.parent, check=True, capture_output=True)
        locked = declare(after)
        with baseline_named(locked, "git:HEAD") as (baseline, _):
            return plan_stack(locked, baseline)

    return planned


def summary(planned):
    return [
        (each.name, str(each.action), each.from_, [hop.version for hop in each.hops])
        for each in planned.plan.operators
    ]


def codes(planned):
    return {found.code for each in planned.plan.operators for found in each.findings}


def test_the_same_declaration_changes_nothing(change):
    same = {"a": {"version": "1.0.0", "config": {"env": [{"name": "A", "value": "b"}]}}}
    planned = change(chain("a", "1.0.0", "1.1.0"), same, same)
    assert summary(planned) == [("a", "unchanged", "1.0.0", [])]
    assert planned.plan.findings == ()
    assert not planned.work.goals["a"].pending


def test_a_config_change_names_its_variables_and_not_their_values(change):
    env = [{"name": "TOKEN", "value": "hunter2"}]
    planned = change(chain("a", "1.0.0"), {"a": {}}, {"a": {"config": {"env": env}}})
    assert summary(planned) == [("a", "reconfigure", "1.0.0", [])]
    text = msgspec.json.encode(planned.plan).decode()
    assert "env (TOKEN)" in text
    assert "hunter2" not in text


def test_a_dependency_moves_only_as_far_as_it_must(change):
    bundles = [
        bundle("a", "1.0.0", requires={"lib": "<2.0.0"}),
        bundle("a", "2.0.0", replaces="1.0.0", requires={"lib": ">=2.0.0"}),
        chain("lib", "1.0.0", "2.0.0"),
    ]
    planned = change(bundles, {"a": {"version": "1.0.0"}}, {"a": {"version": "2.0.0"}})
    assert summary(planned) == [
        ("lib", "upgrade", "1.0.0", ["2.0.0"]),
        ("a", "upgrade", "1.0.0", ["2.0.0"]),
    ]
    assert [len(step) for step in planned.work.goals["a"].steps] == [2]


def test_dependents_are_removed_before_their_dependencies(change):
    bundles = [
        bundle("z", "1.0.0", requires={"b": ">=1.0.0"}),
        bundle("b", "1.0.0", requires={"m": ">=1.0.0"}),
        bundle("m", "1.0.0"),
    ]
    planned = change(bundles, {"z": {}}, {})
    assert [each.package for each in planned.work.preparation.uninstall] == ["z", "b", "m"]


def test_going_back_needs_leave_for_that_very_version(change):
    bundles, before = chain("a", "1.0.0", "1.1.0", "1.2.0"), {"a": {"version": "1.2.0"}}
    refused = change(bundles, before, {"a": {"version": "1.0.0", "allowReinstall": "1.1.0"}})
    assert refused.plan.blocked
    assert "downgrade" in codes(refused)
    allowed = change(bundles, before, {"a": {"version": "1.0.0", "allowReinstall": "v1.0.0"}})
    assert summary(allowed) == [("a", "install", "1.2.0", ["1.0.0"])]
    assert [each.returning for each in allowed.work.preparation.uninstall] == [True]


def test_an_overly_wide_skip_range_is_no_way_down(change):
    bundles = [bundle("a", "1.0.0", skip_range=">=0.1.0"), bundle("a", "2.0.0", replaces="1.0.0")]
    planned = change(bundles, {"a": {"version": "2.0.0"}}, {"a": {"version": "1.0.0"}})
    assert "downgrade" in codes(planned)


def test_a_move_cannot_hide_a_downgrade_or_delete_data(change):
    policy = {"onRemoval": {"deleteCustomResources": True}}
    bundles, before = chain("a", "1.0.0", "1.1.0"), {"a": {"version": "1.1.0"} | policy}
    lower = change(bundles, before, {"a": {"version": "1.0.0", "namespace": "new"}})
    assert "downgrade" in codes(lower)
    same = change(bundles, before, {"a": {"version": "1.1.0", "namespace": "new"}})
    assert not same.plan.blocked
    assert "removal-deletes" not in codes(same)


def test_a_saved_plan_holds_only_for_the_same_course(change, tmp_path):
    bundles, before = chain("a", "1.0.0", "1.1.0", "1.2.0"), {"a": {"version": "1.0.0"}}
    reviewed = change(bundles, before, {"a": {"version": "1.1.0"}}).plan
    saved.save_plan(tmp_path / "plan", reviewed)
    saved.hold_to(tmp_path / "plan", reviewed)
    with pytest.raises(OlmError, match=r"is now upgrade 1\.0\.0 -> 1\.1\.0 -> 1\.2\.0"):
        saved.hold_to(tmp_path / "plan", change(bundles, before, {"a": {"version": "1.2.0"}}).plan)
    with pytest.raises(OlmError, match="not made against this cluster"):
        saved.hold_to(tmp_path / "plan", msgspec.structs.replace(reviewed, cluster_uid="other"))
