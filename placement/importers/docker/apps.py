"""An app's containers as services and jobs."""

import posixpath
import re

from placement.importers.batch import Defaults, Plain, fail, given
from placement.importers.defaults import DOCUMENT, ONE_PER_HOST, defaults_of
from placement.importers.docker.colocation import check_fixed_hosts, keep_together
from placement.importers.docker.commands import read_commands
from placement.importers.docker.containers import App, Container
from placement.importers.docker.host_gateway import take_gateway_name, with_host_address
from placement.importers.docker.needs import connect
from placement.importers.docker.one_shots import read_one_shots
from placement.importers.docker.ports import Port, ports_as_run, read_ports
from placement.importers.docker.routes import read_route
from placement.importers.docker.settings import limits_and_resources, settings_as_run
from placement.importers.docker.shared_volumes import check_sharing
from placement.importers.docker.volumes import read_volumes, writes_to_host

CONTAINERS = 200  # in one app; each is compared with every other
ADDRESS = re.compile(r"\$\{(?:each:)?([\w.-]{1,100})\.(?:host|port|address|addresses)\}")


def translate(app: App, *, on_one_host: bool) -> None:
    if len(app.containers) > CONTAINERS:
        fail(app.source, f"More than {CONTAINERS} services in one app.")
    for container in app.containers.values():
        read_commands(container)
        read_volumes(app, container)
    connect(app)
    read_one_shots(app)
    check_sharing(app)
    if on_one_host:
        keep_together(app)
    else:
        check_fixed_hosts(app)
    for container in app.containers.values():
        if ("Service", None, container.name) in app.batch.translations:
            container.settings.fail("", "Another app among the files has a service of this name.")
        document = _job(app, container) if container.is_job else _service(app, container)
        source = f"{container.settings.source} ({document['kind']} {container.name[:100]})"
        app.batch.add(document, source, defaults=_defaults(container, document))
        container.settings.finish()


def _defaults(container: Container, document: Plain) -> Defaults:
    return {
        **container.defaults,
        **ONE_PER_HOST,
        **defaults_of(DOCUMENT, timeout=container.is_job),
        **defaults_of("run", limits=not document["run"]["limits"]),
        "run.publish": "run.port" if "port" in document["run"] else "run.ports",
    }


def _common(app: App, container: Container) -> Plain:
    limits, resources = limits_and_resources(container.settings)
    gateway = take_gateway_name(app, container)
    run = _process(app, container) | settings_as_run(container.settings)
    if gateway:
        run = with_host_address(run, gateway)
    run |= given(scratch=list(dict.fromkeys(container.scratch)), mounts=container.mounts)
    return given(
        name=container.name,
        app=app.name,
        needs=container.needs,
        placement=container.placement,
        resources=resources,
        run=run | {"limits": limits},
    )


def _job(app: App, container: Container) -> Plain:
    if container.volumes:
        harm = "A job keeps no data, so what it writes to its volumes would be lost."
        container.refuse("volumes", harm, "jobVolume")
    container.settings.note("ports", "expose", "labels", why="Not imported for a job.")
    container.commands.pop("health", None)
    return {"kind": "Job"} | _common(app, container) | {"timeout": "1d"}


def _service(app: App, container: Container) -> Plain:
    ports = read_ports(container)
    read_route(container, ports)
    container.settings.skip("expose")
    frees_ports = (container.count or 1) > 1 and any(port.outside for port in ports)
    if frees_ports:
        harm = "Replicas cannot share a port of a host, so each would get a free one."
        if any(port.is_loopback for port in ports):
            harm += " Ports on loopback would be closed."
        container.refuse("ports", harm, "sharedPort")
        ports = [port._replace(outside=None) for port in ports if not port.is_loopback]
    is_stateful = bool(container.volumes) or container.is_database or writes_to_host(container)
    if container.volumes:
        app.batch.note(app.source, "volumes", "An import copies no data into a kept folder.")
    if not is_stateful:
        why = "A service without any is not stateful, so an update empties its image's VOLUME."
        app.batch.note(app.source, "volumes", why)
    service: Plain = {"kind": "Service"} | _common(app, container)
    service["run"] |= ports_as_run(container, ports) | given(volumes=list(container.volumes))
    if frees_ports:  # these must also replace the fixed ports of a stored service
        for named in service["run"].get("ports", {}).values():
            named["port"] = "auto"
    elif service["run"].get("port") == "auto":
        container.defaults["run.port"] = "run.port"
    return service | given(
        count=container.count,
        per_host=1 if container.count is None else None,
        stateful=is_stateful or None,
        rollout=_rollout(container, ports, is_stateful),
        expose=container.expose,
    )


def _rollout(container: Container, ports: list[Port], is_stateful: bool) -> Plain:
    rollout = dict(container.rollout)
    at_once = rollout.pop("at_once", 1)
    if container.starts_first and not (is_stateful or any(port.outside for port in ports)):
        return rollout | {"max_surge": at_once, "max_unavailable": 0}
    if container.starts_first:
        held = "data" if is_stateful else "a fixed port"
        container.note("", f"It has {held}, so an update stops the old instance first.")
        # Starting all at once causes no outage, but stopping all at once would.
        at_once = 1 if at_once == "100%" else at_once
    return rollout | {"max_surge": 0, "max_unavailable": at_once}


def _process(app: App, container: Container) -> Plain:
    """The image, and what it is started with."""
    settings, secrets, owner = container.settings, app.secrets, container.name
    for text in (*container.env.values(), *container.files.values()):
        if found := next((f for f in ADDRESS.finditer(text) if f[1] in container.needs), None):
            harm = f"Docker leaves {found[0]} as it is, and Berth would fill it in."
            container.refuse("", harm, "literalReference")
    env = {
        name: secrets.setting(settings, name, text, owner) for name, text in container.env.items()
    }
    files = {
        path: secrets.setting(settings, posixpath.basename(path), text, owner)
        for path, text in container.files.items()
    }
    program, commands = _program(container)
    words = {name: secrets.command(settings, each, env, owner) for name, each in commands.items()}
    return given(
        image=container.image,
        entrypoint=program,
        command=words.get("command"),
        env=env,
        files=files,
        health=container.health | given(command=words.get("health")),
        image_health="ignore" if words.get("health") == [] else None,
        release=given(command=words.get("release")),
        registry_login=secrets.setting(settings, "", login, owner)
        if (login := container.registry_login)
        else None,
    )


def _program(container: Container) -> tuple[str | None, dict[str, list[str]]]:
    """Berth's entrypoint is one word, so any further ones go in front of the command."""
    commands = dict(container.commands)
    entrypoint = commands.pop("entrypoint", None)
    if entrypoint is None:
        return None, commands
    if entrypoint in ([], [""]):  # this takes the image's entrypoint away
        if not commands.get("command"):
            container.settings.fail("entrypoint", "Is empty, so a command is required.")
        if "release" in commands:
            return "env", commands
        entrypoint = commands.pop("command")
    commands.setdefault("command", [])
    for name in commands.keys() - {"health"}:
        commands[name] = entrypoint[1:] + commands[name]
    if "\0" in entrypoint[0]:
        container.settings.fail("entrypoint", "The program's name cannot come from a secret.")
    return entrypoint[0], commands
