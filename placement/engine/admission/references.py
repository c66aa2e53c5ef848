"""What documents may name, and what may not be deleted while something names it.

Groups, and the services in `beside`, `avoid` and a budget, may be missing: they are often created
later, by someone else, and the service's conditions say what it is waiting for.
"""

from collections.abc import Iterator

from placement.agent.system.address_syntax import address_fault
from placement.engine.admission.addresses import placeholder_faults
from placement.engine.admission.in_use import secret_users, secrets_of
from placement.engine.admission.jobs import job_faults, jobs_naming, named_by
from placement.engine.admission.merging import key_of
from placement.engine.admission.needs import why_needed
from placement.engine.state.addresses import Fault
from placement.engine.state.fleet import POLICIES, Fleet
from placement.engine.state.values import Key
from placement.engine.traffic import checks
from placement.engine.wording import listed
from placement.spec.errors import Invalid, Problem, nearest
from placement.spec.fields import Document, Ref
from placement.spec.inventory import Host
from placement.spec.jobs import Job
from placement.spec.outbound import Webhook
from placement.spec.policies import Placement, PlacementPolicy, RolloutPolicy
from placement.spec.services import Service

BUILT_IN = (Ref("Project", "", "default"), Ref("HostGroup", "", "all"))
HINTS_AMONG = 2_000  # looking for a near name among more would take too long


def problems_of(fleet: Fleet, document: Document, stored: Document | None) -> Iterator[Problem]:
    """`fleet` already holds the whole batch."""
    if isinstance(document, Host):  # it names nothing, and one batch may hold a whole fleet
        yield from _host_problems(document, stored)
        return
    for field, message in _unknown_projects(fleet, document, stored):
        yield Problem(message, field)
    for field, name in secrets_of(document):
        secret = Ref("Secret", document.ref.project, name)
        for _, message in _unknown(fleet, field, secret):
            yield Problem(message, field, missing_secret=secret)
    for field, message in _faults_of_kind(fleet, document, stored):
        yield Problem(message, field)


def _host_problems(host: Host, stored: Document | None) -> Iterator[Problem]:
    """Only a new address is checked, so that a host that is stored with a wrong one still works."""
    is_new = host.address != getattr(stored, "address", None)
    if host.address and is_new and (fault := address_fault(host.address)):
        yield Problem(fault, "address")


def _unknown_projects(fleet: Fleet, document: Document, stored: Document | None) -> Iterator[Fault]:
    if project := document.ref.project:
        yield from _unknown(fleet, "project", Ref("Project", "", project))
    for index, name in enumerate(vars(document).get("projects", ())):
        if name not in getattr(stored, "projects", ()):
            yield from _unknown(fleet, f"projects[{index}]", Ref("Project", "", name))


def _faults_of_kind(fleet: Fleet, document: Document, stored: Document | None) -> Iterator[Fault]:
    match document:
        case Service():
            yield from _service_faults(fleet, document)
            before = stored if isinstance(stored, Service) else None
            yield from placeholder_faults(fleet, document, before)
        case Job():
            for field, ref in named_by(document):
                yield from _unknown(fleet, field, ref)
            if isinstance(document.placement, Placement):
                yield from _unknown_hosts(fleet, document.placement, "placement.")
            yield from job_faults(fleet, document)
        case PlacementPolicy():
            yield from _unknown_hosts(fleet, document, "")
            for user in _users(fleet, document.ref):
                yield from _names_itself(document, user, "")
        case RolloutPolicy():
            for user in _users(fleet, document.ref):
                service = fleet.service(Key(document.project, user)).document
                if refusal := checks.refusal(service, document):
                    yield "steps", refusal
        case Webhook() if not document.url:
            yield "url", "Is required for a new webhook."
        case Webhook() if document.format == "json" and not document.secret:
            yield "secret", "Is required, to sign each call."


