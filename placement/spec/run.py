"""What an instance runs, and how its agent checks and stops it."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_serializer,
    model_validator,
)

from placement.spec.artifacts import Artifact
from placement.spec.auth import FromSecret, Setting
from placement.spec.checks import Check, Command, Health
from placement.spec.fields import (
    Duration,
    Entries,
    Items,
    Matching,
    Port,
    Resources,
    Text,
    Value,
    refuse,
)
from placement.spec.instance_lists import Reload, services_listed_in
from placement.spec.inventory import Grant
from placement.spec.limits import RUN
from placement.spec.placeholders import addresses_in, secrets_in

GRANTS: dict[str, Grant] = {"root": "root", "hooks": "hooks", "mounts": "host_mounts"}
EXPOSED_STOP_DELAY = 10.0  # for proxies to notice that an instance is no longer listed
PROJECT_USER = "project"
ONLY_FOR_IMAGES = (
    *("mounts", "container_port", "entrypoint", "volumes", "scratch"),
    *("registry_login", "publish", "image_health", "working_dir", "read_only"),
)


def _port_or_auto(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValueError:
        raise ValueError('Must be "auto" or a number from 1 to 65535.') from None


def _port_as_mapping(value: Any) -> Any:
    return {"port": value} if isinstance(value, int | str) else value


Variable = Annotated[
    str, Matching(r"[A-Za-z_][A-Za-z0-9_.-]{0,254}", 'a variable has letters, digits and "_"')
]
FilePath = Annotated[
    str,
    Matching(
        r"(?!(.*/)?\.\.?(/|$))(/(?!.*[,:]))?[^/\x00-\x1f]{1,255}(/[^/\x00-\x1f]{1,255}){0,15}",
        'give a path without "..". An absolute one, for a container, also has no "," or ":"',
    ),
]
FOLDER = r"(?=.{2,200}$)(/(?!\.\.?(/|$))[^/,:\x00-\x1f]+)+/?"
ContainerFolder = Annotated[
    str,
    Matching(
        FOLDER,
        'give a folder of the container such as /var/lib/app, without "..", "," or ":"',
    ),
]
WorkingDir = Annotated[
    str,
    Matching(
        f"/|{FOLDER}",
        'give a folder of the container such as /app, without "..", "," or ":"',
    ),
]
User = Annotated[
    str,
    Matching(
        r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,63})?",
        "give a user's name or id, such as app or 1000:1000",
    ),
]
PortName = Annotated[
    str, Matching(r"[a-z][a-z0-9-]{0,30}", 'the name of a port has small letters, digits and "-"')
]
PortOrAuto = Annotated[Literal["auto"] | Port, WrapValidator(_port_or_auto)]
AbsolutePath = Annotated[
    str, Matching(r"/[^,:\x00-\x1f]{0,1023}", 'give an absolute path without "," or ":"')
]


class Mount(Value):
    source: AbsolutePath
    target: AbsolutePath
    read_only: bool = False


class NamedPort(Value):
    port: PortOrAuto = "auto"
    container_port: Port | None = Field(None, description="Where the image listens, if elsewhere.")
    protocol: Literal["tcp", "udp"] = "tcp"
    loopback: bool = Field(False, description="Published only on its host's 127.0.0.1.")


class FixedPort(NamedTuple):
    number: int
    protocol: str


class Hooks(Value):
    """Commands that manage something the agent does not supervise, such as a systemd unit."""

    start: Command
    stop: Command
    check: Command = Field(description="Exits with 0 while it is running.")
    leftovers: Literal["end", "keep"] | None = Field(
        None, description="Processes that hooks started, once `stop` has run. Absent: end."
    )


class Stop(Value):
    delay: Duration | None = Field(
        None, description="Between unlisting and the signal. Absent: 10s if exposed, else 0."
    )
    signal: Literal["TERM", "INT", "QUIT", "HUP", "USR1", "USR2", "WINCH", "KILL"] | None = Field(
        None, description="Absent: the image's STOPSIGNAL, or else TERM."
    )
    send_to: Literal["main", "group"] | None = Field(
        None, description="A command's main process, or its whole process group. Absent: main."
    )
    timeout: Duration = Field(30.0, description="Between the signal and KILL.")


class Release(Value):
    """Runs once for each revision, on one host, before any instance changes."""

    command: Command
    timeout: Duration = 600.0


class Run(Value):
    command: Command | None = Field(None, description="No shell. ${NAME} comes from its env.")
    artifact: Artifact | None = None
    image: (
        Annotated[
            str,
            Matching(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]{0,511}", "give an image such as nginx:1.27"),
        ]
        | None
    ) = None
    entrypoint: Text | None = Field(None, description="The program to run in place of the image's.")
    working_dir: WorkingDir | None = Field(None, description="Absent: the image's WORKDIR.")
    read_only: bool = Field(False, description="It can write only to folders that are mounted.")
    limits: Resources | None = Field(
        None, description="Its cpu, memory and processes. Absent: `resources`. {}: no limits."
    )
    container_port: Port | None = Field(None, description="Where the image listens, if not PORT.")
    registry_login: FromSecret | None = Field(None, description="Holds user:password.")
    user: User | None = Field(
        None, description="A name or id, `project`, or `image`. Absent: the image's or project's."
    )
    volumes: Items[ContainerFolder] = Field((), description="Kept with a stateful instance.")
    scratch: Items[ContainerFolder] = Field((), description="In memory, and empty at each start.")
    publish: Literal["host", "all"] | None = Field(
        None, description="The addresses that its ports are published on. Absent: the host's own."
    )
    image_health: Literal["use", "ignore"] | None = Field(
        None, description="The image's HEALTHCHECK, where `health` is absent. Absent: use."
    )
    mounts: Items[Mount] = ()
    hooks: Hooks | None = None
    root: bool = Field(False, description="Run as the agent's own user. Needs the grant.")
    env: Entries[Variable, Setting] = {}
    files: Entries[FilePath, Setting] = {}
    port: Annotated[Literal["auto"] | Port | None, WrapValidator(_port_or_auto)] = None
    ports: Entries[PortName, Annotated[NamedPort, BeforeValidator(_port_as_mapping)]] = Field(
        {}, description="More ports. Instances get each as PORT_NAME."
    )
    health: Health | None = None
    liveness: Health | None = Field(None, description="If given, only this check restarts it.")
    active: Check | None = Field(None, description="Passes on the instance that is the leader.")
    ok_to_stop: Command | None = Field(None, description="Refuses a stop by failing.")
    release: Release | None = None
    reload: Reload | None = None
    stop: Stop = Stop()

    @field_validator("stop")
    @classmethod
    def _one_spelling_of_term(cls, stop: Stop, info: ValidationInfo) -> Stop:
        """Only an image has another default, so elsewhere writing TERM must make no revision."""
        if stop.signal == "TERM" and not info.data.get("image"):
            return stop.model_copy(update={"signal": None})
        return stop

    @model_serializer(mode="wrap")
    def _show_term(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        shown = handler(self)  # a return type would replace the model's schema
        if "signal" in shown.get("stop", ()) and not self.image:
            shown["stop"]["signal"] = shown["stop"]["signal"] or "TERM"
        return shown

    @model_validator(mode="after")
    def _one_runtime(self) -> Self:
        if not self.given("command", "image", "hooks"):
            refuse("command", "Give a command, an image or hooks.")
        if self.hooks and (others := self.given("command", "image")):
            refuse(others[0], "Cannot be combined with hooks.")
        if self.image and self.artifact:
            refuse("artifact", "Cannot be combined with an image.")
        for name in ONLY_FOR_IMAGES:
            if getattr(self, name) and not self.image:
                refuse(name, "Only used with an image.")
        for name in ("limits", "user"):
            if getattr(self, name) and self.hooks:
                refuse(name, "Cannot be combined with hooks.")
        if self.hooks and self.reload and self.reload.signal:
            refuse("reload.signal", "Hooks have no process to signal. Give a command.")
        if self.stop.send_to and (self.image or self.hooks):
            refuse("stop.send_to", "Only used with a command that has no image.")
        if self.user and not self.image and (self.root or self.user == "image"):
            refuse("user", "Cannot be combined with root." if self.root else "There is no image.")
        for name in (self.limits or {}).keys() - {"cpu", "memory", "processes"}:
            refuse(f"limits.{name}", "Only cpu, memory and processes can be limited.")
        for name, check in self.checks.items():
            if not check.command and self.port is None:
                refuse(name, 'This check needs a port. Add "port: auto" or a number.')
        return self

    @model_validator(mode="after")
    def _paths_can_be_mounted(self) -> Self:
        if self.absolute_files and not self.image:
            refuse(f"files.{self.absolute_files[0]}", "Only an image has files at absolute paths.")
        if self.user == PROJECT_USER and self.needs_own_user:
            refuse("user", "Cannot be project with volumes, or with files at absolute paths.")
        taken = {posixpath.normpath(mount.target) for mount in self.mounts}
        paths = {"volumes": self.volumes, "scratch": self.scratch, "files": self.absolute_files}
        for name, path in ((field, path) for field in paths for path in paths[field]):
            if (folder := path.rstrip("/")) in taken:
                refuse(name, f"Something else is mounted at {folder} already.")
            if f"{folder}/".startswith("/berth/"):
                refuse(name, "Berth keeps /berth for BERTH_FILES and BERTH_DATA.")
            taken.add(folder)
        return self

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        for name, each in self.ports.items():
            if each.container_port and not self.image:
                refuse(f"ports.{name}.container_port", "Only used with an image.")
            if each.loopback and not self.image:
                refuse(f"ports.{name}.loopback", "Only used with an image.")
            if each.loopback and each.port == "auto":
                refuse(f"ports.{name}.port", "Give a number: a loopback port is listed nowhere.")
        for (number, protocol), times in Counter(self.fixed_ports).items():
            if times > 1:
                refuse("ports", f"{protocol.upper()} port {number} is given twice.")
        return self

    @model_validator(mode="after")
    def _small_enough_to_send(self) -> Self:
        if len(self.model_dump_json(exclude_defaults=True)) > RUN:
            refuse("", f"Larger than {RUN >> 20} MiB. Put large files into an artifact.")
        return self

    @property
    def checks(self) -> dict[str, Check]:
        checks = {"health": self.health, "liveness": self.liveness, "active": self.active}
        return {name: check for name, check in checks.items() if check}

    @property
    def is_command(self) -> bool:
        return not (self.image or self.hooks)

    @property
    def host_account(self) -> str | None:
        """The host's account that a command runs as, if it names one."""
        return self.user if self.is_command and self.user != PROJECT_USER else None

    @property
    def fixed_ports(self) -> list[FixedPort]:
        wanted = [(self.port, "tcp"), *((each.port, each.protocol) for each in self.ports.values())]
        return [FixedPort(port, protocol) for port, protocol in wanted if isinstance(port, int)]

    @property
    def absolute_files(self) -> list[str]:
        return [path for path in self.files if path.startswith("/")]

    @property
    def needs_own_user(self) -> bool:
        """The project's commands could swap these mounts for links, if their user owned them."""
        return bool(self.volumes or self.absolute_files)

    @property
    def features(self) -> frozenset[str]:
        """What an agent must support to run it, beyond the first version of the protocol."""
        auth = self.artifact.auth if self.artifact else None
        needed = {
            "artifact_headers": auth and (auth.headers or auth.bearer_token),
            "uploads": self.artifact and self.artifact.upload,
            "addresses": self.reload,
            "named_ports": self.ports,
            "checks": self.liveness or any(each.needs_newer_agent for each in self.checks.values()),
            "commands": (self.is_command and self.limits)
            or self.host_account
            or self.stop.send_to == "main"
            or (self.hooks and self.hooks.leftovers == "end"),
            "containers": self.image and self._asks_more_of_containers(),
            "working_dir": self.working_dir,
            "read_only": self.read_only,
            "loopback_ports": any(each.loopback for each in self.ports.values()),
            "grpc_checks": any(each.grpc for each in self.checks.values()),
        }
        return frozenset(name for name, used in needed.items() if used)

    def _asks_more_of_containers(self) -> bool:
        """Whether a field says what an agent without the feature `containers` would ignore.
        Absent fields ask nothing."""
        return bool(
            self.needs_own_user
            or self.scratch
            or self.registry_login
            or self.user not in (None, PROJECT_USER)
            or self.publish == "host"
            or self.image_health == "use"
            or "processes" in (self.limits or {})
        )

    def for_agents(self, *, exposed: bool) -> dict[str, Any]:
        """With every default filled in, as docs/agent-protocol.md describes it."""
        run = self.model_dump()
        if self.stop.delay is None:
            run["stop"]["delay"] = EXPOSED_STOP_DELAY if exposed else 0.0
        if self.stop.signal is None:
            run["stop"].update(signal="TERM", image_signal=True)
        if self.is_command and self.limits is None:
            run["default_limits"] = True
        for name, check in self.checks.items():
            if not check.grpc:  # only agents with the feature grpc_checks know these fields
                del run[name]["grpc"], run[name]["grpc_service"]
        return run

    @property
    def grants(self) -> dict[str, str]:
        """The grants that its project must have, by the field that needs each."""
        needed = {field: grant for field, grant in GRANTS.items() if getattr(self, field)}
        # An account on the host may be able to do all that root can.
        return needed | ({"user": "root"} if self.host_account else {})

    @property
    def secrets(self) -> list[str]:
        return sorted({name for _, name in self.secret_fields()})

    @property
    def addressed(self) -> set[str]:
        """The names in placeholders such as ${db.host}."""
        return {name for _, text in self.texts() for name, _ in addresses_in(text)}

    @property
    def listed(self) -> set[str]:
        """The names in placeholders such as ${api.addresses}."""
        texts = (text for text in self.files.values() if isinstance(text, str))
        return {name for text in texts for name in services_listed_in(text)}

    def texts(self) -> Iterator[tuple[str, str]]:
        """The path and the text of each variable and file that may hold placeholders."""
        for part, settings in (("env", self.env), ("files", self.files)):
            for name, setting in settings.items():
                if isinstance(setting, str) and "${" in setting:
                    yield f"{part}.{name}", setting

    def secret_fields(self) -> Iterator[tuple[str, str]]:
        """The path of each field that names a secret, and that name."""
        for part, settings in (("env", self.env), ("files", self.files)):
            for name, setting in settings.items():
                if isinstance(setting, FromSecret):
                    yield f"{part}.{name}", setting.secret
        for path, text in self.texts():
            yield from ((path, name) for name in dict.fromkeys(secrets_in(text)))
        if self.registry_login:
            yield "registry_login", self.registry_login.secret
        for path, secret in self.artifact.auth.secret_fields() if self.artifact else ():
            yield f"artifact.{path}", secret
