"""What a revision means in the options of `podman run` and `docker run`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...values import Failure
from ..workspace import Workspace
from .engine import Engine
from .images import Image
from .owners import RANGE_SIZE
from .volumes import folder_of, kept_paths

# Of Docker's default capabilities, no ordinary entrypoint needs these. They are dropped, and the
# rest not added, because podman would give added ones to a user other than root too.
UNNEEDED_CAPABILITIES = ("AUDIT_WRITE", "MKNOD", "NET_RAW", "SETFCAP")
LEAST_MEMORY = 6 * 2**20  # Docker refuses a lower limit, since the container could not start
# Variables that would steer the engine itself, which runs as the agent's user.
_ENGINE_VARIABLE = re.compile(
    r"_|(LD|XDG|DOCKER|PODMAN|BUILDAH|STORAGE|REGISTRY|REGISTRIES|SSL|SSH|DBUS|GCONV|GLIBC|BASH)_"
    r"|CONTAINERS?_|CONMON|CNI_|NETAVARK|GO[A-Z]+$|(PATH|HOME|TMPDIR|ENV|LOCPATH)$|.*_PROXY$",
    re.IGNORECASE,
)


def container_name(space: Workspace) -> str:
    name = space.instance or f"{space.revision['service']}-release"
    return f"berth-{space.revision['project']}-{name}-{space.token:x}"


def split_environment(environment: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The text of an --env-file, and the values that it cannot hold, to be inherited instead."""
    inherited = {
        name: value
        for name, value in environment.items()
        if "\n" in value or "\r" in value or len(value) > 15_000
    }
    for name in filter(_ENGINE_VARIABLE.match, inherited):
        raise Failure(f"For an image, {name} must be one short line")
    lines = [f"{name}={value}\n" for name, value in environment.items() if name not in inherited]
    return "".join(lines), inherited


@dataclass
class RunOptions:
    space: Workspace
    engine: Engine
    image: Image
    first_id: int  # the host's id for the container's root
    addresses: list[str]  # to publish on; with none, all of them
    stop_signal: int
    lacks_working_dir: bool  # the image does, and the engine would not create it

    def words(self) -> list[str]:
        run = self.space.run
        words = [f"--name={container_name(self.space)}", "--pull=never", "--no-healthcheck"]
        # The client only copies the output. What becomes of it must not reach the container.
        words += ["--sig-proxy=false", "--log-driver=none"]
        # For when the engine stops it, as Docker does at shutdown without `live-restore`.
        words += [
            f"--stop-signal={self.stop_signal}",
            f"--stop-timeout={run['stop']['timeout']:.0f}",
        ]
        if self.engine.is_podman:
            words.append("--http-proxy=false")
        if run.get("entrypoint"):
            words.append(f"--entrypoint={run['entrypoint']}")
        if run.get("read_only"):
            words.append("--read-only")
            if self.engine.is_podman:  # which would otherwise leave /tmp and /run writable
                words.append("--read-only-tmpfs=false")
        return [
            *words,
            *self._working_dir(),
            *self._user(),
            *self._limits(),
            *self._ports(),
            *self._mounts(),
        ]

    def _working_dir(self) -> list[str]:
        run = self.space.run
        if not run.get("working_dir"):
            return []
        folder = PurePosixPath(run["working_dir"])
        words = [f"--workdir={folder}"]
        targets = [each["target"] for each in run.get("mounts") or ()]
        mounted = [*self._own_mounts(), *(run.get("scratch") or ()), *targets]
        if self.lacks_working_dir and not any(map(folder.is_relative_to, mounted)):
            # An empty folder is mounted there, which is removed with the container.
            words.append(f"--tmpfs={folder}:ro" if run.get("read_only") else f"--volume={folder}")
        return words

    def _user(self) -> list[str]:
        space, run, podman = self.space, self.space.run, self.engine.is_podman
        # Ports below 1024 are the container's own, so any user may take them, as under Docker.
        words = ["--sysctl=net.ipv4.ip_unprivileged_port_start=0"]
        if not run.get("root"):
            words.append("--security-opt=no-new-privileges")
            words += [f"--cap-drop={name}" for name in UNNEEDED_CAPABILITIES]
        if not space.has_own_user:
            if space.uid is not None:
                return [*words, f"--user={space.uid}:{space.uid}"]
            # Podman maps the user who runs it to the container's root.
            return [*words, "--user=0:0" if podman else f"--user={os.geteuid()}:{os.getegid()}"]
        if run["user"] not in (None, "image"):
            words.append(f"--user={run['user']}")
        if podman and self.first_id:
            words += [f"--{kind}map=0:{self.first_id}:{RANGE_SIZE}" for kind in ("uid", "gid")]
        elif self.engine.remapped_root and not self.first_id:
            words.append("--userns=host")
        return words

    def _limits(self) -> list[str]:
        given = self.space.run.get("limits")
        limits = self.space.revision.get("resources") or {} if given is None else given
        words = []
        if limits.get("cpu"):  # Docker refuses more than the host has, and less than 0.01
            cores = min(max(limits["cpu"], 10) / 1000, len(os.sched_getaffinity(0)))
            words.append(f"--cpus={cores:g}")
        if limits.get("memory"):
            words.append(f"--memory={max(limits['memory'], LEAST_MEMORY)}")
        if limits.get("processes"):
            words.append(f"--pids-limit={limits['processes']}")
        return words

    def _ports(self) -> list[str]:
        space, run = self.space, self.space.run
        main = {"container_port": run.get("container_port"), "protocol": "tcp"}
        ports = [(space.port, main)] if space.port else []
        ports += [(number, run["ports"][name]) for name, number in space.ports.numbers.items()]
        prefixes = [f"[{each}]:" if ":" in each else f"{each}:" for each in self.addresses] or [""]
        return [
            f"--publish={prefix}{number}:{port['container_port'] or number}/{port['protocol']}"
            for number, port in ports
            for prefix in (["127.0.0.1:"] if port.get("loopback") else prefixes)
        ]

    def _own_mounts(self) -> dict[str, Path]:
        """The files and folders that the agent keeps, by their paths in the container."""
        space, run = self.space, self.space.run
        own = {"/berth/files": space.files, **space.absolute_files()}
        if space.data:
            own["/berth/data"] = space.data
        if space.data and space.has_own_user:
            own.update({path: folder_of(space.data, path) for path in kept_paths(run, self.image)})
        return own

    def _mounts(self) -> list[str]:
        run = self.space.run
        words = [f"--volume={source}:{target}:z" for target, source in self._own_mounts().items()]
        words += map(self._scratch, run.get("scratch") or ())
        for mount in run.get("mounts") or ():
            access = "ro" if mount["read_only"] else "rw"
            words.append(f"--volume={mount['source']}:{mount['target']}:{access}")
        return words

    def _scratch(self, path: str) -> str:
        """Older versions of runc give a plain tmpfs the mode of the image's folder, and not 1777.

        So Docker gets an anonymous volume in memory, and podman's `U` makes the user its owner.
        """
        if self.engine.is_podman:
            return f"--tmpfs={path}:rw,exec,mode=1777,notmpcopyup,U"
        target = f"target={path}".replace('"', '""')  # the option is a row of CSV
        memory = "volume-opt=type=tmpfs,volume-opt=device=tmpfs,volume-opt=o=mode=1777"
        return f'--mount=type=volume,"{target}",volume-nocopy,{memory}'
