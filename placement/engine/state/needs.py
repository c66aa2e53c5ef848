"""The order that `needs` puts services in."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from graphlib import TopologicalSorter

from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key


def needed(fleet: Fleet, key: Key) -> list[Key]:
    """The services that it names in `needs`. A snapshot may lack some of them."""
    names = fleet.service(key).document.needs if key in fleet else ()
    return [other for name in names if fleet.wants(other := Key(key.project, name))]


def all_needed(fleet: Fleet, key: Key) -> set[Key]:
    """The services that it needs, directly or through others."""
    return _reachable(key, lambda each: needed(fleet, each))


def all_needing(fleet: Fleet, key: Key) -> set[Key]:
    """The services that need it, directly or through others."""
    return _reachable(key, fleet.needing)


def _reachable(start: Key, neighbours: Callable[[Key], list[Key]]) -> set[Key]:
    found: set[Key] = set()
    waiting = [start]
    while waiting:
        more = set(neighbours(waiting.pop())) - found
        found |= more
        waiting += more
    return found - {start}


def needs_graph(fleet: Fleet, keys: Iterable[Key]) -> dict[Key, list[Key]]:
    """What each service needs, for all that can be reached from those of these that need any."""
    graph: dict[Key, list[Key]] = {}
    waiting = [key for key in keys if needed(fleet, key)]
    while waiting:
        if (key := waiting.pop()) not in graph:
            graph[key] = needed(fleet, key)
            waiting += graph[key]
    return graph


def stages(fleet: Fleet, keys: Iterable[Key]) -> list[list[Key]]:
    """The keys in groups, each after all the groups that it needs. A group keeps the given order.

    Example: worker needs web, and web needs db. Then db and worker give [[db], [worker]].
    """
    keys = list(keys)
    wanted, graph = set(keys), needs_graph(fleet, keys)
    depth: dict[Key, int] = {}
    for key in TopologicalSorter(graph).static_order():
        depth[key] = max((depth[other] + (other in wanted) for other in graph[key]), default=0)
    groups = defaultdict(list)
    for key in keys:
        groups[depth.get(key, 0)].append(key)
    return [groups[number] for number in sorted(groups)]
