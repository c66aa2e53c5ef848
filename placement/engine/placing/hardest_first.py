"""The order of services that are due together. Small instances fit in the gaps that large ones
leave, and those that may go anywhere fit around those that may not, but seldom the reverse."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from placement.engine.arrays import count
from placement.engine.placing.eligibility import scope_of
from placement.engine.state.allocated import USUAL_RESOURCES, Item, requests
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Key


def hardest_first(fleet: Fleet, keys: Iterable[Key]) -> list[Key]:
    """By priority, then difficulty, then name."""
    return sorted(
        keys, key=lambda key: (-fleet.priority(fleet.service(key)), -difficulty(fleet, key), key)
    )


def partners_first(fleet: Fleet, keys: Sequence[Key]) -> list[Key]:
    """In the given order, but each after those that it must be beside."""
    wanted, order = set(keys), dict[Key, None]()
    seen: set[Key] = set()
    stack = [(key, False) for key in reversed(keys)]
    while stack:
        key, ready = stack.pop()
        if ready:
            order[key] = None
        elif key in wanted and key not in seen:
            seen.add(key)
            needed = fleet.service(key).placement.beside
            stack += [(key, True), *((Key(key.project, name), False) for name in needed)]
    return list(order)


def difficulty(fleet: Fleet, key: Key) -> float:
    """The largest share that one instance takes of anything that its policy's hosts offer, plus
    1 if it needs a named resource, which is of no use once others have taken a host's cpu."""
    if not fleet.wants(key):
        return 0
    service = fleet.service(key)
    if service.document.per_host is not None:  # its instances have no choice of host
        return np.inf
    question = "difficulty", service.signature, service.target.amounts, tuple(service.target.ports)
    return fleet.remember(question, partial(_largest_share, fleet, service))


def _largest_share(fleet: Fleet, service: StoredService) -> float:
    offered: dict[Item, float] = fleet.remember(("offered", service.signature), dict)
    hardest, named = 0.0, False
    for item, amount in requests(service.target).items():
        if item not in offered:
            offered[item] = _offered(fleet, service, item)
        hardest = max(hardest, amount / offered[item])
        named = named or (isinstance(item, str) and item not in USUAL_RESOURCES)
    return hardest + named


def _offered(fleet: Fleet, service: StoredService, item: Item) -> float:
    hosts = scope_of(fleet, service).admits
    if isinstance(item, int):  # a fixed port
        return count(hosts) or np.inf
    return float(fleet.hosts.capacity(item)[hosts].astype(np.float64).sum()) or np.inf
