"""Whether a change has ended, and how."""

from collections import Counter, defaultdict, namedtuple
from collections.abc import Collection, Sequence
from typing import Any

from dashboard.api import shapes
from dashboard.api.release_progress import follow_releases
from dashboard.api.task_progress import wait_for_tasks
from placement import clock
from placement.access.actors import Actor
from placement.engine.reconcile.service_status import UNSCHEDULED, ServicePhase
from placement.engine.rollout.members import WORST_LAST
from placement.engine.rollout.states import Hold, Outcome, Phase, RolloutState
from placement.engine.state.values import Key, ReplicaCounts
from placement.errors import NotFound
from placement.models import Host, Installation, Instance, Rollout, Service
from placement.operations.restoring import HELD
from placement.store import bulk
from placement.store.cache import one_state
from placement.store.queries import Names, Rows

Verdict = tuple[Outcome, str]
Left = Counter[tuple[Key, str]]  # instances, by their service and goal
FINISHED = {
    "active": "Active.",
    "cordoned": "Cordoned.",
    "draining": "Drained.",
    "maintenance": "In maintenance.",
    "stopped": "Its instances have stopped.",
}
UNREACHED = "Instances remain on hosts that are unreachable or in maintenance."
ServiceRow = namedtuple(
    "ServiceRow", "id project__name name status due_at deleted revision last_good"
)
RolloutRow = namedtuple(
    "RolloutRow", "id service_id revision state waiting_for message cause ended_at"
)
_services_named = Rows(lambda names: Service.objects.filter(name__in=names), *ServiceRow._fields)
_rollouts_with = Rows(lambda ids: Rollout.objects.filter(id__in=ids), *RolloutRow._fields)
_latest_of = Rows(Rollout.objects.latest_of, *RolloutRow._fields)


def watches(
    keys: Sequence[Key], *, named: Collection[Key] = (), started: Collection[int] = ()
) -> list[shapes.Watch]:
    """What to wait for after a change to these services.

    For a service that the change `named`, that includes an unfinished rollout, whoever began it.
    For the others, which it only affected indirectly, it includes only rollouts that it `started`.
    """
    with one_state():  # the scheduler may be deleting one of them
        services = _services(keys)
        latest = _latest_rollouts(services.values())
        own = {rollout.service_id: rollout.id for rollout in _rollouts(started).values()}
    for key, service in services.items():
        rollout = latest[service.id]
        if key in named and not service.deleted and _unfinished(service, rollout):
            own.setdefault(service.id, rollout.id)
    return [
        {"project": key.project, "name": key.name, "rollout": own.get(service.id)}
        for key, service in services.items()
    ]


def progress(
    actor: Actor, watched: Sequence[shapes.Watch], hosts: Sequence[str]
) -> shapes.Progress:
    with one_state():
        left = _left_on(actor, hosts)
        keys = [Key(watch["project"], watch["name"]) for watch in watched]
        reader = _Reader([*keys, *(key for _, counts in left for key, _ in counts)], watched)
        services = [reader.service(watch) for watch in watched]
        releases = follow_releases(services)
        on_hosts = [reader.host(host, counts, hosts) for host, counts in left]
        wait_for_tasks(actor, on_hosts)
    done = all(each["outcome"] != "running" for each in (*services, *on_hosts, *releases))
    # A host's outcome depends only on its own instances, whatever else their services lack.
    judged: Sequence[Any] = on_hosts or [*services, *releases]
    outcomes = [each["outcome"] for each in judged]
    outcome: Outcome = max(outcomes, key=WORST_LAST.index, default="done") if done else "running"
    answer: shapes.Progress = {
        "done": done,
        "outcome": outcome,
        "services": services,
        "hosts": on_hosts,
        "releases": releases,
    }
    if reader.restored:
        answer["scheduling_held"] = True
    return answer


