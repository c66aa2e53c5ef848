"""What a plan says about jobs: when and where they would run, and which hold up a host."""

from collections import Counter, defaultdict
from collections.abc import Collection

from placement.engine.admission.changes import Change
from placement.engine.placing.jobs import Placer, Workload, workload_of
from placement.engine.planning.answers import PlannedJob
from placement.engine.reconcile.preemption import making_room
from placement.engine.reconcile.task_claims import claims_of_tasks
from placement.engine.state.fleet import Fleet
from placement.engine.state.tasks import Task
from placement.engine.state.values import Claim
from placement.engine.wording import counted, listed
from placement.spec.jobs import Job


def planned_jobs(change: Change, now: float) -> list[PlannedJob]:
    fleet, hosts = change.fleet, change.fleet.hosts
    edited = [*(each.name for each in change.documents if each.kind == "Host"), *change.host_events]
    emptied = hosts.named(edited) & (hosts.in_state("draining") | hosts.halting)
    return [
        *(_planned(fleet, each, now) for each in change.documents if isinstance(each, Job)),
        *awaited_jobs(fleet, set(hosts.sorted_names(emptied))),
    ]


def awaited_jobs(fleet: Fleet, emptied: Collection[str]) -> list[PlannedJob]:
    """Those that are running on these hosts."""
    hosts = defaultdict(set)
    for task in fleet.tasks.values():
        if task.host in emptied:
            hosts[task.project, task.name].add(task.host)
    return [
        {
            "project": project,
            "name": name,
            "message": f"It is running on {listed(sorted(there))}. Emptying a host waits for it.",
            "hosts": sorted(there),
            "warnings": [],
        }
        for (project, name), there in sorted(hosts.items())
    ]


def _planned(fleet: Fleet, job: Job, now: float) -> PlannedJob:
    hosts, warnings = _where(fleet, job, now)
    where = f" Now it would run on {listed(sorted(set(hosts)), 6)}." if hosts else ""
    return {
        "project": job.project,
        "name": job.name,
        "message": _when(job, now) + where,
        "hosts": hosts,
        "warnings": warnings,
    }


def _when(job: Job, now: float) -> str:
    if not (schedule := job.active_schedule):
        return "Its schedule is paused." if job.schedule else "It runs only when it is started."
    due = schedule.next_after(now) if now else None  # an offline plan does not know the time
    return schedule.in_words() + (f", next at {schedule.local(due)}." if due else ".")


def _where(fleet: Fleet, job: Job, now: float) -> tuple[list[str], list[str]]:
    """A host for each task that fits, and a warning about the others."""
    if not (workload := workload_of(fleet, job, unproven=True)):
        return [], []
    placer = Placer(fleet, workload, now)
    if job.per_host:
        own = placer.eligible() * job.per_host
        hosts = [host for host, fits in zip(own, placer.on(own), strict=True) if fits]
        waiting = list((Counter(own) - Counter(hosts)).elements())
    else:
        hosts = placer.anywhere(wanted := job.count or 1)
        waiting = [""] * (wanted - len(hosts))
    claims = _claims(fleet, workload, hosts, waiting, now)
    warnings = [f"A run would make {making_room(claims, job.project)}"] if claims else []
    hosts += (claim.host for claim in claims)
    if not hosts:
        return [], [f"No host could take it now{placer.why_no_room()}."]
    if short := len(waiting) - len(claims):
        warnings.append(f"{counted(short, 'task')} would wait for room{placer.why_no_room()}.")
    return hosts, warnings


def _claims(
    fleet: Fleet, workload: Workload, started: list[str], waiting: list[str], now: float
) -> tuple[Claim, ...]:
    if not waiting:
        return ()
    fleet, resources = fleet.copy(), workload.revision.resources
    # Stored tasks have ids above 0.
    fleet.put_tasks({-n: Task(*workload.key, host, resources) for n, host in enumerate(started)})
    return claims_of_tasks(Placer(fleet, workload, now, started), waiting, now)
