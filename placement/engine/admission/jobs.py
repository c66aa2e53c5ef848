"""What a job may name, and what may not be deleted while a job names it or runs."""

from collections.abc import Iterator, Sequence

from placement.engine.admission.addresses import placeholder_faults
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.placing.jobs import jobs_of, source_of
from placement.engine.state.addresses import Fault
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed
from placement.spec.fields import Ref
from placement.spec.jobs import Job
from placement.spec.services import Service


def named_by(job: Job) -> Iterator[tuple[str, Ref]]:
    """The services and the policy that it names, each after its field."""
    if job.from_service:
        yield "from", Ref("Service", job.project, job.from_service)
    for index, name in enumerate(job.needs):
        yield f"needs[{index}]", Ref("Service", job.project, name)
    if isinstance(job.placement, str):
        yield "placement", Ref("PlacementPolicy", job.project, job.placement)


def jobs_naming(fleet: Fleet, ref: Ref) -> list[str]:
    jobs = jobs_of(fleet, ref.project)
    return [str(job.ref) for job in jobs if any(ref == named for _, named in named_by(job))]


def job_faults(fleet: Fleet, job: Job) -> Iterator[Fault]:
    """Beyond the names that lead nowhere."""
    for field, ref in named_by(job):
        if ref.kind == "Service" and (key := Key(*ref[1:])) in fleet and not fleet.wants(key):
            yield field, f"Service {ref.name} is being deleted."
    if (source := source_of(fleet, job)) and not source.document.run:
        yield "from", f"Service {job.from_service} runs nothing."
    # Its placeholders follow a service's rules. The name is one that no service can need.
    user = Service.model_construct(
        name="", project=job.project, app="job", needs=job.needs, run=job.own_run
    )
    for field, message in placeholder_faults(fleet, user, None):
        yield field if job.run else field.removeprefix("run").removeprefix("."), message


def job_losses(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> list[Loss]:
    """The running tasks that the change stops or gives up."""
    deleted = {Key(*ref[1:]) for ref in refs if ref.kind == "Job" and not after.get(ref)}
    lost = {ref.name for ref in refs if ref.kind == "Host" and _is_given_up(before, after, ref)}
    hosts: dict[Key, list[str]] = {}
    for task in before.tasks.values():
        if (key := Key(task.project, task.name)) in deleted or task.host in lost:
            hosts.setdefault(key, []).append(task.host)
    return [
        Loss(
            key,
            LossKind.TASKS,
            f"Deleting it stops {counted(len(names), 'running task')}."
            if key in deleted
            else f"Its run on {listed(sorted(set(names)))} is given up, with an unknown result.",
        )
        for key, names in sorted(hosts.items())
    ]


def _is_given_up(before: Fleet, after: Fleet, host: Ref) -> bool:
    if not (before.get(host) and after.get(host)):
        return True
    was, now = before.host_facts(host.name), after.host_facts(host.name)
    return not now.agent or now.lost_at != was.lost_at