class _Reader:
    """Reads the progress of services and hosts from one state of the database."""

    def __init__(self, keys: Sequence[Key], watched: Sequence[shapes.Watch]) -> None:
        self.now = clock.now()
        self.services = _services(keys)
        self.rollouts = _rollouts([watch["rollout"] for watch in watched if watch["rollout"]])
        self.restored = Installation.holds_scheduling()
        self.latest = _latest_rollouts(self.services.values())

    def service(self, watch: shapes.Watch) -> Any:
        service = self.services.get(Key(watch["project"], watch["name"]))
        outcome, message = self._verdict(service, watch["rollout"])
        status = service.status if service else {}
        figures = {name: status.get(name, 0) for name in ReplicaCounts._fields}
        return {**watch, "outcome": outcome, "message": message, **figures}

    def host(self, host: Host, left: Left, watched: Sequence[str]) -> shapes.HostProgress:
        # "blocked" sorts first, so the message names the service that the others are waiting for.
        by_cause = sorted(left, key=lambda each: self.services[each[0]].status.get("state", ""))
        verdicts = [
            self._on_host(host, self.services[key], goal, watched) for key, goal in by_cause
        ]
        running = [verdict for verdict in verdicts if verdict[0] == "running"]
        finished: Verdict = ("done", FINISHED["stopped" if host.halt else host.state])
        outcome, message = (running or verdicts or [finished])[0]
        return {
            "name": host.name,
            "outcome": outcome,
            "message": message,
            "remaining": left.total(),
        }

    def _verdict(self, service: Any, rollout_id: int | None) -> Verdict:
        if service is None:
            return "superseded" if rollout_id else "done", "The service was deleted."
        if rollout_id is None:
            return self._indirectly_affected(service)
        rollout = self.rollouts.get(rollout_id)
        if not rollout or rollout.service_id != service.id:
            raise NotFound(f"Service {service.name} has no rollout {rollout_id}.")
        if rollout.state == Phase.SUCCEEDED:
            overtaken = self.latest[service.id].id != rollout.id
            if overtaken or (verdict := self._of_service(service))[0] == "done":
                return "done", rollout.message
            return verdict
        state = RolloutState(
            Phase(rollout.state), Hold(rollout.waiting_for), "", rollout.cause, None
        )
        if state.phase.final:
            return state.outcome, rollout.message
        # Scaling and drains go on while a rollout waits, and the caller may have asked for one.
        moving = state.phase is Phase.WAITING and service.status.get("state") == "progressing"
        return self._while_pending(service) or (
            "running" if moving else state.outcome,
            rollout.message,
        )

    def _while_pending(self, service: Any) -> Verdict | None:
        """While a pass is pending, what is stored describes the time before the change."""
        status = service.status or UNSCHEDULED
        due = service.due_at is not None and service.due_at <= self.now
        if not due and status["phase"] not in (ServicePhase.SCHEDULING, ServicePhase.PASS_FAILED):
            return None
        if self.restored:
            return "blocked", HELD
        return "running", status["reason"]

    def _of_service(self, service: Any) -> Verdict:
        if owed := self._while_pending(service):
            return owed
        outcome = service.status["outcome"]
        if service.deleted and outcome == "blocked":
            return outcome, UNREACHED
        return outcome, service.status["reason" if outcome == "failed" else "message"]

    def _indirectly_affected(self, service: Any) -> Verdict:
        """Someone else's failed rollout is no reason for this change to wait, or to fail."""
        latest = self.latest[service.id]
        if latest.cause and not service.deleted and _unfinished(service, latest):
            return self._while_pending(service) or ("done", latest.message)
        return self._of_service(service)

    def _on_host(self, host: Host, service: Any, goal: str, watched: Sequence[str]) -> Verdict:
        if not host.reachable:
            returning = host.state == "active"
            return ("running" if returning else "blocked"), "The host is unreachable."
        if goal != "run" and host.state != "active":
            return "running", f"{service.name}: Waiting for an instance to exit."
        outcome, message = self._of_service(service)
        halted = Instance.objects.filter(service_id=service.id, goal="halt")
        if outcome != "running" and host.halt and halted.exclude(host__name__in=watched).exists():
            outcome, message = "running", "Waiting its turn, behind another host in maintenance."
        return ("blocked" if outcome == "done" else outcome), f"{service.name}: {message}"


def _unfinished(service: Any, latest: Any) -> bool:
    failed = latest.state == Phase.FAILED and service.last_good != service.revision
    return failed or not latest.ended_at


def _services(keys: Sequence[Key]) -> dict[Key, Any]:
    rows = map(ServiceRow._make, _services_named(Names(key.name for key in keys)))
    found = {Key(row.project__name, row.name): row for row in rows}
    return {key: found[key] for key in keys if key in found}


def _rollouts(ids: Collection[int]) -> dict[int, Any]:
    return {row.id: row for row in map(RolloutRow._make, _rollouts_with(ids))}


def _latest_rollouts(services: Collection[Any]) -> dict[int, Any]:
    rows = map(RolloutRow._make, _latest_of(service.id for service in services))
    return {row.service_id: row for row in rows}


def _left_on(actor: Actor, names: Sequence[str]) -> list[tuple[Host, Left]]:
    """Each host, with the instances that are not yet as its state wants them."""
    hosts: list[Host] = []
    left: dict[int, Left] = defaultdict(Counter)
    for chunk in bulk.chunks(names):
        found = {host.id: host for host in actor.rows("Host").filter(name__in=chunk)}
        hosts += found.values()
        instances = actor.within(Instance.objects.filter(host__in=found), "service__project__name")
        for host_id, project, service, goal, state in instances.values_list(
            "host_id", "service__project__name", "service__name", "goal", "state"
        ):
            if _in_the_way(found[host_id], goal, state):
                left[host_id][Key(project, service), goal] += 1
    if missing := set(names).difference(host.name for host in hosts):
        raise NotFound(f"Host {min(missing)} does not exist.")
    return [(host, left[host.id]) for host in hosts]


def _in_the_way(host: Host, goal: str, state: str) -> bool:
    if host.state == "active":
        return goal != "remove" and (state != "ready" or not host.reachable)
    return host.state == "draining" or (host.halt and state != "gone")
