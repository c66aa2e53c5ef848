"""Control groups, versions 1 and 2: one for each start, and the limits of the agent's own."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..values import Failure
from .procfs import read

CONTROLLERS = ("memory", "pids", "cpu")
_PERIOD = 100_000  # microseconds
_LEAF = "supervisor"
_PREFIX = "berth-start-"
_ABANDONED_AFTER = 60.0


class Place(NamedTuple):
    """A cgroup in the hierarchy that has some controller."""

    path: Path
    mount: Path
    unified: bool  # version 2


def places(cgroup: str | None = None, proc: Path = Path("/proc/self")) -> dict[str, Place]:
    """By controller: the named cgroup, or this process's own."""
    own = {}
    for line in read(proc / "cgroup").splitlines():
        _, names, path = line.split(":", 2)
        own.update(dict.fromkeys(names.split(","), cgroup or path))
    found = {}
    for fields in map(str.split, read(proc / "mountinfo").splitlines()):
        root, mount, kind = fields[3], Path(fields[4]), fields[fields.index("-") + 1]
        if kind not in ("cgroup", "cgroup2"):
            continue
        unified = kind == "cgroup2"
        present = read(mount / "cgroup.controllers").split() if unified else fields[-1].split(",")
        for name in set(present).intersection(CONTROLLERS):
            inside = Path(own.get("" if unified else name, "/"))
            if inside.is_relative_to(root):
                found[name] = Place(mount / inside.relative_to(root), mount, unified)
    return found


def lowest_limits(within: dict[str, Place]) -> dict[str, int]:
    """The lowest limits on cpu, in thousandths, and on memory, from there up to the root."""
    found: dict[str, list[int]] = {"cpu": [], "memory": []}
    for path in _ancestors(within.get("memory")):
        limit = read(path / "memory.max") or read(path / "memory.limit_in_bytes")
        found["memory"] += [int(limit)] if limit.isdigit() else []
    for path in _ancestors(within.get("cpu")):
        quota, period = read(path / "cpu.max").split() or (
            read(path / "cpu.cfs_quota_us"),
            read(path / "cpu.cfs_period_us"),
        )
        found["cpu"] += [int(quota) * 1000 // int(period)] if quota.isdigit() else []
    return {name: min(limits) for name, limits in found.items() if limits}


def _ancestors(place: Place | None) -> Iterator[Path]:
    if place:
        paths = (place.path, *place.path.parents)
        yield from (each for each in paths if each.is_relative_to(place.mount))


@functools.cache
def parents() -> dict[str, Place]:
    """By controller, where this agent may make cgroups. `BERTH_CGROUP` names one made for it."""
    given = os.environ.get("BERTH_CGROUP")
    usable = {}
    for name, place in places(given).items():
        if place.unified and place.path.name == _LEAF:
            place = place._replace(path=place.path.parent)
        # systemd cannot start a unit again whose own cgroup has controllers enabled below it.
        if place.unified and not given and os.path.isdir("/run/systemd/system"):
            continue
        with contextlib.suppress(OSError):
            if place.unified:
                _enable(name, place.path, may_move=bool(given))
            if os.access(place.path, os.W_OK):
                usable[name] = place
    return usable


def _enable(controller: str, parent: Path, may_move: bool) -> None:
    """In version 2, a cgroup whose children have controllers must hold no process itself."""
    if controller in read(parent / "cgroup.subtree_control").split():
        return
    present = read(parent / "cgroup.procs").split()
    if present and (may_move or present == [str(os.getpid())]):
        (parent / _LEAF).mkdir(exist_ok=True)
        for pid in present:
            _write(parent / _LEAF / "cgroup.procs", pid)
    _write(parent / "cgroup.subtree_control", f"+{controller}")


def can_enforce() -> bool:
    return {"memory", "pids"} <= parents().keys()


def remove_abandoned() -> None:
    """Remove the cgroups of starts that ended while no agent ran. One in use cannot be removed."""
    for parent in {place.path for place in parents().values()}:
        for path in parent.glob(f"{_PREFIX}*"):
            with contextlib.suppress(OSError):
                # Another agent may be about to put a process into a new one.
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                    path.rmdir()


def members(within: Iterable[Place]) -> set[int]:
    files = {f"{place.path}/cgroup.procs" for place in within}
    return {int(pid) for file in files for pid in read(file).split()}


class Cgroup:
    """A start's cgroup. Where the agent may not make any, its methods do nothing."""

    def __init__(self, token: int) -> None:
        self.places = {
            name: place._replace(path=place.path / f"{_PREFIX}{token:x}")
            for name, place in parents().items()
        }
        self._paths = {str(place.path): place.unified for place in self.places.values()}

    def create(self, limits: dict[str, int], reserved_cpu: int) -> None:
        try:
            for path in self._paths:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(path)
            for controller, place in self.places.items():
                for name, value in settings(limits, reserved_cpu, place.unified).items():
                    # The files for swap and for quotas depend on how the kernel was built.
                    if name.startswith(f"{controller}."):
                        with contextlib.suppress(FileNotFoundError):
                            _write(f"{place.path}/{name}", value)
        except OSError as error:
            raise Failure(f"Cannot set its limits in {error.filename}: {error.strerror}") from None

    def enter(self) -> None:
        """Runs in the child, between fork and exec. An adopted process may have no cgroup."""
        for path, unified in self._paths.items():
            with contextlib.suppress(FileNotFoundError):
                _write(f"{path}/{'cgroup.procs' if unified else 'tasks'}", 0)

    def pids(self) -> set[int]:
        return members(self.places.values())

    def forbid_forks(self) -> None:
        if place := self.places.get("pids"):
            with contextlib.suppress(OSError):
                _write(place.path / "pids.max", 0)

    def ran_out_of_memory(self) -> bool:
        place = self.places.get("memory")
        name = "memory.events" if place and place.unified else "memory.oom_control"
        counts = dict(map(str.split, read(place.path / name).splitlines())) if place else {}
        return counts.get("oom_kill", "0") != "0"

    def remove(self) -> None:
        for path in self._paths:
            with contextlib.suppress(OSError):
                os.rmdir(path)


def settings(limits: dict[str, int], reserved_cpu: int, unified: bool) -> dict[str, object]:
    """The files to write, in order. One reserved core gets the kernel's default weight."""
    files: dict[str, object] = {"pids.max": min(limits.get("processes") or 2**22, 2**22)}
    if memory := limits.get("memory"):
        files["memory.max" if unified else "memory.limit_in_bytes"] = memory
        files.update({"memory.swap.max": 0} if unified else {"memory.memsw.limit_in_bytes": memory})
    if reserved_cpu and unified:
        files["cpu.weight"] = min(max(reserved_cpu // 10, 1), 10_000)
    elif reserved_cpu:
        files["cpu.shares"] = min(max(reserved_cpu * 1024 // 1000, 2), 2**18)
    if cpu := limits.get("cpu"):
        quota = max(cpu, 10) * _PERIOD // 1000
        files.update({"cpu.max": f"{quota} {_PERIOD}"} if unified else {"cpu.cfs_quota_us": quota})
    return files


def _write(path: str | Path, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        os.close(descriptor)
