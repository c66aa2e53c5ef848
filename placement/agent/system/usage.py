"""Measuring the cpu time and the memory of a group of processes."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from . import cgroups, procfs

_TICKS = os.sysconf("SC_CLK_TCK")
_CONTAINER_CGROUP = re.compile(r".*[0-9a-f]{64}[^/]*")


class Group(NamedTuple):
    """The processes are asked one by one only for what their cgroup does not count."""

    cgroup: dict[str, cgroups.Place]
    pids: Collection[int]

    def cpu_seconds(self) -> float:
        for place in self.cgroup.values():
            if place.unified and (micros := _field(place.path / "cpu.stat", "usage_usec")):
                return micros / 1e6
            if nanos := _field(place.path / "cpuacct.usage"):
                return nanos / 1e9
        return sum(map(_ticks_of, self.pids)) / _TICKS

    def memory(self) -> int:
        """In bytes, without the cached files that Linux would drop first."""
        if place := self.cgroup.get("memory"):
            total, cached = (
                ("memory.current", "inactive_file")
                if place.unified
                else ("memory.usage_in_bytes", "total_inactive_file")
            )
            if used := _field(place.path / total):
                return max(used - _field(place.path / "memory.stat", cached), 0)
        return 1024 * sum(map(_kibibytes_of, self.pids))


def container_cgroup(pid: int) -> dict[str, cgroups.Place]:
    """Empty if its engine gave it no cgroup of its own, as rootless podman may not."""
    found = {}
    ours = procfs.read("/proc/self/cgroup").splitlines()
    for line in procfs.read(f"/proc/{pid}/cgroup").splitlines():
        _, names, path = line.split(":", 2)
        if line not in ours and (own := _CONTAINER_CGROUP.match(path)):
            if names and not set(names.split(",")).intersection(cgroups.CONTROLLERS):
                continue
            for name, place in cgroups.places(own[0]).items():
                if name in names.split(",") or (place.unified and not names):
                    found[name] = place
    return found


def _ticks_of(pid: int) -> int:
    """Its own, and those of the children that it has waited for."""
    return sum(procfs.stat(pid, 14, 15, 16, 17))


def _kibibytes_of(pid: int) -> int:
    """Pss divides a shared page among its users, so forked workers are not counted many times."""
    folder = Path(f"/proc/{pid}")
    return _field(folder / "smaps_rollup", "Pss:") or _field(folder / "status", "VmRSS:")


def _field(path: Path, name: str = "") -> int:
    """The number after `name` at the start of a line, or 0."""
    found = re.search(rf"^{name}\s*(\d+)", procfs.read(path), re.MULTILINE)
    return int(found[1]) if found else 0
