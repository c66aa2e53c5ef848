"""The folder, user and environment of one start or release."""

from __future__ import annotations

import asyncio
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..system import marks
from ..system.addresses import (
    accepts_connections,
    cached_own_addresses,
    default_address,
    with_loopback,
)
from ..system.files import overwrite, replace_inside
from ..system.folder import Folder
from ..system.logs import Log
from ..system.masking import Masker
from ..system.ports import NamedPorts, is_held_at
from ..system.processes import Launcher
from ..system.users import (
    NARROW,
    WIDE,
    User,
    chown_tree,
    closed_parent,
    existing_account,
    project_account,
    project_uid,
)
from ..tasks import in_thread
from ..values import Failure, Json
from .archives import unpack
from .artifacts import Artifacts, file_name
from .containers.images import Images
from .neighbours import Neighbours
from .variables import fill

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
_OWN_SESSION = ("HOME", "USER", "LOGNAME", "XDG_RUNTIME_DIR")


def path_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise Failure(f"{name!r} cannot name a folder")
    return name


@dataclass
class HostContext:
    """What all starts on a host share."""

    folder: Folder
    artifacts: Artifacts
    name: str
    address: str
    probe_targets: list[str]

    @functools.cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours()

    @functools.cached_property
    def images(self) -> Images:
        return Images(self.folder)


