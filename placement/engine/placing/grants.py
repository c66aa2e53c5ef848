"""The filter that keeps a revision off every host while its project lacks a grant for it.

A grant that is in use cannot be revoked, so this is a second line of defence: it covers a stored
revision that lacks its grant all the same.
"""

import numpy as np

from placement.engine.placing.filters import Filter
from placement.engine.state.hosts import HostTable
from placement.engine.state.values import Refusal
from placement.engine.wording import listed


class Granted(Filter):
    name, label = "grants", "allowed to run it"

    def __init__(self, hosts: HostTable, missing: list[str]) -> None:
        self.missing = missing
        self.passes = np.zeros(len(hosts), np.bool_)

    def why_not(self, host: int) -> Refusal:
        message = f"Project lacks the grant {listed(self.missing)}"
        return Refusal(self.name, message, "an administrator sets a project's grants")
