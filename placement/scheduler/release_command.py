"""A revision's release command runs once, on one host, before any instance changes.

It is a run like a job's, with no retries, on a host that need not have room for it.
"""

from dataclasses import replace

from placement.engine.reconcile import stepper
from placement.engine.rollout.states import Event
from placement.engine.state.values import Revision
from placement.models import Host, JobRun, Rollout, RunState, Service, Task
from placement.models.jobs import UNSUCCESSFUL
from placement.store import runs
from placement.store.addresses import current_addresses
from placement.store.cache import Cache
from placement.store.writing import Write


def failure(rollout: Rollout) -> str | None:
    failed = Task.objects.filter(job_run__rollout=rollout, state__in=UNSUCCESSFUL).last()
    if not failed:
        return None
    last_lines = "\n".join(failed.output.strip().splitlines()[-20:])
    if failed.state == RunState.UNKNOWN:
        outcome = "The result of the release command is unknown: it was cut off."
    else:
        status = "" if failed.exit is None else f" with status {failed.exit}"
        outcome = f"The release command failed{status}."
    return f"{outcome}\n{last_lines}".strip()


def advance(write: Write, cached: Cache, service: Service, rollout: Rollout) -> tuple[Event, str]:
    """Start it, if it can be started. Gives the rollout's next event and message."""
    releases = service.runs.filter(trigger=JobRun.Trigger.RELEASE)
    running = Task.objects.running().filter(job_run__in=releases)
    if found := running.values_list("job_run__rollout_id", "host_name").first():
        if found[0] != rollout.id:
            return Event.WAIT, "Waiting for an earlier revision's release command to end."
        return Event.ADVANCE, f"Running the release command on {found[1]}."
    target = cached.fleet.service(service.key).target
    if not (host := _host_for(write, cached, service)):
        needs = ", ".join(sorted(target.features))
        why = needs and f" It needs an agent that supports {needs}."
        return Event.BLOCK, f"No host can run the release command.{why}"
    _start(write, rollout, target, host)
    return Event.ADVANCE, f"Running the release command on {host}."


def _start(write: Write, rollout: Rollout, revision: Revision, host: Host) -> None:
    service, release = rollout.service, revision.run and revision.run.release
    assert release
    run = runs.create(
        write,
        revision,
        [host.name],
        project=service.project,
        name=service.name,
        trigger=JobRun.Trigger.RELEASE,
        service=service,
        rollout=rollout,
        command=list(release.command),
        needs=service.needs,
        addresses=service.addresses | current_addresses(service.project_id, service.needs),
        timeout=release.timeout,
        message=f"Running on {host}.",
    )
    runs.start_tasks(write, run, [(run.tasks.get(), host.id, host.name)])


def _host_for(write: Write, cached: Cache, service: Service) -> Host | None:
    """Where the new revision would start first, or else where the service runs."""
    fleet, stored = cached.fleet.copy(), cached.fleet.service(service.key)
    if fleet.missing_grants(stored, stored.facts.revision):
        return None
    at_least_one = {size: 1 for size in ("count", "per_host") if getattr(service, size) == 0}
    document = stored.document.model_copy(update=at_least_one)
    fleet.put_service(document, replace(stored.facts, held=False, skip_steps=True))
    actions = stepper.step(fleet, service.key, write.now).actions
    usable = Host.objects.filter(agent__reachable=True).exclude(state="maintenance")
    unsupported = ~fleet.hosts.supporting(stored.target.features)
    usable = usable.exclude(name__in=fleet.hosts.sorted_names(unsupported))
    first = next((action.host for action in actions if action.action != "remove"), None)
    return usable.filter(name=first).first() or usable.filter(instances__service=service).first()
