"""What a job runs, and where. Its tasks pass the same filters as a service's instances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, count, rank_within
from placement.engine.placing.choice import choose
from placement.engine.placing.conditions import why_no_room
from placement.engine.placing.eligibility import eligibility_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.state.fleet import Fleet, StoredService, signature_of
from placement.engine.state.values import Key, Revision, ServiceFacts
from placement.spec.fields import Ref
from placement.spec.jobs import Job
from placement.spec.policies import Placement, RolloutStrategy
from placement.spec.services import Service

AGENT_FEATURE = "jobs"


class Workload(NamedTuple):
    """What each task of a run starts, and where it may."""

    key: Key
    revision: Revision  # numbered 0 if it is the job's own `run`
    placement: Placement
    priority: int


def jobs_of(fleet: Fleet, project: str | None = None) -> list[Job]:
    jobs = (each for each in fleet.documents("Job") if isinstance(each, Job))
    return [job for job in jobs if project in (None, job.project)]


def source_of(fleet: Fleet, job: Job) -> StoredService | None:
    key = Key(job.project, job.from_service or "")
    return fleet.service(key) if fleet.wants(key) else None


def resources_of(fleet: Fleet, job: Job) -> Mapping[str, int]:
    """What each task will ask for, once its service has rolled out what it is given now."""
    source = source_of(fleet, job)
    return job.resources or (source.document.resources if source else {})


def workload_of(fleet: Fleet, job: Job, *, unproven: bool = False) -> Workload | None:
    """None if its service has no good revision that runs something.

    With `unproven` it takes the service's newest revision, as a plan assumes.
    """
    base, placement = Revision(0, job.run, {}), Placement()
    if source := source_of(fleet, job):
        number = source.facts.revision if unproven else source.facts.last_good
        if not (number and (run := source.revision(number).run)):
            return None
        merged = run.model_copy(update={"env": run.env | job.env})
        base, placement = replace(source.revision(number), run=merged), source.placement
    if not base.run:
        return None
    if isinstance(job.placement, str):
        policy = fleet.get(Ref("PlacementPolicy", job.project, job.placement))
        placement = policy if isinstance(policy, Placement) else placement
    elif job.placement != Placement():
        placement = job.placement
    secrets = {
        name: fleet.secret_version(job.project, name) or base.secrets.get(name, 0)
        for name in base.run.secrets
    }
    revision = Revision(base.number, base.run, job.resources or base.resources, secrets)
    rules = Placement.model_construct(**{n: getattr(placement, n) for n in Placement.model_fields})
    return Workload(Key(job.project, job.name), revision, rules, job.priority)


class _JobAsService(StoredService):
    def features(self, number: int) -> frozenset[str]:
        return super().features(number) | {AGENT_FEATURE}


def claimant(project: str, job: str) -> Key:
    """A job's key in `Fleet.claims`. No service can have this name."""
    return Key(project, f"job {job}")


def as_service(workload: Workload, tasks: int = 1) -> StoredService:
    """For the filters. It is not in the fleet."""
    (project, name), revision, placement, priority = workload
    key = claimant(project, name)
    # A task publishes none of its service's ports.
    run = revision.run and revision.run.model_copy(update={"port": None, "ports": {}})
    document = Service.model_construct(
        name=key.name,
        project=project,
        count=tasks,
        run=run,
        resources=dict(revision.resources),
        priority=priority,
    )
    facts = ServiceFacts(1, {1: replace(revision, number=1, run=run)}, 1)
    signature = signature_of(project, placement)
    return _JobAsService(key, document, facts, placement, RolloutStrategy(), signature)


class Placer:
    """Finds hosts for the tasks of one run. `running` has the host of each that runs already."""

    def __init__(
        self, fleet: Fleet, workload: Workload, now: float, running: Sequence[str] = ()
    ) -> None:
        self.hosts, service = fleet.hosts, as_service(workload)
        self.eligibility = eligibility_of(fleet, service, now)
        self.capacity = FreeCapacity(fleet, service, self.eligibility, self._slots(running))
        self.capacity.present = self.capacity.staying

    def eligible(self) -> list[str]:
        """The hosts that a `per_host` job runs on, whether or not they have room now."""
        return self.hosts.sorted_names(self.eligibility.accepts)

    def anywhere(self, wanted: int, failed_on: Sequence[str] = ()) -> list[str]:
        """Hosts for as many as fit. One in `failed_on` is used only if no other fits."""
        capacity, chosen = self.capacity, list[str]()
        if failed_on:
            capacity.barred = self.hosts.named(failed_on)
            chosen = self.hosts.names_of(choose(capacity, 1, wanted).hosts)
            capacity.barred = None
        return chosen + self.hosts.names_of(choose(capacity, 1, wanted - len(chosen)).hosts)

    def on(self, names: Sequence[str]) -> list[bool]:
        """Whether each task fits on its own host, after those before it."""
        if not names:
            return []
        slots, capacity = self._slots(names), self.capacity
        fits = capacity.fits(1)[slots] & (rank_within(slots) < capacity.slots(1)[slots])
        if count(fits):
            capacity.take(slots[fits], capacity.service.requests(1))
        return fits.tolist()

    def why_no_room(self) -> str:
        """To end a sentence with."""
        return why_no_room(self.capacity, 1)

    def _slots(self, names: Sequence[str]) -> Ints:
        slots = self.hosts.slots
        return np.array([slots[name] for name in names if name in slots], np.int64)
