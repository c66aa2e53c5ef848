"""Storing what agents report. Many reports share one transaction."""

from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Q

from placement.access.actors import Actor
from placement.agent_api.address_changes import restart_at_new_address
from placement.agent_api.data_reports import take_data_reports
from placement.agent_api.digests import take_digests
from placement.agent_api.host_facts import StoredFacts
from placement.agent_api.patch_orders import take_patch_report
from placement.agent_api.reloads import note_reload
from placement.agent_api.tasks import stray_jobs, take_task_reports
from placement.engine.reconcile.service_status import LOOP_FAILURES, LOOP_SECONDS
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.models import Agent, Ask, Failure, Host, Instance, LogTail, PastHost, Service
from placement.spec.fields import Ref
from placement.spec.messages import Answer, InstanceReport, Report
from placement.store import bulk
from placement.store.blocked import any_wants_room, served_by
from placement.store.queries import Rows
from placement.store.writing import Write, writing

ASK_AGAIN = 5.0  # seconds after `ok_to_stop` refused
LAUNCHED = ("starting", "ready", "unhealthy", "failed")
# An instance that runs and is ready. A report that repeats its columns in `AS_TOLD` is no news.
STEADY = Q(
    goal="run", state="ready", previous=None, ready_at__isnull=False, started_at__isnull=False
)
AS_TOLD = (
    *("start", "state", "active", "port", "ports", "failures", "message"),
    *("list_version", "reload_failed", "former_address"),
)
_as_told = attrgetter(*AS_TOLD)


class Reporter(NamedTuple):
    """Columns of an agent."""

    id: int
    host_id: int
    host__name: str
    seat: str
    sequence: int
    strays: dict[str, Any]
    evicting: bool  # it has been told to stop its strays
    stray_jobs: list[str]
    facts: StoredFacts


class ReportedColumns(NamedTuple):
    """The columns of an instance that reports change."""

    state: str
    ready_at: float | None
    active: bool
    port: int | None
    ports: dict[str, int] | None
    failures: int
    message: str
    previous: int | None
    start: str
    list_version: int | None
    reload_failed: bool
    started_at: float | None
    former_address: str


class Row(NamedTuple):
    project: str
    service: str
    id: int
    service_id: int
    name: str
    host: str
    revision: int
    goal: str
    seen: ReportedColumns

    @property
    def key(self) -> Key:
        return Key(self.project, self.service)


_agents = Rows(
    lambda ids: Agent.objects.filter(id__in=ids, host__isnull=False),
    *Reporter._fields[:-1],
    *StoredFacts._fields,
)
_steady = Rows(
    lambda hosts: Instance.objects.filter(STEADY, host_id__in=hosts),
    "id",
    "host_id",
    "name",
    *AS_TOLD,
)
_instances = Rows(
    lambda hosts, but: Instance.objects.filter(host_id__in=hosts).exclude(id__in=but),
    *("host_id", "service__project__name", "service__name"),
    *("id", "service_id", "name", "revision", "goal", *ReportedColumns._fields),
)


def take_reports(reports: Mapping[int, Report]) -> None:
    """`reports` has the latest one of each agent, by the agent's id."""
    with writing(Actor("agent", {})) as write:
        cached = write.cached() if any_wants_room() else None
        intake = _Intake(write)
        for ids in bulk.chunks(reports, 2_000):
            intake.take({agent_id: reports[agent_id] for agent_id in ids})
        intake.finish()
        if cached:
            write.mark_due(served_by(cached, intake.hosts_with_more_room, cached.waiting.keys))
            freed = intake.release_room(cached.fleet)
            write.mark_due(served_by(cached, freed, cached.waiting.helped_by(cached.fleet, freed)))


