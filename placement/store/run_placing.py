"""Creates the runs of jobs and commands, and gives their pending tasks to hosts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models import Max

from placement.engine.placing.jobs import Placer, claimant, workload_of
from placement.engine.placing.quota import most_tasks
from placement.engine.reconcile.preemption import making_room
from placement.engine.reconcile.task_claims import claims_of_tasks
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Claim, Key
from placement.engine.wording import counted, listed
from placement.models import Agent, Host, JobRun, Project, RunState, Service, Task
from placement.models.inventory import ANY_JOB
from placement.models.jobs import UNSUCCESSFUL, engine_task
from placement.spec import limits
from placement.spec.jobs import Job
from placement.spec.messages import LONG_POLL_SECONDS
from placement.spec.units import format_duration
from placement.store import bulk, priorities, runs
from placement.store.addresses import current_addresses
from placement.store.writing import Write

LOOK_AGAIN = 2.0  # seconds between the attempts to place a task that fits nowhere
LEAST_WAIT = 60.0  # seconds for which a task may wait for room, however short its timeout
SLACK = 10.0  # seconds that an agent may need to stop a task, beyond its `stop.timeout`
HOST_LEFT = "Its host was taken out of service before it started."


class Waiting(NamedTuple):
    """The tasks that did not start."""

    tasks: list[Task]
    why: str
    unplaced: Sequence[Task] | None = ()  # those that lack only room. None: it was not looked at


def begin(write: Write, fleet: Fleet, job: Job, trigger: str, /, **columns: Any) -> JobRun:
    """A run that cannot start at all is stored too, as failed. `fleet` gains its tasks."""
    workload, hosts = workload_of(fleet, job), [""] * (job.count or 1)
    if workload and job.per_host:
        hosts = Placer(fleet, workload, write.now).eligible() * job.per_host
    obstacle = _obstacle(len(hosts)) if workload else no_revision(job)
    service = Service.rows().filter(project__name=job.project, name=job.from_service).first()
    run = runs.create(
        write,
        workload.revision if workload else None,
        [] if obstacle else hosts,
        project=service.project if service else Project.objects.get(name=job.project),
        name=job.name,
        trigger=trigger,
        service=service,
        command=list(job.own_run.command or ()),
        needs=list(job.needs),
        addresses=service.addresses if service else {},
        placement=workload.placement.plain() if workload else {},
        timeout=job.timeout,
        retries=job.retries,
        priority=job.priority,
        **columns,
    )
    runs.announce(write, run, "started", _how_it_began(run))
    if obstacle:
        runs.end(write, run, RunState.FAILED, obstacle)
    else:
        advance(write, fleet, run)
    return run


def no_revision(job: Job) -> str:
    return f"No revision of {job.from_service} that runs something has succeeded yet."


def _obstacle(tasks: int) -> str:
    if tasks > limits.TASKS:
        return f"It would have {tasks:,} tasks, and a run may have {limits.TASKS:,}."
    return "" if tasks else "No host is in service and matches its placement."


def _how_it_began(run: JobRun) -> str:
    if run.trigger == JobRun.Trigger.COMMAND:
        return f"began: {' '.join(run.command)[:1_000]}"
    return "began, on its schedule." if run.scheduled_for else "began."


def advance(write: Write, fleet: Fleet, run: JobRun) -> None:
    """Give up the tasks of silent hosts, start those that fit, and set when to look again."""
    times = _give_up_silent(write, run)
    runs.settle(write, run)
    pending = list(run.tasks.filter(state=RunState.PENDING).order_by("index"))
    times += (task.not_before for task in pending if task.not_before > write.now)
    ready = [task for task in pending if task.not_before <= write.now]
    if ready:
        offer_room_above(write, fleet, priorities.priority_of(fleet, run))
    waiting, why, unplaced = _place(write, fleet, run, ready) if ready else Waiting([], "")
    if claims := _claim_room(write, fleet, run, unplaced):
        why = f"Waiting for {making_room(claims, run.project.name)}"
    if waiting and _has_waited_too_long(write, run, waiting):
        note = f"It could not start within {format_duration(max(run.timeout, LEAST_WAIT))}. {why}"
        runs.end_tasks(write, waiting, RunState.FAILED, note)
    elif waiting:
        times.append(write.now + LOOK_AGAIN)
    if ready:
        runs.settle(write, run)
    if not run.finished:
        message = run.message if run.cancel_reason else why or _progress(run)
        runs.update(write, run, due_at=min(times, default=None), message=message)


def _give_up_silent(write: Write, run: JobRun) -> list[float]:
    """Returns the times at which the others on silent hosts will be given up.

    A silent host may still be running a job. Its agent stops that at the timeout, so nothing is
    started in its place before then. A release command is never run again, and fails at once.
    """
    silent = run.tasks.running().exclude(host__agent__reachable=True)
    found = list(silent.select_related("host__agent"))
    if not found:
        return []
    work = run.workload().revision.run
    patience = (
        0.0 if run.is_release_command or not work else run.timeout + work.stop.timeout + SLACK
    )
    ends = {task: _last_heard(task) + patience for task in found}
    over = [task for task, end in ends.items() if end <= write.now or run.is_release_command]
    runs.end_tasks(write, over, RunState.UNKNOWN, "Its host stopped reporting.")
    return [end for end in ends.values() if end > write.now]


def _last_heard(task: Task) -> float:
    """The latest time at which its agent can have got its order: at the end of a held request."""
    agent = task.host.joined if task.host else None
    return agent.seen_at + LONG_POLL_SECONDS if agent else 0.0


def _place(write: Write, fleet: Fleet, run: JobRun, tasks: list[Task]) -> Waiting:
    project = run.project.name
    if down := [name for name in run.needs if not fleet.ready(Key(project, name)).any()]:
        return Waiting(tasks, f"Waiting for {listed(down)} to have a ready instance.")
    if busy := _hosts_with_strays(run, f"{project}/{run.name}"):
        return Waiting(tasks, f"Waiting for an earlier run to end on {listed(busy)}.")
    if unheard := _hosts_with_strays(run, ANY_JOB):
        return Waiting(tasks, f"Waiting for {listed(unheard)} to report since the restore.")
    if priorities.services_above(fleet, priorities.priority_of(fleet, run), write.now):
        return Waiting(tasks, "Waiting for a service of higher priority to be placed.", None)
    most = most_tasks(fleet, run.workload())
    earlier = bulk.select(run.tasks.exclude(started_at=None), "state", "host_name")
    running = [host for state, host in earlier if state == RunState.RUNNING]
    placer = Placer(fleet, run.workload(), write.now, running)
    if tasks[0].pinned:
        eligible = set(placer.eligible())
        left = [task for task in tasks if task.host_name not in eligible]
        # A retry that is dropped must not hide the failure before it.
        for state, first in ((RunState.CANCELLED, True), (RunState.FAILED, False)):
            runs.end_tasks(write, [t for t in left if (t.attempt == 1) == first], state, HOST_LEFT)
        tasks = [task for task in tasks if task.host_name in eligible]
        fitting = zip(tasks, placer.on([task.host_name for task in tasks]), strict=True)
        hosts = dict([(task, task.host_name) for task, fits in fitting if fits][:most])
    else:
        failed_on = [host for state, host in earlier if state in UNSUCCESSFUL]
        hosts = dict(zip(tasks, placer.anywhere(len(tasks[:most]), failed_on), strict=False))
    _start(write, fleet, run, hosts)
    waiting = [task for task in tasks if task not in hosts]
    if not waiting:
        return Waiting([], "")
    if not (unplaced := waiting if most is None else waiting[: most - len(hosts)]):
        return Waiting(waiting, f"The quota of project {project} allows no more tasks now.")
    why = f"No host can take {counted(len(unplaced), 'task')}{placer.why_no_room()}."
    return Waiting(waiting, why, unplaced)


def _hosts_with_strays(run: JobRun, job: str) -> list[str]:
    """Where its job runs without a record: after a restore, or on a host declared lost."""
    if run.trigger not in JobRun.OF_JOBS:
        return []
    agents = Agent.of_hosts().filter(reachable=True, stray_jobs__icontains=f'"{job}"')
    return sorted(bulk.column(agents, "host__name"))


def offer_room_above(write: Write, fleet: Fleet, priority: int) -> None:
    """Start what fits of the runs that wait with a higher priority. `fleet` gains their tasks."""
    for run in priorities.runs_above(fleet, priority, write.now):
        ready = list(priorities.startable(run.tasks.all(), write.now))
        if _place(write, fleet, run, ready).tasks != ready:
            runs.mark_due(write, JobRun.objects.filter(id=run.id))


def _claim_room(
    write: Write, fleet: Fleet, run: JobRun, unplaced: Sequence[Task] | None
) -> tuple[Claim, ...]:
    """Only a job evicts, and never a single command."""
    if unplaced is None or run.trigger not in JobRun.OF_JOBS:
        return ()
    claims: tuple[Claim, ...] = ()
    if unplaced:
        running = bulk.column(run.tasks.running(), "host_name")
        placer = Placer(fleet, run.workload(), write.now, running)
        claims = claims_of_tasks(placer, [task.host_name for task in unplaced], write.now)
    runs.set_claims(write, run, claims)
    fleet.put_claims(claimant(run.project.name, run.name), claims)
    return claims


def _start(write: Write, fleet: Fleet, run: JobRun, hosts: Mapping[Task, str]) -> None:
    if hosts and (needs := {*run.needs, *(run.service.needs if run.service else ())}):
        addresses = run.addresses | current_addresses(run.project_id, needs)
        runs.update(write, run, addresses=addresses)
    ids: dict[str, int] = {}
    for names in bulk.chunks(set(hosts.values())):
        ids.update(Host.objects.filter(name__in=names).values_list("name", "id"))
    runs.start_tasks(write, run, [(task, ids[name], name) for task, name in hosts.items()])
    fleet.put_tasks(
        {
            task.id: engine_task(run.project.name, run.name, name, run.trigger, run.resources)
            for task, name in hosts.items()
        }
    )


def _has_waited_too_long(write: Write, run: JobRun, waiting: list[Task]) -> bool:
    """Time counts while none of its own tasks is running, and the server is up."""
    if run.tasks.running().exists():
        return False
    since = max(
        (run.tasks.aggregate(last=Max("ended_at"))["last"] or run.created_at).timestamp(),
        write.installation.listening_since,
        *(task.not_before for task in waiting),
    )
    return write.now - since >= max(run.timeout, LEAST_WAIT)


def _progress(run: JobRun) -> str:
    running = bulk.select(run.tasks.running(), "host_name", "host__agent__reachable")
    if silent := sorted({host for host, reachable in running if not reachable}):
        return f"Waiting for {listed(silent)}, which stopped reporting and may still be running it."
    if running:
        return f"Running on {listed(sorted({host for host, _ in running}))}."
    return "It failed, and will be tried again."
