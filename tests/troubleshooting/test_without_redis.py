"""While Redis is down, the command line names it as the cause."""

import pytest

from dashboard.cli.client import Unavailable, Unreachable
from dashboard.cli.following import retrying
from placement.store.buffers import NO_REDIS
from tests.backing import Redis
from tests.processes import Cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("without-redis")
    with Redis() as redis, Cluster(folder, BERTH_BROKER_URL=redis.url) as cluster:
        cluster.up().agents("a")
        run, rollout = {"command": ["sleep", "600"]}, {"min_ready": 0}
        cluster.apply(
            {"kind": "Service", "name": "web", "count": 1, "run": run, "rollout": rollout}
        )
        redis.stop()
        yield cluster


@pytest.mark.parametrize("command", ["logs web", "logs -f web-1", "exec web -- true"])
def test_a_command_ends_and_names_redis(cluster, command):
    done = cluster.run(*command.split())

    assert (done.returncode, "cannot reach Redis" in done.stderr) == (1, True)
    assert cluster.list("events", type="instance.exec") == []


def test_a_command_that_waits_says_each_new_cause_once(capsys):
    errors = [Unavailable(NO_REDIS), Unavailable(NO_REDIS), Unreachable("Cannot reach it.")]

    def ask():
        if errors:
            raise errors.pop(0)
        return {}

    assert retrying(ask) == {}
    said = capsys.readouterr().err
    assert (said.count("Redis"), said.count("The server is out of reach")) == (1, 1)