class _Intake:
    def __init__(self, write: Write) -> None:
        self.write = write
        self.updates: list[tuple[Any, ...]] = []
        self.gone: dict[Key, list[Row]] = defaultdict(list)
        self.replaced: dict[Key, list[Row]] = defaultdict(list)  # their old processes have exited
        # Hosts that gained room in another way: a task ended, or the agent's facts changed.
        self.hosts_with_more_room: set[str] = set()
        self.readdressed: list[int] = []  # instances that have just reported a former address
        self.upgraded = False  # some agent supports other features than before
        self.answers: dict[str, tuple[Row, Answer]] = {}

    def take(self, reports: dict[int, Report]) -> None:
        agents = [
            agent
            for agent in _reporters(list(reports))
            if agent.seat == reports[agent.id].seat and agent.sequence < reports[agent.id].sequence
        ]
        news, unchanged = _news(agents, reports)
        rows = _rows_on(agents, but=unchanged)
        updates = [
            self._take_one(agent, reports[agent.id], news[agent.host_id], rows[agent.host_id])
            for agent in agents
        ]
        bulk.update(Agent, [*StoredFacts._fields, "strays", "evicting"], filter(None, updates))
        bulk.update(Agent, ["sequence"], [(reports[each.id].sequence, each.id) for each in agents])
        data = {agent.host__name: told for agent in agents if (told := reports[agent.id].data)}
        take_data_reports(self.write, data)
        self._take_stray_jobs(agents, reports)
        tasks = {agent.host_id: ran for agent in agents if (ran := reports[agent.id].releases)}
        self.hosts_with_more_room |= take_task_reports(self.write, tasks)

    def _take_stray_jobs(self, agents: list[Reporter], reports: dict[int, Report]) -> None:
        running = {agent.host_id: jobs for agent in agents if (jobs := reports[agent.id].jobs)}
        strays = stray_jobs(self.write, running)
        now = ((strays.get(agent.host_id, []), agent) for agent in agents)
        changed = [(jobs, agent.id) for jobs, agent in now if jobs != agent.stray_jobs]
        bulk.update(Agent, ["stray_jobs"], changed)

    def _take_one(
        self, agent: Reporter, report: Report, news: list[InstanceReport], rows: dict[str, Row]
    ) -> tuple[Any, ...]:
        """Gives the agent's columns if they have changed."""
        strays = self._take_instances(rows, news)
        take_digests(self.write, agent.host_id, report.digests)
        if report.patch:
            take_patch_report(self.write, agent.host_id, report.patch)
        facts = agent.facts.updated(report)
        if not facts.places_like(agent.facts):
            Host.objects.filter(id=agent.host_id).update(version=self.write.stamp(Host))
            self.hosts_with_more_room.add(agent.host__name)
            self.upgraded |= facts.features != agent.facts.features
        if facts.address != agent.facts.address:  # other services may use it, as ${db.host}
            used = Q(service__stateful=True) | Q(service__instance_list__isnull=False)
            there = Instance.objects.filter(used, host_id=agent.host_id)
            self.write.mark_due(there.values_list("service_id", flat=True))
        # The order to stop strays covers only those that the person saw.
        stopping_strays = agent.evicting and bool(strays) and strays.keys() <= agent.strays.keys()
        if agent.evicting and not stopping_strays:
            self.write.send_orders([agent.host_id])
        same = (facts, strays, stopping_strays) == (agent.facts, agent.strays, agent.evicting)
        return () if same else (*facts, strays, stopping_strays, agent.id)

    def _take_instances(
        self, rows: dict[str, Row], news: list[InstanceReport]
    ) -> dict[str, list[Any]]:
        """Gives what the host runs that no instance accounts for."""
        strays = {}
        restored = self.write.installation.restored
        for told in news:
            row = rows.get(told.instance)
            if row and row.seen.start == told.start:
                self._take_instance(rows.pop(told.instance), told)
            elif told.state != "gone" and (not row or restored):
                former = [told.former_address] if told.former_address else []
                strays[told.instance] = [told.start, told.state, told.port, *former]
        for row in rows.values():  # not reported, so not running
            if row.seen.start and row.goal == "run" and row.seen.state != "pending":
                self._update(row, row.seen._replace(state="pending", ready_at=None))
        return strays

    def _update(self, row: Row, seen: ReportedColumns) -> None:
        self.updates.append((*seen, self.write.stamp(Instance), row.id))
        old = row.seen
        shown_only = old == seen._replace(
            state=old.state,
            port=old.port,
            ports=old.ports,
            list_version=old.list_version,
            started_at=old.started_at,
        )
        if seen.reload_failed != old.reload_failed:
            note_reload(self.write, row.service_id, row.name, seen.reload_failed, seen.message)
        if shown_only:
            self.write.touch([row.service_id])
        elif seen.ready_at and not old.ready_at and not (seen.failures or seen.active):
            self.write.note_ready(row.service_id)
        else:
            self.write.mark_due([row.service_id])

    def _take_instance(self, row: Row, told: InstanceReport) -> None:
        if told.answer:
            self.answers[told.answer.id] = row, told.answer
        if told.log:
            LogTail.objects.filter(instance_id=row.id).update(**told.log.model_dump())
        if told.failures > row.seen.failures:
            times = told.failures - row.seen.failures
            self._fail(row, told.start, row.revision, told.message, told.exit, told.output, times)
        if told.state == "gone" and row.goal == "remove":
            self.gone[row.key].append(row)
            self.write.note_exit(row.service_id)
        elif (seen := _seen(row, told, self.write.now)) != row.seen:
            self._update(row, seen)
            if row.seen.previous and not seen.previous:
                self.replaced[row.key].append(row)
            if seen.former_address and not row.seen.former_address:
                self.readdressed.append(row.id)

    def release_room(self, fleet: Fleet) -> set[str]:
        """Take the processes that have exited out of a copy of the fleet. Gives their hosts."""
        for key, rows in self.replaced.items():
            fleet.update_instances(key, [row.name for row in rows], {"previous": None})
        for key, rows in self.gone.items():
            fleet.drop_instances(key, [row.name for row in rows])
        return {row.host for rows in (*self.replaced.values(), *self.gone.values()) for row in rows}

    def _take_answers(self) -> None:
        for tokens in bulk.chunks(self.answers):
            answered = []
            for ask in Ask.objects.filter(token__in=tokens):
                row, answer = self.answers[ask.token]
                if ask.instance_id == row.id and (ask.verdict, ask.message) != (
                    answer.verdict,
                    answer.message,
                ):
                    answered.append((answer.verdict, answer.message, ask.id))
                    self._act_on(ask, row, answer)
            bulk.update(Ask, ["verdict", "message"], answered)

    def _act_on(self, ask: Ask, row: Row, answer: Answer) -> None:
        self.write.mark_due([row.service_id])
        if answer.verdict == "failed":
            self._fail(row, ask.token, ask.revision or row.revision, answer.message)
        elif answer.verdict == "refused":
            Instance.objects.filter(id=row.id).update(
                refusing_until=self.write.now + ASK_AGAIN,
                message=f"It refuses to stop: {answer.message}",
                version=self.write.stamp(Instance),
            )

    def _fail(
        self,
        row: Row,
        start: str,
        revision: int,
        message: str,
        exit: int | None = None,
        output: str = "",
        times: int = 1,
    ) -> None:
        known = Failure.objects.filter(service_id=row.service_id, start=start).first()
        failure = known or Failure(
            service_id=row.service_id, start=start, instance=row.name, host=row.host
        )
        in_a_row = known and self.write.now - known.at.timestamp() <= LOOP_SECONDS
        failure.streak = min(times + (failure.streak if in_a_row else 0), LOOP_FAILURES)
        failure.revision, failure.at = revision, self.write.moment
        failure.message, failure.exit, failure.output = message, exit, output
        failure.save()
        if not known:
            self.write.mark_for_repair([row.service_id])
            self.write.record("instance.failed", Ref("Service", *row.key), str(failure))

    def finish(self) -> None:
        if self.upgraded:  # a release command may have been waiting for such an agent
            self.write.mark_due(bulk.column(Service.objects.filter(held=True), "id"))
        bulk.update(Instance, [*ReportedColumns._fields, "version"], self.updates)
        restart_at_new_address(self.write, self.readdressed)
        self._take_answers()
        for ids in bulk.chunks(row.id for rows in self.gone.values() for row in rows):
            instances = Instance.objects.filter(id__in=ids)
            left = bulk.select(instances, "service_id", "host_id", "service__stateful")
            # An order to stop what is gone does no harm, and goes with the host's next change.
            # The orders about a stateful instance's data change now.
            self.write.send_orders(host_id for _, host_id, stateful in left if stateful)
            columns = ("service_id", "host_id", "left_at")
            bulk.insert(PastHost, columns, ((*row[:2], self.write.now) for row in left))
            instances.delete()
        for key, rows in self.gone.items():
            self.write.tombstone(Ref("Service", *key), [row.name for row in rows])


