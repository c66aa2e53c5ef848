"""Which of a process's threads run."""

import threading
from types import SimpleNamespace

import pytest

from placement.store import turns


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_PAUSE", 60)
    monkeypatch.setattr(turns, "LONGEST_WAIT", 60)


def started(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


def has_ended(thread, seconds):
    thread.join(seconds)
    return not thread.is_alive()


@turns.background()
def batch():
    pass


def test_background_work_pauses_until_the_foreground_has_ended():
    with turns.foreground():
        with turns.foreground():
            thread = started(batch)
        assert not has_ended(thread, 0.05)

    assert has_ended(thread, 30)


def test_the_foreground_does_not_pause_for_itself():
    assert has_ended(started(turns.foreground()(turns.give_way)), 30)


@pytest.mark.parametrize(("vendor", "waits"), [("sqlite", True), ("postgresql", False)])
def test_batches_take_turns_unless_they_wait_for_a_server(monkeypatch, vendor, waits):
    monkeypatch.setattr(turns, "connection", type("Connection", (), {"vendor": vendor}))
    with turns.background():
        thread = started(batch)
        assert has_ended(thread, 0.05 if waits else 30) != waits

    assert has_ended(thread, 30)


@pytest.mark.parametrize(
    ("vendor", "in_transaction", "waits"),
    [("sqlite", True, True), ("postgresql", False, True), ("postgresql", True, False)],
)
def test_a_query_pauses_for_an_urgent_read(monkeypatch, vendor, in_transaction, waits):
    database = SimpleNamespace(vendor=vendor, in_atomic_block=in_transaction, execute_wrappers=[])
    monkeypatch.setattr(turns, "connection", database)
    for _ in ("connection", "reconnection"):
        turns.give_way_at_queries(database)
    (wrapper,) = database.execute_wrappers
    executed = []

    with turns.urgent():
        wrapper(executed.append, "its own")
        thread = started(lambda: wrapper(executed.append, "another's"))
        assert has_ended(thread, 0.05 if waits else 30) != waits

    assert has_ended(thread, 30)
    assert executed == ["its own", "another's"]


@pytest.mark.parametrize("stuck", [turns.foreground, turns.background])
def test_a_thread_that_is_stuck_holds_up_no_other_for_long(monkeypatch, stuck):
    monkeypatch.setattr(turns, "LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(turns, "LONGEST_WAIT", 0.01)
    with stuck():
        assert has_ended(started(batch), 30)
