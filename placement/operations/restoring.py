"""A restored database may be behind its hosts, so it orders nothing until someone has looked."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Max, QuerySet

from placement.access.actors import Actor
from placement.engine.rollout.states import Event
from placement.engine.state.fleet import Fleet
from placement.engine.wording import command
from placement.errors import Conflict, Unavailable
from placement.models import Agent, Installation, Instance, Role, Rollout, Service
from placement.models import Event as HistoryEvent
from placement.operations.restored_data import reconcile_data
from placement.store import host_rollouts, jobs, rollouts
from placement.store.addresses import instance_address
from placement.store.writing import INSTALLATION, Write, writing

REPORTS_AWAITED = 30.0  # seconds from when the restored server starts to listen
HELD = (
    "Scheduling is held after a restore or a failover. "
    "An administrator must resume scheduling first."
)


@dataclass(frozen=True)
class AddressChange:
    backup: str
    reported: str


@dataclass(frozen=True)
class Difference:
    host: str
    heard: bool  # false: its agent has not reported since the restore, so nothing is known
    unknown: list[str]  # it runs these, and the backup has no such start
    missing: list[str]  # the backup has these, and it does not run them
    address: AddressChange | None  # if its agent reports another than it did in the backup


def hold() -> None:
    """Part of every restore."""
    with writing() as write:
        write.hold_orders("installation.restored", "Restored from a backup. Scheduling is held.")
        host_rollouts.pause_after_restore(write)


def require_scheduling(write: Write) -> None:
    """For what cannot wait until scheduling is resumed, or trusts the database about hosts."""
    if write.installation.restored:
        raise Conflict(HELD)


def differences(*, actor: Actor) -> list[Difference] | None:
    """The hosts that differ from the backup. None when scheduling is not held."""
    actor.require(Role.ADMIN)
    if not Installation.objects.get().restored:
        return None
    missing = defaultdict(list)
    for host, project, name in _missing().values_list(
        "host__name", "service__project__name", "name"
    ):
        missing[host].append(f"{project}/{name}")
    agents = Agent.objects.filter(host__isnull=False).order_by("host__name")
    rows = agents.values_list("host__name", "sequence", "strays", "address_when_held", "address")
    found = (
        Difference(
            host,
            heard=bool(sequence),
            unknown=sorted(strays),
            missing=sorted(set(missing[host]) - set(strays)),
            address=AddressChange(backup, reported) if backup and backup != reported else None,
        )
        for host, sequence, strays, backup, reported in rows
    )
    return [
        each for each in found if each.unknown or each.missing or each.address or not each.heard
    ]


def resume_scheduling(*, actor: Actor) -> None:
    """Accept what the hosts run, and go from there to the backup's documents within each budget."""
    actor.require(Role.ADMIN)
    with writing(actor) as write:
        if not write.installation.restored:
            return
        fleet = write.fleet()
        _forget_missing(write)
        _adopt_strays(write)
        reconcile_data(write)
        _pause_at_release_commands(write, fleet)
        jobs.resume_after_restore(write)
        host_rollouts.hold_after_restore(write, fleet)
        Installation.objects.update(restored=False)
        Agent.objects.update(orders_version=write.stamp(Agent))
        write.mark_due(Service.objects.values_list("id", flat=True))
        write.record("installation.resumed", INSTALLATION, "Scheduling was resumed.")


def _pause_at_release_commands(write: Write, fleet: Fleet) -> None:
    """The lost server may have run any release command that the backup has no result of, and old
    code may not run on what that did. So a person decides between a rollback and a second run."""
    holds = HistoryEvent.objects.filter(type__in=("installation.restored", "installation.behind"))
    held_at = holds.aggregate(last=Max("at"))["last"] or write.moment
    in_backup = Rollout.objects.under_way().filter(started_at__lte=held_at, cause="")
    for rollout in in_backup.select_related("service__project"):
        service = rollout.service
        if not rollouts.release_command_pending(rollout, fleet.service(service.key).target):
            continue
        when = "while it ran" if rollout.runs.exists() else "before its turn, and it may have run"
        cause = f"The result of the release command is unknown: the backup was taken {when}."
        resume, abort = (
            command(f"rollout {verb} {service.name}", service.project.name)
            for verb in ("resume", "abort")
        )
        advice = f"Check what it did. Then {resume} runs it again"
        if service.last_good:
            advice += f", and {abort} goes back"
        if rollout.paused:
            rollouts.fire(write, rollout, Event.RESUME, "Resuming.")
        rollouts.fire(write, rollout, Event.PAUSE, f"Paused. {cause} {advice}.", cause=cause)


