"""One part of a scaled-out installation stands still, and the rest goes on by itself."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from itertools import count

import httpx
import psycopg
import pytest

from tests.backing import Redis
from tests.balancer import put_behind_nginx
from tests.processes import Cluster, answers, get, hello, paused, until
from tests.troubleshooting.test_live import read_until, started
from tests.upgrade.released import unpack_release

VERSIONS = count(2)
WAITING_FOR_LOCK = "SELECT application_name FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


@pytest.fixture(scope="module")
def running(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalls")
    with Redis() as redis, Cluster(folder, database=postgres.url, BERTH_BROKER_URL=redis.url) as it:
        it.redis = redis
        put_behind_nginx(it.scale_out(webs=2, workers=2)).agents("a")
        it.apply(hello(count=1))
        yield it


def database(cluster, **options):
    return psycopg.connect(cluster.env["BERTH_DATABASE_URL"], autocommit=True, **options)


def roll_out(cluster, **fields):
    version = next(VERSIONS)
    cluster.apply(hello(version=version, **fields), options=("--wait", "--timeout", "45s"))
    assert cluster.versions() == [str(version)]
    assert cluster.api.get("discovery/prometheus/").json()
    return version


def test_a_worker_that_is_paused_inside_a_write_loses_the_lock(running):
    workers = {running.processes[f"worker-{n}"].pid for n in range(2)}
    with database(running) as holder, database(running) as observer:

        def waiting_worker():
            pids = {int(name.split()[2]) for (name,) in observer.execute(WAITING_FOR_LOCK)}
            return next(iter(pids & workers), None)

        holder.execute("BEGIN; SELECT * FROM placement_installation FOR UPDATE")
        with paused(until(waiting_worker)):
            holder.execute("COMMIT")  # the paused worker gets the lock in its turn
            version = roll_out(running)

    assert "which has stood still" in "".join(map(running.log, running.processes))
    assert running.versions() == [str(version)]  # it has woken up, and changed nothing
    roll_out(running)


def test_a_worker_that_is_paused_outside_a_write_loses_its_services(running):
    with database(running, application_name="berth process 0 on a paused machine") as worker:
        worker.execute("SELECT pg_advisory_lock(id) FROM placement_service")

        roll_out(running)


def test_rollouts_go_on_while_redis_hangs(running):
    with paused(running.redis.process.pid):
        roll_out(running)


def test_rollouts_and_their_gates_go_on_while_redis_is_down(running):
    running.apply({"kind": "Origin", "name": "self", "url": running.url})
    gated = {"steps": [{"to": 1, "gates": [{"name": "up", "http": f"{running.url}/healthz"}]}]}
    running.redis.stop()

    roll_out(running, rollout=gated)

    running.redis.start()
    roll_out(running)


@pytest.mark.parametrize(
    ("script", "is_whole"),
    [
        pytest.param("echo done", True, id="short"),
        pytest.param("seq 99999; echo done", False, id="long"),
    ],
)
def test_a_run_ends_with_its_status_while_redis_is_down(running, script, is_whole):
    running.redis.stop()
    try:
        done = running.run("run", "web", "--", "sh", "-c", f"sleep 1; {script}; exit 3")
    finally:
        running.redis.start()

    assert (done.returncode, done.stdout[-5:]) == (3, "done\n")
    assert ("berth job logs web --id" not in done.stderr) == is_whole
    assert is_whole or "cannot reach Redis" in done.stderr


def test_a_run_ends_with_its_status_when_redis_hangs_midway(running):
    script = 'trap "echo done; exit 3" USR1; echo $$; while :; do sleep 0.05; done'
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(running, "run", "web", "--", "sh", "-c", script, **pipes) as client:
        pid = int(read_until(client.stdout.fileno(), "\n"))
        with paused(running.redis.process.pid):
            os.kill(pid, signal.SIGUSR1)
            output, errors = client.communicate(timeout=120)

    assert (client.returncode, output, b"cannot reach Redis" in errors) == (3, b"done\n", True)


@pytest.mark.parametrize("released", [False, True], ids=["new", "released"])
def test_agents_get_orders_while_a_web_process_is_paused(scaled, tmp_path, released):
    """nginx takes the web processes in turn, so some of these agents' requests reach each."""
    scaled.agents(*"abcd", berth=unpack_release(tmp_path / "release") if released else None)
    scaled.apply(hello(count=4))
    # Only an agent's request makes nginx give up on a process, so the test's own go around it.
    scaled.env["BERTH_URL"], scaled.api.base_url = scaled.urls[1], f"{scaled.urls[1]}/api/v1/"

    with paused(scaled.processes["server"].pid):
        scaled.apply(hello(version=2, rollout={"max_surge": 4}))

        assert scaled.versions() == ["2"] * 4
        assert "upstream timed out" in scaled.log("nginx")
    assert scaled.list("events", type="host.unreachable") == []
    assert [name for name in "abcd" if "within 30s" in scaled.log(name)] == []


def test_gates_that_never_answer_hold_up_no_other_service(running):
    with socket.create_server(("127.0.0.1", 0), backlog=100) as mute:
        origin = f"http://127.0.0.1:{mute.getsockname()[1]}"
        gated = {"min_ready": 0, "steps": [{"to": 1, "gates": [{"name": "g", "http": origin}]}]}

        def services(cpu):
            fields = {"kind": "Service", "count": 1, "rollout": gated}
            fields |= {"run": {"command": ["sleep", str(cpu)]}}
            return [fields | {"name": f"gated-{n}"} for n in range(24)]

        running.apply({"kind": "Origin", "name": "mute", "url": origin}, *services(600))
        running.apply(*services(601), options=())
        mute.settimeout(60)
        calls = [mute.accept()[0] for _ in range(24)]

        roll_out(running)

        # None of those calls has timed out yet, so the rollout did not wait for one.
        assert not any(each["gates"] for each in running.list("rollouts", ended=False))
        for call in calls:
            call.close()
    for n in range(24):
        running.api.post(f"services/gated-{n}/abort/")


def test_after_a_failover_that_loses_commits_it_waits_for_a_person(running, postgres):
    before = roll_out(running)
    postgres.replicate()
    lost = roll_out(running)
    listed = running.api.get("discovery/prometheus/", params={"service": "web"}).json()

    postgres.fail_over()

    until(lambda: "held" in get(f"{running.url}/readyz").text)

    def targets():
        answer = running.api.get("discovery/prometheus/", params={"service": "web"})
        return answer.is_success and [each["targets"] for each in answer.json()]

    assert until(targets) == [each["targets"] for each in listed]
    assert get(f"http://{listed[0]['targets'][0]}/").text == str(lost)
    assert len(running.list("events", type="installation.behind")) == 1

    until(lambda: running.api.post("restore/resume/").is_success)

    def went_back():
        with suppress(httpx.TransportError):
            return running.versions() == [str(before)]

    until(went_back)
    until(lambda: answers(f"{running.url}/readyz"))
