"""The layout of tables, and what their cells hold."""

from datetime import UTC, datetime

import pytest

from dashboard.cli import terminal, usage


def test_each_column_is_as_wide_as_its_longest_cell(capsys):
    rows = [
        ("web-10", True, None, "100%s"),
        ("a\nb\x1b", 0, ["x", 1], ""),
        ("é", False, {"k": 1}, 2),
    ]

    terminal.table(("name", "ready", "labels", "last use"), iter(rows), "  ")

    assert capsys.readouterr().out.splitlines() == [
        "  NAME     READY  LABELS  LAST USE",
        "  web-10   yes    -       100%s",
        "  a b\\x1b  0      x,1     -",
        "  é        no     k=1     2",
    ]


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        pytest.param(-5, "0s", id="the server's clock is ahead"),
        (119.5, "119s"),
        (120, "2m"),
        (7_199.5, "119m"),
        (7_200, "2h"),
        (172_799.5, "47h"),
        (172_800, "2d"),
    ],
)
def test_age(monkeypatch, seconds, shown):
    started = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
    monkeypatch.setattr(usage, "time", lambda: started + seconds)

    assert usage.age({"started_at": "2030-01-01T00:00:00Z"}) == shown
