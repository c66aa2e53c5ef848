"""Reading a service's logs, and running a command in an instance."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Max, QuerySet

from placement.access.actors import Actor
from placement.agent.system.masking import Masker
from placement.engine import wording
from placement.errors import Conflict, NotFound
from placement.models import Instance, PastHost, Role, Service, Stream
from placement.models.secrets import pinned_values
from placement.operations.streams import why_no_stream
from placement.store import bulk, streams
from placement.store.project_folders import ProjectFolders
from placement.store.writing import writing

PAST_HOSTS = 200  # the most that are asked for the logs of instances that have left
# Without `tail` or `since`: lines in all, and the fewest and most of each instance.
LINES, FEWEST_LINES, MOST_LINES = 5_000, 10, 1_000


class Opened(NamedTuple):
    stream: Stream
    service: str
    instance: str | None  # None: all of the service's


class LogQuery(NamedTuple):
    follow: bool = False
    since: float | None = None
    previous: bool = False
    tail: int | None = None
    search: str = ""


def open_logs(*, actor: Actor, project: str, name: str, query: LogQuery) -> Opened:
    """`name` is a service's or an instance's, even of one that is gone."""
    actor.require(Role.VIEWER, project)
    streams.require_buffers()
    with writing(actor) as write:
        service, instance = _find(project, name)
        placed = _instances(service, instance)
        if instance and (one := placed.first()) and not (query.since or query.previous):
            _require_streams(one)
        hosts = bulk.column(placed, "host_id")
        if not (hosts or service.run):
            raise Conflict(f"{service.name} runs nothing, so it has no logs.")
        if query.tail is None and query.since is None:
            share = LINES // max(len(hosts), 1)
            query = query._replace(tail=min(max(share, FEWEST_LINES), MOST_LINES))
        ended = bool(query.since is not None or query.previous or (instance and not hosts))
        if ended:
            hosts += _past_hosts(service, query.since or 0)
        request = query._asdict() | {
            "kind": "logs",
            "project": ProjectFolders(write.installation.changed).folder_of(project),
            "service": service.name,
            "instance": instance,
            "ended": ended,
        }
        # On a host that is added later the instances are new, so all of their lines are wanted.
        later = {"service": service, "request": request | {"tail": None}}
        stream = streams.open_stream(
            write,
            project=project,
            role=Role.VIEWER,
            requests=dict.fromkeys(hosts, request),
            **(later if query.follow and not instance else {}),
        )
    return Opened(stream, service.name, instance)


def open_exec(
    *,
    actor: Actor,
    project: str,
    name: str,
    command: Sequence[str],
    stdin: bool = False,
    terminal: dict[str, object] | None = None,
) -> Opened:
    """For a service, it runs in the oldest ready instance, or else in one that has started."""
    actor.require(Role.OPERATOR, project)
    streams.require_buffers()
    with writing(actor) as write:
        service, named = _find(project, name)
        streams.require_orders(write)  # first, since the backup does not know what runs
        instance = _to_run_in(service, named)
        _require_streams(instance)
        request = {"kind": "exec", "instance": f"{project}/{instance.name}"}
        request |= {"start": instance.start, "command": command}  # type: ignore[dict-item]
        requests = {instance.host_id: request | {"stdin": stdin, "terminal": terminal}}
        stream = streams.open_stream(write, project=project, role=Role.OPERATOR, requests=requests)
        how = " with a terminal" if terminal else " with input" if stdin else ""
        where = f"{instance.name} on {instance.host.name}"
        shown = _without_secrets(command, service, instance.revision)
        write.record("instance.exec", service.ref, f"Ran in {where}{how}: {shlex.join(shown)}")
    return Opened(stream, service.name, instance.name)


def _without_secrets(command: Sequence[str], service: Service, revision: int) -> list[str]:
    """Viewers read the events, and an operator may well type a password."""
    pinned = service.revisions.get(number=revision).secrets
    masker = Masker(pinned_values(service.project_id, pinned).values())
    return [masker.mask(word.encode()).decode(errors="replace") for word in command]


def _find(project: str, name: str) -> tuple[Service, str | None]:
    """The service, and the instance's name if it is one. An instance that exists comes first."""
    services = Service.objects.filter(project__name=project).select_related("project")
    prefix, _, number = name.rpartition("-")
    owner = services.filter(name=prefix).first() if number.isdecimal() else None
    if owner and owner.instances.filter(name=name).exists():
        return owner, name
    if service := services.filter(name=name).first():
        return service, None
    if owner and len(number) < 19 and int(number) <= owner.last_instance:
        return owner, name
    raise NotFound(f"Project {project} has no service or instance {name}.")


def _instances(service: Service, name: str | None) -> QuerySet[Instance]:
    """Those that have something to run."""
    placed = service.instances.exclude(start="")
    return placed.filter(name=name) if name else placed


def _past_hosts(service: Service, since: float) -> list[int]:
    left = PastHost.objects.filter(service=service, left_at__gte=since)
    # Hosts that are gone or silent would only fill the answer with complaints.
    heard = left.filter(host__agent__reachable=True).values("host_id")
    latest = heard.annotate(at=Max("left_at")).order_by("-at")[:PAST_HOSTS]
    return [row["host_id"] for row in latest]


def _to_run_in(service: Service, name: str | None) -> Instance:
    placed = _instances(service, name).select_related("host__agent").order_by("id")
    running = placed.filter(goal="run", state__in=("starting", "ready", "unhealthy"))
    able = running.filter(
        host__agent__reachable=True, host__agent__features__icontains=f'"{streams.FEATURE}"'
    )
    if chosen := able.filter(state="ready").first() or able.first() or running.first():
        return chosen
    subject = f"{name} is not" if name else f"No instance of {service.name} is"
    logs = wording.command(f"logs {name or service.name}", service.project.name)
    raise Conflict(f"{subject} running. {logs} may say why.")


def _require_streams(instance: Instance) -> None:
    if obstacle := why_no_stream(instance.host):
        raise Conflict(obstacle)
