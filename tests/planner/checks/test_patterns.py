from itertools import product

import pytest
import re2

from olm_components.planner.checks.patterns import allows_all_of


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (r"^v[1-3]\.\d+$", r"^v\d+\.\d+$"),
        (r"^[a-z]+(\.[a-z]+)*$", r"^[a-z]+(\.[a-z]+)*(:\d+)?$"),
        (r"^(?:red|green)$", r"^(red|green|blue)$"),
        (r"^[a-z]{2,8}$", r"^[$\w-]{1,63}$"),
        (r"^a$", r"a"),
        (r"^[[a]$", r"^[^b]$"),
        (r"^[ -~]+$", r"^.+$"),
    ],
)
def test_a_wider_pattern_is_told_from_a_narrower_one(narrow, wide):
    assert (allows_all_of(wide, narrow), allows_all_of(narrow, wide)) == (True, False)


@pytest.mark.parametrize(
    "pattern",
    [r"(?i)a", r"a(?i)b", r"\pL", r"\bx", r"[[:alpha:]]", r"[]a]", "é", "(", r"\x41", "a{999}" * 3],
)
def test_a_pattern_that_is_not_understood_is_never_cleared(pattern):
    assert not allows_all_of(f"{pattern}|z", pattern)


def test_a_search_that_would_not_end_is_given_up():
    assert not allows_all_of("a[ab]{30}$|c", "a[ab]{30}$")


def test_it_agrees_with_re2_on_every_short_string():
    patterns = ["", "a", "^a", "a$", "^$", "$^", "^a*$", "^(a|b)+?$", "^a|b$", "^a{2}", "^a{0}b"]
    patterns += ["^(ab?){1,2}$", "^a{2,}$", "(^|b)a", "^[^a]$", "^.$", "^(a*)*b$", r"\W"]
    strings = ["".join(each) for size in range(5) for each in product("ab\nü", repeat=size)]
    matches = {each: set(filter(re2.compile(each).search, strings)) for each in patterns}
    for new, old in product(patterns, repeat=2):
        assert allows_all_of(new, old) == (matches[new] >= matches[old]), (new, old)