def _seen(row: Row, told: InstanceReport, now: float) -> ReportedColumns:
    # Gone, yet meant to stay: its revision runs nothing, and the one before has now exited.
    emptied = row.goal == "run" and told.state == "gone" and row.seen.previous is not None
    ready = emptied or (row.goal == "run" and told.state == "ready")
    unbroken = row.seen.ready_at is not None and told.failures == row.seen.failures
    state = "stopping" if told.state == "ready" else told.state  # ready, but not meant to run
    return ReportedColumns(
        state="ready" if ready else state,
        ready_at=None if not ready else row.seen.ready_at if unbroken else now,
        active=told.active,
        port=told.port,
        ports=told.ports,
        failures=told.failures,
        message=told.message,
        previous=row.seen.previous if told.state in ("waiting", "fetching", "stopping") else None,
        start="" if emptied else told.start,
        list_version=told.list_version,
        reload_failed=told.reload_failed,
        started_at=row.seen.started_at or (now if told.state in LAUNCHED else None),
        former_address=told.former_address,
    )


def _reporters(agent_ids: list[int]) -> list[Reporter]:
    own = len(Reporter._fields) - 1
    return [
        Reporter._make((*row[:own], StoredFacts._make(row[own:]))) for row in _agents(agent_ids)
    ]


