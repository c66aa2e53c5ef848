import pytest

from placement.engine.planning.host_selection import select_hosts
from placement.spec import limits
from placement.spec.selectors import parse_pattern, parse_selector
from tests.engine.builders import fleet_of, host

LABELS = {"tier": "web", "gen": "4", "ssd": "", "site": "new york", "example.com/rack": "r1"}


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("", True),
        ("tier=web", True),
        (" tier == web ", True),
        ("tier=Web", False),
        ("tier!=web", False),
        ("zone!=a", True),
        ("tier in (db, web)", True),
        ("zone in (a)", False),
        ("tier notin (web)", False),
        ("zone notin (a)", True),
        ("ssd", True),
        ("ssd=", True),
        ("zone=", False),
        ("!ssd", False),
        ("!zone", True),
        ("gen>3", True),
        ("gen>4", False),
        ("gen<5", True),
        ("tier>3", False),
        ("zone<3", False),
        ('site="new york"', True),
        ("example.com/rack=r1,tier=web", True),
        ("tier=web,zone", False),
    ],
)
def test_selectors(selector, matches):
    assert all(each.accepts(LABELS.get(each.key)) for each in parse_selector(selector)) is matches
    assert select_hosts(fleet_of(host("a", labels=LABELS)), selector) == ["a"] * matches


@pytest.mark.parametrize(
    "selector",
    ["=a", "a=b,", ",", "a in ()", "a in b", "a in (b", "a>b", "!a=b", "a b", "a=b c", "a=(b)"],
)
def test_bad_selectors(selector):
    with pytest.raises(ValueError, match="Cannot read the selector"):
        parse_selector(selector)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("web-*", True),
        ("web", False),
        ("web-0[1-3]", True),
        ("WEB-*", False),
        ("regex:web", True),
        ("regex:01", False),
    ],
)
def test_patterns(pattern, matches):
    assert bool(parse_pattern(pattern)("web-01")) is matches


@pytest.mark.parametrize("pattern", ["regex:(a+)+$", "*a" * 100 + "c"])
def test_no_pattern_backtracks_for_ever(pattern):
    assert not parse_pattern(pattern)("a" * 249 + "b")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("regex:(", "Not a regular expression"), ("a" * (limits.EXPRESSION + 1), "Longer than")],
)
def test_bad_patterns(pattern, message):
    with pytest.raises(ValueError, match=message):
        parse_pattern(pattern)
