"""When the instances on a silent host are replaced."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from dashboard.templatetags.figures import span
from placement import clock
from placement.engine.placing.eligibility import replace_after
from placement.engine.state.fleet import Fleet
from placement.engine.state.instances import RUN
from placement.engine.state.values import Key
from placement.engine.wording import counted

MOST_HOSTS = 5  # on a service's page


class Outlook(NamedTuple):
    """What will become of one service's instances on one silent host."""

    service: Key
    host: str
    text: str
    counting: bool  # whether `text` holds a countdown


def of_service(fleet: Fleet, key: Key) -> list[Outlook]:
    """The hosts that fell silent first."""
    table = fleet.instance_table(key)
    slots = np.unique(table.host[(table.goal == RUN) & ~fleet.hosts.reachable[table.host]])
    first = slots[np.argsort(fleet.hosts.lost_at[slots], kind="stable")][:MOST_HOSTS]
    return [each for slot in first.tolist() if (each := _outlook(fleet, key, slot))]


def on_host(fleet: Fleet, host: str, keys: Iterable[Key]) -> list[Outlook]:
    if (slot := fleet.hosts.find(host)) is None:
        return []
    return [each for key in keys if key in fleet and (each := _outlook(fleet, key, slot))]


def _outlook(fleet: Fleet, key: Key, slot: int) -> Outlook | None:
    table, service = fleet.instance_table(key), fleet.service(key)
    if not (number := int(np.count_nonzero((table.host == slot) & (table.goal == RUN)))):
        return None
    instances, delay = counted(number, "instance"), replace_after(service)
    left = fleet.hosts.lost_at[slot] + (delay or 0) - clock.now()
    if delay is None or service.document.unmanaged:
        text, left = f"{instances} will wait for it to return.", inf
    elif fleet.hosts.in_state("maintenance")[slot]:
        text, left = f"{instances} will not be replaced while it is in maintenance.", inf
    elif left == inf:
        text = f"{instances} will not be replaced while most hosts are silent."
    elif left > 0:
        text = f"{instances} will be replaced in {span(left)}."
    else:
        text = f"{instances} will be replaced as soon as another host has room."
    return Outlook(key, fleet.hosts.names[slot], text, 0 < left < inf)