def _news(
    agents: list[Reporter], reports: dict[int, Report]
) -> tuple[dict[int, list[InstanceReport]], list[int]]:
    """A report lists every instance of its host, and usually one has changed. This gives those
    that may have, by the host's id, and the ids of the others."""
    steady = {(row[1], row[2], row[3]): row for row in _steady([agent.host_id for agent in agents])}
    news: dict[int, list[InstanceReport]] = defaultdict(list)
    unchanged = []
    for agent in agents:
        for told in reports[agent.id].instances:
            row = steady.get((agent.host_id, told.instance.partition("/")[2], told.start))
            if row and tuple(row[3:]) == _as_told(told) and not (told.answer or told.log):
                unchanged.append(row[0])
            else:
                news[agent.host_id].append(told)
    return news, unchanged


def _rows_on(agents: list[Reporter], but: list[int]) -> dict[int, dict[str, Row]]:
    """By the host's id, and the name that its agent knows the instance by."""
    hosts = {agent.host_id: agent.host__name for agent in agents}
    rows: dict[int, dict[str, Row]] = defaultdict(dict)
    found = _instances(hosts, but)
    for host, project, service, id_, service_id, name, revision, goal, *seen in found:
        rows[host][f"{project}/{name}"] = Row(
            project,
            service,
            id_,
            service_id,
            name,
            hosts[host],
            revision,
            goal,
            ReportedColumns._make(seen),
        )
    return rows