def _service_faults(fleet: Fleet, service: Service) -> Iterator[Fault]:
    if service.count is None and service.per_host is None:
        yield "count", "A new service needs count, per_host or scaling."
    if service.run and service.run.volumes and not service.stateful:
        yield "run.volumes", "Only a stateful service keeps folders. Add stateful: true."
    for kind, field in POLICIES.items():
        if isinstance(name := getattr(service, field), str):
            yield from _unknown(fleet, field, Ref(kind, service.project, name))
    for index, name in enumerate(service.needs):
        yield from _unknown(fleet, f"needs[{index}]", Ref("Service", service.project, name))
        if (key := Key(service.project, name)) in fleet and not fleet.wants(key):
            yield f"needs[{index}]", f"Service {name} is being deleted."
    if isinstance(service.placement, Placement):
        yield from _unknown_hosts(fleet, service.placement, "placement.")
    stored = fleet.service(key_of(service))
    yield from _names_itself(stored.placement, service.name, "placement.")
    if refusal := checks.refusal(service, stored.rollout):
        yield "rollout", refusal


def _names_itself(placement: Placement, service: str, prefix: str) -> Iterator[Fault]:
    for field in ("beside", "avoid"):
        if service in getattr(placement, field):
            hint = " For one on each host, use max_per_host: 1." if field == "avoid" else ""
            yield prefix + field, f"Service {service} cannot name itself.{hint}"


def _unknown_hosts(fleet: Fleet, placement: Placement, prefix: str) -> Iterator[Fault]:
    if unknown := [name for name in placement.hosts if fleet.hosts.find(name) is None]:
        known = fleet.hosts.slots
        hint = nearest(unknown[0], known) if len(known) <= HINTS_AMONG else ""
        yield f"{prefix}hosts", f"Unknown hosts: {listed(sorted(unknown), 10)}.{hint}"


def _unknown(fleet: Fleet, field: str, ref: Ref) -> Iterator[Fault]:
    if fleet.get(ref) is None:
        names = [each.name for each in fleet.documents(ref.kind) if each.ref.project == ref.project]
        yield field, f"There is no {ref}.{nearest(ref.name, names[:HINTS_AMONG])}"


def require_host(fleet: Fleet, name: str, field: str) -> None:
    for _, message in _unknown(fleet, field, Ref("Host", "", name)):
        raise Invalid(Problem(message, field))


def _users(fleet: Fleet, policy: Ref) -> list[str]:
    return [
        service.key.name
        for service in fleet.services()
        if service.key.project == policy.project
        and isinstance(named := getattr(service.document, POLICIES[policy.kind]), str)
        and named == policy.name
        and not service.facts.deleted
    ]


def why_it_must_stay(fleet: Fleet, ref: Ref) -> str:
    """Why deleting it is refused, given the fleet without it. Empty if it may go."""
    if ref in BUILT_IN:
        return "Is built in, and cannot be deleted."
    if ref.kind in ("Service", "PlacementPolicy") and (jobs := jobs_naming(fleet, ref)):
        return f"Is used by {listed(jobs)}."
    if ref.kind == "Service":
        return why_needed(fleet, Key(ref.project, ref.name))
    if ref.kind in POLICIES and (users := _users(fleet, ref)):
        return f"Is used by {listed(users)}."
    if ref.kind == "Secret" and (uses := secret_users(fleet, ref.project).get(ref.name)):
        names = [f"{user} ({why})" if why else str(user) for user, why in uses.items()]
        return f"Is used by {listed(names)}."
    if ref.kind == "Project":
        kinds = ("Service", "Job", *POLICIES, "Budget", "Secret")
        contents = [each.ref for kind in kinds for each in fleet.documents(kind)]
        if left := [f"{each.kind} {each.name}" for each in contents if each.project == ref.name]:
            return f"Still holds {listed(left)}. A deleted service is gone once it has stopped."
        if names := sorted(
            {each.name for each in fleet.tasks.values() if each.project == ref.name}
        ):
            return f"Still has a run of {listed(names)}. Wait for it, or cancel it."
    return ""
