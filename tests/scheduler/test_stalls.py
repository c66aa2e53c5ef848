"""Load balancers and monitors can tell a stalled scheduler from a busy one."""

import pytest

from placement.access.actors import BERTH
from placement.operations import restoring
from placement.scheduler import stalls
from tests.harness import service


def pass_time(berth, seconds, each=lambda: None):
    worker_heartbeat = stalls.WorkerHeartbeat()
    for _ in range(seconds):
        berth.now += 1
        each()
        worker_heartbeat.record()


def statuses(client):
    return [client.get(path).status_code for path in ("/healthz", "/readyz")]


def test_an_idle_worker_is_ready(berth, client):
    pass_time(berth, 60)

    assert statuses(client) == [200, 200]


def test_without_a_worker_it_is_healthy_but_not_ready(berth, admin_client):
    berth.now += 21

    assert statuses(admin_client) == [200, 503]
    assert "The scheduler has stalled" in admin_client.get("/").text
    assert "berth_scheduler_stalled 1.0" in admin_client.get("/metrics").text


def test_a_worker_that_makes_no_pass_has_stalled(berth, client):
    berth.apply(service(count=1))

    pass_time(berth, 35)

    assert statuses(client) == [200, 503]


def test_time_for_which_scheduling_was_held_is_no_stall(berth, client):
    restoring.hold()
    berth.apply(service(count=1))
    pass_time(berth, 60)

    restoring.resume_scheduling(actor=BERTH)

    assert statuses(client) == [200, 200]


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("/healthz", "10.1.2.3:8000", 200),
        ("/readyz", "10.1.2.3:8000", 200),
        ("/api/v1/discovery/traefik/", "127.0.0.1:8000", 200),
        ("/api/v1/discovery/traefik/", "berth.example", 301),
        ("/api/v1/discovery/traefik/", "10.1.2.3:8000", 400),
        ("/login/", "127.0.0.1:8000", 301),
    ],
)
def test_who_gets_an_answer_without_https(berth, client, settings, path, host, status):
    settings.SECURE_SSL_REDIRECT, settings.ALLOWED_HOSTS = True, ["berth.example", "127.0.0.1"]
    headers = {"Host": host, "Authorization": f"Bearer {berth.token('viewer')}"}

    assert client.get(path, headers=headers).status_code == status
