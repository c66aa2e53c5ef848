"""No server can hold a call for longer than its time limit, or delay the calls to another."""

import socket
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue

import pytest

from placement.outbound import lanes, outbound_http
from placement.scheduler import tasks
from tests.outbound.test_gates import gated
from tests.servers import dripping, origin, stand_in

OK = b"HTTP/1.1 200 OK\r\n"
LONG = 60  # only a test that fails waits for so long


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(outbound_http, "TIMEOUT", 0.1)


@pytest.mark.parametrize(
    ("scheme", "start", "drop"),
    [
        pytest.param("http", b"", b"", id="silence"),
        pytest.param("http", OK + b"X-Slow: ", b"a", id="headers"),
        pytest.param("http", OK + b"\r\n", b"a", id="a body"),
        pytest.param("http", OK + b"Transfer-Encoding: chunked\r\n\r\n1;", b"a", id="a chunk"),
        pytest.param("http", b"", b"HTTP/1.1 102 Processing\r\n\r\n", id="interim answers"),
        pytest.param("https", b"\x16\x03\x03\x3f\x00", b"a", id="a TLS handshake"),
    ],
)
def test_a_call_ends_in_time(berth, short_limit, scheme, start, drop):
    with dripping(start, drop) as address:
        berth.apply(origin(url := f"{scheme}://{address}"))

        with pytest.raises(outbound_http.CallFailed, match=r"no whole answer within 0\.1s"):
            outbound_http.call("GET", url)


def test_a_call_does_not_wait_for_a_name_lookup_that_hangs(berth, short_limit, monkeypatch):
    berth.apply(origin("http://localhost:1"))
    over = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: over.wait() and [])
    try:
        with pytest.raises(outbound_http.CallFailed, match="no whole answer"):
            outbound_http.call("GET", "http://localhost:1")
    finally:
        over.set()


@pytest.fixture
def submitted(monkeypatch):
    """The tasks that were given to each lane."""
    found = {}
    monkeypatch.setattr(tasks._lanes, "submit", lambda key, *task: found.update({key: task}))
    return found


def test_a_rollouts_lane_is_the_origin_of_its_gate(berth, submitted):
    with stand_in(503) as server:
        rollout = gated(berth, http=server.url)

    tasks.OUTBOUND["placement.check_gates"](rollout.id)

    assert list(submitted) == [{server.url}]


def test_each_webhook_has_a_lane(berth, submitted):
    with stand_in() as server:
        hook = {"kind": "Webhook", "secret": "key"}
        hooks = [hook | {"name": name, "url": f"{server.url}/{name}"} for name in "ab"]
        berth.apply(origin(server.url), *hooks)
        berth.join("a")
        tasks.OUTBOUND["placement.deliver"]()
        (deliver, id_), _ = submitted.values()

        deliver(id_)

    assert len({request.path for request in server.requests}) == 1


@contextmanager
def waiting_tasks(origins, each):
    """Yields the lanes once all their threads wait for answers, and a queue of later starts."""
    pool, answer, started = lanes.Lanes(), Future(), SimpleQueue()

    def task(*name):
        started.put(name)
        lanes.wait_for(answer)

    try:
        for key in range(origins):
            for number in range(each):
                pool.submit(key, task, key, number)
        for _ in range(origins * lanes.THREADS):
            started.get(timeout=LONG)
        yield pool, started
    finally:
        answer.set_result(None)
        assert pool.finish(LONG)


def test_silent_origins_hold_up_only_their_own_tasks():
    with waiting_tasks(origins=3, each=lanes.THREADS + 2) as (pool, started):
        pool.submit("healthy", started.put, "healthy")

        assert started.get(timeout=LONG) == "healthy"
        assert not pool.finish(0)

    assert started.qsize() == 3 * 2


def test_a_task_that_is_waiting_is_not_queued_again():
    with waiting_tasks(origins=1, each=lanes.THREADS) as (pool, started):
        pool.submit(0, started.put, "again")
        pool.submit(0, started.put, "again")

    assert started.qsize() == 1


def test_a_task_that_fails_does_not_stop_its_lane(monkeypatch):
    monkeypatch.setattr(lanes, "THREADS", 1)
    pool, done = lanes.Lanes(), SimpleQueue()

    pool.submit("a", int, "no number")
    pool.submit("a", done.put, "next")

    assert done.get(timeout=LONG) == "next"