class ReadyStray(NamedTuple):
    """An instance that a host runs, and that the backup does not know."""

    service: str  # as project/name
    name: str
    host: str
    port: int | None
    address: str


def ready_strays() -> list[ReadyStray]:
    """While scheduling is held, these serve requests in place of the backup's instances.

    Until the agents have reported, nobody knows what runs. A proxy that is refused keeps its last
    list, which is nearer the truth than the backup's.
    """
    installation = Installation.objects.filter(restored=True).first()
    if not installation:
        return []
    early = installation.listening_at - installation.listening_since <= REPORTS_AWAITED
    if early and Agent.of_hosts().filter(sequence=0, reachable=True).exists():
        raise Unavailable("The server was restored, and is waiting for the agents' reports.")
    agents = Agent.of_hosts().filter(lost_at=None).exclude(strays={}).order_by("id")
    rows = agents.values_list("host__name", "host__address", "address", "strays")
    return [
        ReadyStray(
            name.rpartition("-")[0],
            name.partition("/")[2],
            host,
            port,
            instance_address(own, "".join(former), reported) or host,
        )
        for host, own, reported, strays in rows
        for name, (_, state, port, *former) in sorted(strays.items())
        if state == "ready"
    ]


def _missing() -> QuerySet[Instance]:
    return Instance.objects.filter(goal="run", state="pending", host__agent__sequence__gt=0)


def _forget_missing(write: Write) -> None:
    """Delete the instances that their hosts do not run. The scheduler adds any that are needed."""
    for service in Service.objects.filter(instances__in=_missing(), stateful=False).distinct():
        rows = _missing().filter(service=service)
        write.tombstone(service.ref, rows.values_list("name", flat=True))
        rows.delete()


def _adopt_strays(write: Write) -> None:
    services = {f"{s.project.name}/{s.name}": s for s in Service.objects.select_related("project")}
    unknown: dict[Service, int] = {}
    for agent in Agent.objects.filter(host__isnull=False).exclude(strays={}):
        for full_name, (start, state, port, *former) in list(agent.strays.items()):
            owner, _, number = full_name.rpartition("-")
            service = services.get(owner)
            if not (service and service.run and number.isdecimal() and len(number) < 18):
                continue
            if service not in unknown:
                unknown[service] = _placeholder_revision(write, service)
            service.last_instance = max(service.last_instance, int(number))
            found = {
                "host_id": agent.host_id,
                "start": start,
                "revision": unknown[service],
                "previous": None,
            }
            found |= {
                "goal": "run",
                "state": state,
                "port": port,
                "former_address": "".join(former),
                "ready_at": write.now if state == "ready" else None,
                "version": write.stamp(Instance),
            }
            service.instances.update_or_create(name=f"{service.name}-{number}", defaults=found)
            del agent.strays[full_name]
        agent.save(update_fields=["strays"])
    for service in unknown:
        write.save(service, "last_instance", "last_revision")
    _keep_serving(write, list(unknown))


def _keep_serving(write: Write, services: list[Service]) -> None:
    """No plan showed the replacement of adopted instances, so it must not cause downtime. A deploy
    that is under way was planned, and keeps what was confirmed for it."""
    deploying = Rollout.objects.under_way().filter(kind=Rollout.Kind.DEPLOY, reverting_to=None)
    planned = set(deploying.values_list("service_id", flat=True))
    for service in services:
        if not (service.id in planned and service.last_good):
            rollouts.steer(write, service, position=service.position | {"keep_serving": True})


def _placeholder_revision(write: Write, service: Service) -> int:
    """A revision for whatever was deployed after the backup. It is never good, and is replaced."""
    service.last_revision += 1
    copy = service.revisions.get(number=service.revision)
    copy.pk, copy.number, copy.restarts = None, service.last_revision, service.last_revision
    copy.good, copy.author, copy.created_at = False, "found running after a restore", write.moment
    copy.save()
    return copy.number
