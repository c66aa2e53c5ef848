"""Real faults in the middle of a rollout of real processes."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.processes import Cluster, answers, free_port, hello, until

POLICY = {"max_surge": 1, "max_unavailable": 0, "min_ready": "300ms"}
COUNT = 3


def lines(cluster, word):
    return sum(cluster.log(agent).count(word) for agent in "ab")


@contextmanager
def in_mid_rollout(cluster):
    """The fault must lose no change and stop nothing healthy. The rollout must end by itself."""
    cluster.apply(hello(count=COUNT, rollout=POLICY))
    started = lines(cluster, "started revision")
    cluster.api.post("apply/", json=[hello(version=2, rollout=POLICY)]).raise_for_status()
    until(lambda: lines(cluster, "started revision") > started, pause=0.01)
    started = lines(cluster, "started revision 1")

    yield

    def ended():
        with suppress(httpx.HTTPError):
            return cluster.rollout()["state"] not in ("progressing", "waiting")

    until(ended)
    assert (cluster.rollout()["state"], cluster.versions()) == ("succeeded", ["2"] * COUNT)
    # Each old instance was stopped once and never restarted, and each new one started once.
    assert lines(cluster, "started revision 1") == started
    assert (lines(cluster, "started revision 2"), lines(cluster, ": stopped")) == (COUNT, COUNT)


def test_the_server_is_killed_again_and_again(cluster):
    cluster.up().agents("a", "b")
    with in_mid_rollout(cluster):
        for seconds in (0, 0.4):
            time.sleep(seconds)
            cluster.stop("server", kill=True)
            cluster.up()


def test_a_change_survives_a_kill_right_after_its_answer(cluster):
    cluster.up().agents("a")
    cluster.api.post("apply/", json=[hello(count=2)]).raise_for_status()

    cluster.stop("server", kill=True)

    cluster.up()
    until(lambda: cluster.versions() == ["1", "1"])


def test_the_agents_are_killed(cluster):
    cluster.up().agents("a", "b")
    with in_mid_rollout(cluster):
        for name in "ab":
            cluster.stop(name, kill=True)
        cluster.agents("a", "b")


def test_workers_postgresql_and_redis_fail_in_turn(scaled, postgres):
    scaled.agents("a", url=scaled.urls[0])
    scaled.agents("b", url=scaled.urls[1])
    with in_mid_rollout(scaled):
        scaled.redis.client.flushall()
        postgres.control("restart", "--mode=immediate")
        scaled.stop("worker-0", kill=True)
        scaled.redis.stop()
        time.sleep(1)
        scaled.redis.start()


class Wire:
    """Carries connections to a port until it is cut."""

    def __init__(self, port):
        self.target, self.sockets, self.whole = port, [], True
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target))
                self.sockets += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65_536)) and self.whole:
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        for each in (self.listener, *self.sockets):
            each.close()


def test_the_connection_is_cut(cluster):
    wire = Wire(cluster.up().port)
    cluster.agents("a", "b", url=wire.url)
    with in_mid_rollout(cluster):
        wire.whole = False
        time.sleep(2)
        wire.whole = True
    wire.close()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def on_small_disk(small_disk, tmp_path):
    with Cluster(tmp_path, database="") as cluster:
        cluster.data = small_disk / "server"
        yield cluster


def test_the_disk_of_the_server_fills_up(small_disk, on_small_disk):
    cluster = on_small_disk.up()
    cluster.agents("a", "b")
    with in_mid_rollout(cluster):
        with suppress(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
            while ballast.write(bytes(4_096)):
                pass
        big = [
            {"kind": "Host", "name": f"h{n}", "labels": {"x": "y" * 1_000}} for n in range(5_000)
        ]
        refused = cluster.api.post("apply/", json=big)
        assert (refused.status_code, "full" in refused.text) == (503, True)
        time.sleep(2)
        assert answers(f"{cluster.url}/healthz")
        (small_disk / "ballast").unlink()
    assert len(cluster.list("hosts")) == 2
