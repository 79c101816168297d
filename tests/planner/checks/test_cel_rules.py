import pytest

from olm_components.planner.checks.schemas import Effect, compare_schemas
from tests.planner.checks.support import obj

TEXT = {"type": "string"}
FIELDS = {
    "mode": TEXT | {"enum": ["fast", "slow"]},
    "size": {"type": "integer", "minimum": 1},
    "color": TEXT | {"enum": ["red"]},
    "note": TEXT,
    "store": obj(path=TEXT),
    "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}
ADDED = {
    "cache": TEXT,
    "tier": TEXT | {"default": "gold"},
    "store": obj(path=TEXT, bucket=TEXT),
    "free": FIELDS["free"] | {"properties": {"key": TEXT}},
}


def warns(rule):
    earlier = "self.size < 9 || has(self.note) && self.note != ''"
    old = obj(["mode", "size"], **FIELDS) | {"x-kubernetes-validations": [{"rule": earlier}]}
    new = obj(["mode", "size"], **FIELDS | ADDED) | {"x-kubernetes-validations": [{"rule": rule}]}
    return Effect.RULED in [each.effect for each in compare_schemas(old, new, "spec")]


@pytest.mark.parametrize(
    "rule",
    [
        "!has(self.cache) || self.size > 2",
        "!(has(self.cache) && has(self.note))",
        "(!has(self.cache) && !has(oldSelf.cache)) || self.cache == oldSelf.cache",
        "(!has(self.store) || !has(self.store.bucket)) || self.size == 1",
        "self.mode != 'turbo'",
        "self.mode in ['fast', 'slow', 'turbo']",
        "!has(self.color) || self.color == 'red'",
        "self.note == 'x' || has(self.mode)",
        "self.size > 0",
        "self.size < 9 || (has(self.note) && self.note != '') || self.mode == 'slow'",
    ],
)
def test_a_rule_that_every_old_resource_meets_does_not_warn(rule):
    assert not warns(rule)


@pytest.mark.parametrize(
    "rule",
    [
        "has(self.cache)",
        "!has(self.note) || self.size > 2",
        "!has(self.note) || !has(self.note)",
        "!has(self.tier) || self.size > 2",
        "!has(self.free) || !has(self.free.key)",
        "!has(self.store.bucket)",
        "self.color == 'red'",
        "self.mode != 'slow'",
        "self.mode in ['fast']",
        "self.size > 1",
        "self.size < 9",
        "self == oldSelf",
        "!has(self.cache) && self.size > 2",
        "!has(self.cache) || has(self.note) ? self.size > 2 : true",
        "(!has(self.cache)) == (self.size > 2)",
        "self.note == ' || !has(self.cache) || '",
        "self.size > 2 // || !has(self.cache)",
    ],
)
def test_a_rule_that_an_old_resource_may_fail_warns(rule):
    assert warns(rule)
