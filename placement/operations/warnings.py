"""The warnings that a server adds to a plan, about things that the engine does not know."""

from collections.abc import Collection, Sequence

from django.utils import timezone

from placement import clock
from placement.access.actors import Actor
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.planning.answers import Plan, ServicePlan
from placement.engine.rollout.freezes import frozen
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.models import Freeze, Installation, Membership, Role, Rollout, Token
from placement.operations.guards import routes
from placement.spec.fields import Ref

OWNER_FIELDS = {"Project": "project__name", "HostGroup": "group__name"}
SCHEDULING_HELD = (
    "Scheduling is held, so none of this happens until an administrator resumes it. "
    "The figures are the backup's, and the hosts may run something else."
)


def warn_of_held_scheduling(forecast: Plan) -> None:
    if Installation.holds_scheduling():
        forecast["scheduling_held"] = SCHEDULING_HELD


def warn_of_freezes(forecast: Plan) -> None:
    """A freeze holds only rollouts: those that the plan starts, and those under way."""
    if not (freezes := Freeze.documents()):
        return
    subject = Rollout.objects.under_way().filter(freeze_override="", reverting_to=None)
    rolling_out = {
        *subject.exclude(kind=Rollout.Kind.UNDO).values_list(
            "service__project__name", "service__name"
        ),
        *((edit["project"], edit["name"]) for edit in forecast["changes"] if "revision" in edit),
    }
    now, zone = clock.moment(), timezone.get_current_timezone()
    for service in forecast["services"]:
        waits = service["steps"] and (service["project"], service["name"]) in rolling_out
        if waits and (hold := frozen(freezes, service["project"], now, zone)):
            service["warnings"].append(hold.message)


def freezes_holding(projects: Collection[str]) -> list[str]:
    """A sentence about each freeze that holds the rollouts of one of these projects."""
    freezes = [row.document() for row in Freeze.rows()] if projects else []
    now, zone = clock.moment(), timezone.get_current_timezone()
    return sorted({hold[1] for each in projects if (hold := frozen(freezes, each, now, zone))})


def lost_access(actor: Actor, deletions: Sequence[Ref]) -> list[Loss]:
    """Tokens and roles are no documents, yet they are deleted with their project or group."""
    losses: list[Loss] = []
    for ref in deletions:
        if ref.kind in OWNER_FIELDS and actor.may(Role.ADMIN):
            owned = {OWNER_FIELDS[ref.kind]: ref.name}
            tokens = Token.objects.valid().filter(**owned).values_list("name", flat=True)
            lost = {"These tokens stop working": sorted(tokens)}
            if ref.kind == "Project":
                users = Membership.objects.filter(**owned).values_list("user__username", flat=True)
                lost["These users lose their roles in it"] = sorted(set(users))
            losses += (
                Loss(Key("", ref.name), LossKind.ACCESS, f"{what}: {listed(names, 20)}.")
                for what, names in lost.items()
                if names
            )
    return losses


def warn_of_routes(fleet: Fleet, planned_services: list[ServicePlan]) -> None:
    conflicts = routes.conflicts(routes.claims(fleet)) if planned_services else {}
    for service in planned_services:
        if conflict := conflicts.get(Key(service["project"], service["name"])):
            service["warnings"].append(conflict.message)
