"""Hosts by the value of a label, worked out on the engine's columns."""

from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.state.fleet import Fleet
from placement.spec.selectors import selecting


class Grouping(NamedTuple):
    key: str
    values: list[str | None]  # in order, and None last, for the hosts without the label
    of_host: Ints  # for each host's slot, an index into `values`

    def title(self, index: int) -> str:
        value = self.values[index]
        if value is None:
            return f"No {self.key}" if len(self.values) > 1 else "All hosts"
        return f"{self.key} {value}".strip()

    def selector(self, index: int) -> str:
        value = self.values[index]
        return f"!{self.key}" if value is None else selecting(self.key, value)


def grouped(fleet: Fleet, key: str) -> Grouping:
    def group() -> Grouping:
        _, firsts, of_host = np.unique(
            fleet.hosts.label(key), return_index=True, return_inverse=True
        )
        values = [fleet.hosts.documents[slot].labels.get(key) for slot in firsts.tolist()]
        order = sorted(range(len(values)), key=lambda i: (values[i] is None, values[i] or ""))
        return Grouping(key, [values[i] for i in order], np.argsort(order)[of_host])

    return fleet.remember(("grouped", key), group)
