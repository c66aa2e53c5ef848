"""How many rounds a host rollout needs for the mixed fleet, beside the fewest that could do."""

import time
from collections import Counter
from math import ceil

from placement.engine.patching.preview import Simulation
from placement.engine.planning.snapshots import load_snapshot
from placement.engine.reconcile.forecast import Forecast
from placement.spec.documents import parse_documents
from placement.spec.patching import HostRolloutRequest
from tests.benchmarks import mixed_fleet

NOW = 1_000.0


def measure():
    return {f"1,000 hosts, 1,000 services, seed {seed}": rounds(1_000, seed) for seed in (1, 2, 3)}


def rounds(size, seed=1):
    """With the default canary, waves and limit. One host at a time takes a round for each."""
    services = mixed_fleet.services(size, size, seed)
    empty = load_snapshot(parse_documents(mixed_fleet.hosts(size, seed) + services))
    fleet = Forecast(empty, empty.keys(), NOW).fleet
    names, began = fleet.hosts.names, time.process_time()
    simulation = Simulation(fleet, HostRolloutRequest(all=True, command="true"), names, NOW)
    found = list(simulation.rounds())
    seconds = time.process_time() - began
    assert sorted(name for each in found for name in each["hosts"]) == sorted(names)
    bound = 1
    for service, hosts, allowed in _fixed(fleet, services):
        bound = max(bound, ceil(hosts.total() / allowed))
        for each in found:
            assert sum(hosts[name] for name in each["hosts"]) <= allowed, service
    return {
        "rounds": len(found),
        "lower bound": bound,
        "one at a time": len(names),
        "hosts in each round": [len(each["hosts"]) for each in found],
        "moved": sum(each["moved"] for each in found),
        "stopped": sum(each["stopped"] for each in found),
        "taken down": len(simulation.outages),
        "cpu seconds to forecast": round(seconds, 1),
    }


def _fixed(fleet, services):
    """The services that cannot move, from their documents: each with its instances on each host,
    and how many of them may be down. The bound takes every move as free, so it is a low one."""
    for document in services:
        if document.get("stateful") or document.get("per_host"):
            instances = fleet.instances(("default", document["name"]))
            share = document["rollout"].get("max_unavailable")
            allowed = max(1, len(instances) * int(share[:-1]) // 100) if share else 1
            yield document["name"], Counter(each.host for each in instances), allowed