class Workspace:
    """`home` is the agent's. `work` is the instance's, so the agent follows no link in it."""

    def __init__(
        self, context: HostContext, home: Path, revision: Json, token: int, instance: str
    ) -> None:
        self.context = context
        self.home = home
        self.revision = revision
        # A container that runs as its image's user, or as one that `run.user` names.
        run = revision["run"]
        self.has_own_user = bool(run.get("image")) and run.get("user", "project") != "project"
        # Its users are not known, so its files are open to all of them, inside a closed folder.
        self.work = home / ("mounts" if self.has_own_user else "work")
        self.files = self.work / "files" if self.has_own_user else self.work
        self.default_health: Json | None = None  # from its image
        self.token = token
        self.instance = instance.rpartition("/")[2]
        self.first_address = context.address  # the host's, when this start began
        self.port: int | None = None
        self.ports = NamedPorts()
        self.masker = Masker(revision.get("secrets", {}).values())
        self.log = Log(home / "log", self.masker)

    @property
    def run(self) -> Json:
        run: Json = self.revision["run"]
        if self.default_health and not run.get("health"):
            return {**run, "health": self.default_health}
        return run

    @property
    def former_address(self) -> str:
        """The address that it was started with, if the host has another by now."""
        return self.first_address if self.first_address != self.context.address else ""

    @property
    def address(self) -> str:
        """A former one lasts across restarts of the process, since its files may name it, but only
        for as long as the machine has it."""
        former = self.former_address
        return former if former and cached_own_addresses(former) else self.context.address

    @property
    def probe_targets(self) -> list[str]:
        if self.address == self.context.address:
            return self.context.probe_targets
        return with_loopback(cached_own_addresses(self.address))

    def needs_former_address(self) -> bool:
        """False if it has no port, or if it listens at the host's address as well."""
        if not self.port:
            return bool(self.run.get("ports"))
        return not self._holds_open_port(self.port)

    def checks_reach_another_program(self) -> bool:
        """Once the machine has lost the former address, checks go to the host's present one."""
        if not (self.port and self.former_address) or self.address == self.former_address:
            return False
        return self._holds_open_port(self.port) is False

    def _holds_open_port(self, port: int) -> bool | None:
        """Whether it is the one that listens at the host's address. None if nothing does."""
        targets = cached_own_addresses(self.context.address) or filter(None, [default_address()])
        if not (opened := [each for each in targets if accepts_connections(each, port)]):
            return None
        pids, former = marks.marked(self.token), cached_own_addresses(self.first_address)
        return all(is_held_at(each, port, pids, former) for each in opened)

    @functools.cached_property
    def uid(self) -> int | None:
        """The project's user, or a command's `run.user`. None: the agent's or a container's."""
        if self._account_name:
            uid = existing_account(self._account_name).uid
            return uid if os.geteuid() == 0 else None
        if os.geteuid() != 0 or self.run.get("root") or self.run.get("hooks") or self.has_own_user:
            return None
        return project_uid(self.context.folder.users, self.revision["project"])

    @property
    def _account_name(self) -> str | None:
        user = None if self.run.get("image") else self.run.get("user")
        return None if user == "project" else user

    @property
    def project_name(self) -> str:
        """What people call the project. `revision["project"]` names its folders and its user, and
        differs if a deleted project had the same name."""
        return str(self.revision.get("project_name") or self.revision["project"])

    @property
    def data_name(self) -> str | None:
        """The place of its data folder among the host's, such as `shop/db-1`."""
        if not (self.revision.get("stateful") and self.instance):
            return None
        return f"{self.revision['project']}/{self.instance}"

    @property
    def data(self) -> Path | None:
        if not self.data_name:
            return None
        project, instance = path_name(self.revision["project"]), path_name(self.instance)
        return (self.context.folder.data / project / instance).resolve()

    def variables(self) -> dict[str, str]:
        """Those that Berth gives, as the instance sees them."""
        contained = self.run.get("image")
        given = {
            "PORT": self.port and (self.run.get("container_port") or self.port),
            "BERTH_INSTANCE": self.instance,
            "BERTH_SERVICE": self.revision["service"],
            "BERTH_PROJECT": self.project_name,
            "BERTH_REVISION": self.revision["number"],
            "BERTH_HOST": self.context.name,
            "BERTH_ADDRESS": self.address,
            "BERTH_FILES": "/berth/files" if contained else self.work,
            "BERTH_DATA": self.data and ("/berth/data" if contained else self.data),
        }
        for name, number in self.ports.numbers.items():
            inside = self.run["ports"][name]["container_port"] or number
            given[f"PORT_{name.upper().replace('-', '_')}"] = inside
        return {name: str(value) for name, value in given.items() if value}

    def environment(self) -> dict[str, str]:
        return {**self._resolved("env"), **self.variables()}

    def launcher(self) -> Launcher:
        folders = [each for each in os.get_exec_path() if os.path.isabs(each)]
        if self.uid is None:
            user, basics = None, {k: os.environ[k] for k in _OWN_SESSION if k in os.environ}
        else:
            if self._account_name:
                account = existing_account(self._account_name)
            else:
                account = project_account(self.project_name, self.uid, str(self.work))
            user = User(account, [str(each) for each in self._folders() if each.exists()])
            basics = {"HOME": account.home, "USER": account.name}
            folders = [each for each in folders if _is_open(each)]
        basics.update(PATH=":".join(dict.fromkeys(folders + _SYSTEM_PATH)), LANG="C.UTF-8")
        return Launcher({**basics, **self.environment()}, str(self.work), self.token, user)

    def absolute_files(self) -> dict[str, Path]:
        """Where the host has each file that a container gets at an absolute path."""
        names = sorted(filter(os.path.isabs, self.run.get("files") or ()))
        return {name: self.work / f"file-{position}" for position, name in enumerate(names)}

    def is_prepared(self) -> bool:
        return all(each.exists() for each in self._folders())

    def is_quick_to_prepare(self) -> bool:
        return not self.run.get("artifact") and not self.data

    def prepare(self) -> None:
        """Make the folders that it lacks. The working folder appears whole or not at all."""
        if self.data:
            self.data.parent.mkdir(0o711, exist_ok=True)
            self.data.mkdir(0o700, exist_ok=True)
        if self.work.exists():
            return
        draft = self.home / "work.new"
        self.context.folder.discard(draft)
        draft.mkdir(0o700)
        (self._write_container_files if self.has_own_user else self._write_files)(draft)
        if self.uid is not None:
            chown_tree(draft, self.uid)
        draft.rename(self.work)

    def prepare_in_thread(self) -> asyncio.Future[None]:
        _ = self.uid  # allocated first, so that no two threads allocate ids at once
        return in_thread(self.prepare)

    def names(self) -> dict[str, list[str]]:
        return self.context.neighbours.names_for(self.revision)

    def live_files(self) -> dict[str, str]:
        """The files that list another service's instances, as they should be now."""
        names = self.revision.get("live_files")
        return (
            {n: text for n, text in self._resolved("files").items() if n in names} if names else {}
        )

    def rewrite_live_files(self) -> None:
        mounted = self.absolute_files()
        for name, text in self.live_files().items():
            if name in mounted:
                overwrite(mounted[name], text.encode())
            else:
                replace_inside(self.files, name, text.encode(), self._mode(name, text))

    def take_over_data(self) -> None:
        """Give the data folder to this start's user. No other start may be using it."""
        if not self.data or os.geteuid() != 0:
            return
        owner = self.data.stat().st_uid
        # Root reads whatever its program has given to another account, so that stays as it is.
        if owner != self.uid and (self.uid is not None or owner in WIDE or owner in NARROW):
            chown_tree(self.data, self.uid or 0)

    def _folders(self) -> list[Path]:
        return [each for each in (self.work, self.data) if each]

    def _write_files(self, folder: Path) -> None:
        links = {}
        if artifact := self.context.artifacts.path(self.revision):
            links = unpack(artifact, file_name(self.revision), folder)
        for name, text in self._resolved("files").items():
            path = folder / name
            if os.path.isabs(name) or ".." in path.parts:
                raise Failure(f"The file {name} is outside the working folder")
            if not links.keys().isdisjoint(path.parents):
                raise Failure(f"The file {name} is behind a link in the artifact")
            links.pop(path, None)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(self._mode(name, text))
        for path, target in links.items():
            path.symlink_to(target)

    def _write_container_files(self, folder: Path) -> None:
        (folder / "files").mkdir(0o755)
        absolute = self.absolute_files()
        for name, text in self._resolved("files").items():
            path = folder / absolute[name].name if name in absolute else folder / "files" / name
            if ".." in path.parts:
                raise Failure(f"The file {name} is outside the working folder")
            path.parent.mkdir(0o755, parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(self._mode(name, text))

    def _mode(self, name: str, text: str) -> int:
        is_script = text.startswith("#!")
        if self.has_own_user:
            return 0o755 if is_script else 0o644
        mode = 0o600 if isinstance(self.run["files"][name], dict) else 0o644
        return mode | 0o100 if is_script else mode

    def _resolved(self, field: str) -> dict[str, str]:
        variables, secrets = self.variables(), self.revision.get("secrets", {})
        resolved = {}
        for name, value in (self.run.get(field) or {}).items():
            if isinstance(value, dict) and value["secret"] not in secrets:
                raise Failure(f"The server sent no secret {value['secret']}")
            is_secret = isinstance(value, dict)
            resolved[name] = secrets[value["secret"]] if is_secret else fill(value, variables)
        return resolved


@functools.cache
def _is_open(folder: str) -> bool:
    return not closed_parent(os.path.join(folder, "program"))
