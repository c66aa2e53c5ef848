"""The life of a mixed fleet of 1,000 services on as many connected hosts."""

import time
from functools import partial

from tests.benchmarks import mixed_fleet
from tests.benchmarks.cold.crowd import discovery_in_a_crowd
from tests.benchmarks.cold.server import (
    Cost,
    fresh_server,
    simulate,
    wait_for_count,
    wait_until_idle,
)
from tests.benchmarks.tools import Stopwatch, app, finish, median, send

SIZE = 1_000
LOST_ZONE = "e"
UNDER_WAY = "placement_rollout WHERE ended_at IS NULL"
TO_REPLACE = (
    "placement_instance JOIN placement_host host ON host.id = host_id"
    " JOIN placement_service service ON service.id = service_id"
    " WHERE host.name LIKE 'lost-%' AND goal = 'run' AND per_host IS NULL AND NOT stateful"
    " AND json_extract(placement, '$.beside') IS NULL"
)


def rollouts(berth, seed):
    with fresh_server(berth) as cluster:
        figures = {"mixed fleet: first placement": _start(cluster, seed)}
        finish(cluster, send(cluster, app("single", 1)))
        cost = Cost(cluster)
        send(cluster, *_services(seed, version=2))
        figures["mixed fleet: scaling one service during the update"] = _scale(cluster)
        wait_for_count(cluster, UNDER_WAY, 0, pause=0.1)
        figures["mixed fleet: updating every service"] = cost()
        update_again = partial(send, cluster, *_services(seed, version=3))
        figures["mixed fleet: discovery in a crowd"] = discovery_in_a_crowd(cluster, update_again)
        return figures


def losing_a_zone(berth, seed):
    """The time includes the 30 s of silence, and the spacing between lost hosts."""
    with fresh_server(berth) as cluster:
        _start(cluster, seed)
        cost = Cost(cluster)
        cluster.stop("lost", kill=True)
        wait_for_count(cluster, TO_REPLACE, 0, pause=0.5)
        return {"mixed fleet: losing a zone": cost()}


def _start(cluster, seed):
    """One zone has a simulator of its own, so that it can be stopped."""
    groups = {"sim": [], "lost": []}
    for host in mixed_fleet.hosts(SIZE, seed):
        prefix = "lost" if host["labels"]["zone"] == LOST_ZONE else "sim"
        groups[prefix].append(host | {"name": f"{prefix}-{len(groups[prefix]) + 1:05}"})
    for prefix, hosts in groups.items():
        send(cluster, *hosts)
        simulate(cluster, len(hosts), prefix)
    wait_until_idle(cluster)
    cost = Cost(cluster)
    send(cluster, *_services(seed, version=1))
    wait_for_count(cluster, UNDER_WAY, 0, pause=0.1)
    return cost()


def _services(seed, version):
    at_once = {"when_lost": {"replace_after": 0}}
    documents = mixed_fleet.services(SIZE, SIZE, seed, version)
    return [each | at_once if each["kind"] == "Service" else each for each in documents]


def _scale(cluster, runs=5):
    """From the request until the new instance is stored."""
    its_instances = (
        "placement_instance WHERE service_id ="
        " (SELECT id FROM placement_service WHERE name = 'single')"
    )
    waits = []
    for count in range(2, runs + 2):
        time.sleep(0.5)
        watch = Stopwatch()
        send(cluster, app("single", count))
        wait_for_count(cluster, its_instances, count)
        waits.append(watch())
    return {"s": median(waits), "worst_s": max(waits)}


def beside_blocked_services(berth, seed, hosts=200, count=200, blocked=200):
    """The CPU time of an update on two servers, one of which has services that fit nowhere.

    They take turns, so that a change in the machine's speed affects both alike.
    """

    def update(cluster, version):
        wait_until_idle(cluster)
        cost = Cost(cluster)
        finish(cluster, send(cluster, app("web", count, version, rollout={"max_surge": 4})))
        return cost()["cpu_s"]

    with fresh_server(berth) as without, fresh_server(berth) as with_blocked:
        for cluster in (without, with_blocked):
            send(cluster, *mixed_fleet.hosts(hosts, seed))
            simulate(cluster, hosts)
            update(cluster, 1)
        send(with_blocked, *(app(f"large-{n}", 1, resources={"cpu": 64}) for n in range(blocked)))
        pairs = [(update(without, n), update(with_blocked, n)) for n in range(2, 11)]
    return {
        "an update beside 200 blocked services": {
            "cpu_s": median(beside for _, beside in pairs),
            "times_the_cost_alone": round(median(beside / alone for alone, beside in pairs), 2),
        }
    }
