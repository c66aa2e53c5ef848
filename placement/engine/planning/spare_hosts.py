"""Which hosts could be given back."""

import numpy as np

from placement.engine.admission.impact import runs_on
from placement.engine.arrays import Mask, count
from placement.engine.planning.trials import drain_hosts, is_managed, place_pending, placing_order
from placement.engine.state.allocated import COUNTED, INSTANCES
from placement.engine.state.fleet import Fleet
from placement.spec import limits


def emptiable(fleet: Fleet, now: float, limit: int = 20) -> list[str]:
    """Up to `limit` hosts that could all be drained together, the least used first.

    Only a few times that many are tried, so a large fleet may have more.
    """
    hosts = fleet.hosts
    load = fleet.allocated.reserved(COUNTED, len(hosts))
    usable = (
        hosts.exists & hosts.reachable & (hosts.in_state("active") | hosts.in_state("cordoned"))
    )
    slots = hosts.sorted_slots(usable & ~_keeping_data(fleet))
    candidates = slots[np.argsort(load[slots], kind="stable")][: 2 * limit].tolist()
    found: list[str] = []
    received = np.zeros(len(hosts), np.bool_)
    effort = 0
    for slot in candidates:
        if len(found) == limit or effort > limits.ADVISED_MOVES:
            break
        if received[slot]:
            continue
        trial = fleet.copy()
        effort += int(load[slot])
        if _empty(trial, slot, now):
            size = len(hosts)
            received |= trial.allocated.reserved(INSTANCES, size) > fleet.allocated.reserved(
                INSTANCES, size
            )
            fleet = trial
            found.append(hosts.names[slot])
    return found


def _keeping_data(fleet: Fleet) -> Mask:
    """The hosts with data that a stopped instance would return to."""
    kept = (each for key in fleet.keys_with_data() for each in fleet.kept(key))
    return fleet.hosts.named([each.host for each in kept if each.state != "unused"])


def _empty(fleet: Fleet, slot: int, now: float) -> bool:
    """Drain a host, and say whether everything on it finds another place."""
    hosts = fleet.hosts
    here: Mask = np.arange(len(hosts)) == slot
    keys = [key for key in fleet if runs_on(fleet, key, here)]
    drain_hosts(fleet, [slot])
    for key in placing_order(fleet, keys):
        document, table = fleet.service(key).document, fleet.instance_table(key)
        if document.stateful or not is_managed(fleet, key):
            return False
        if document.per_host is not None:
            if count(table.host != slot) == 0:
                return False
        elif place_pending(fleet, key, now):
            return False
    return True
