"""Looking at the data that hosts keep for stateful instances, and deleting it."""

import hashlib
import secrets
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When

from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.engine.state.kept_data import number_of
from placement.engine.wording import quantity
from placement.errors import Conflict, NeedsConfirmation
from placement.models import Agent, Instance, KeptData, Role
from placement.operations.restoring import require_scheduling
from placement.store import bulk, kept_data
from placement.store.writing import Write, writing

STATES = ("in_use", "stopped", "missing", "moving", "target", "found", "old", "deleting")


def visible_data(actor: Actor) -> QuerySet[Any]:
    """Each with its `state`, and `in_use` if an instance holds it."""
    actor.require_somewhere(Role.VIEWER)
    instances = Instance.objects.filter(
        service__project__name=OuterRef("project"),
        service__name=OuterRef("service"),
        name=OuterRef("instance"),
        host__name=OuterRef("host"),
    )
    state = Case(
        When(~Q(role=KeptData.Role.OWN), then="role"),
        When(~Q(moving_to=""), then=Value("moving")),
        When(missing=True, then=Value("missing")),
        When(in_use=True, then=Value("in_use")),
        default=Value("stopped"),
    )
    rows = actor.within(KeptData.objects.all(), "project")
    return rows.annotate(in_use=Exists(instances)).annotate(state=state)


def find_data(actor: Actor, data_id: int) -> Any:
    return first_or_not_found(visible_data(actor).filter(id=data_id), f"Data {data_id}")


def require_changeable(write: Write, project: str) -> None:
    write.actor.require(Role.OPERATOR, project)
    require_scheduling(write)


def delete_data(*, actor: Actor, data_id: int, confirm: str | None = None) -> str:
    """Delete a folder, or give up on one that is gone, and say what follows. It always asks."""
    with writing(actor) as write:
        data = find_data(actor, data_id)
        require_changeable(write, data.project)
        has_agent = Agent.objects.filter(host__name=data.host).exists()
        _require_deletable(data, has_agent)
        _require_confirmation(data, _warning(data, has_agent), confirm)
        kept_data.changed(write, [data.key])
        if data.role == KeptData.Role.OWN:
            _rule_out_older_data(data)
        if has_agent and not data.missing:
            KeptData.objects.filter(id=data.id).update(role=KeptData.Role.DELETING)
            kept_data.send_orders(write, [data.host])
            event, outcome = "data.deleting", f"Told {data.host} to delete {data.path}."
        elif has_agent and data.in_use:
            _start_empty(write, data)
            event, outcome = "data.deleted", f"{data.instance} starts with an empty folder."
        else:
            kept_data.forget_instance(write, data)
            KeptData.objects.filter(id=data.id).delete()
            event, outcome = "data.deleted", f"Deleted the record of {data}."
        write.record(event, data.ref, outcome)
    return outcome


def _require_deletable(data: Any, has_agent: bool) -> None:
    if data.state in ("moving", "target"):
        raise Conflict(f"{data.instance} is being moved. Finish or cancel the move first.")
    if data.missing or not has_agent:
        return
    if data.in_use:
        raise Conflict(
            f"{data.instance} uses this data. Scale {data.service} down or delete it first. "
            f"If {data.host} is gone for good, an administrator can delete that host."
        )
    require_no_stray(data)
    if not data.root:
        raise Conflict(f"The agent of {data.host} is too old to delete data. Upgrade it.")


def require_no_stray(data: KeptData) -> None:
    """After a restore, a process that the server has no instance for may be using the folder."""
    agents = Agent.objects.filter(host__name=data.host, declared_lost=False)
    if any(f"{data.project}/{data.instance}" in each for each in bulk.column(agents, "strays")):
        raise Conflict(
            f"{data.instance} still runs on {data.host}, though no instance accounts for it. "
            f"An administrator can stop it with `berth host stop-strays {data.host}`."
        )


def _warning(data: Any, has_agent: bool) -> str:
    if has_agent and not data.missing:
        size = f" ({quantity('ephemeral-storage', data.size)})" if data.size else ""
        warning = f"This deletes {data}{size}, which cannot be undone."
    elif has_agent:
        warning = f"This gives up on {data}, which is gone."
    else:
        warning = (
            f"This gives up on {data}. That host has no agent, so nothing is deleted there, "
            f"and Berth cannot tell whether {data.instance} still runs on it."
        )
    if data.role != KeptData.Role.OWN:
        return warning
    return f"{warning} The instance that {data.service} starts in its place has no data."


def _require_confirmation(data: Any, warning: str, confirm: str | None) -> None:
    # Not the size, which may be measured again while someone reads the question.
    about = f"{data.id} {data.folder} {data.host} {data.state} {data.in_use}"
    plan_id = hashlib.sha256(about.encode()).hexdigest()[:16]
    if confirm != plan_id:
        raise NeedsConfirmation(
            {
                "id": plan_id,
                "needs_confirmation": True,
                "losses": [{"project": data.project, "service": data.service, "message": warning}],
                "changes": [],
                "services": [],
            },
            stale=bool(confirm),
            effect="delete data",
        )


def _rule_out_older_data(data: KeptData) -> None:
    """Otherwise an older folder that was found would take the place of the deleted one."""
    found = kept_data.of_service(data.key).filter(role=KeptData.Role.FOUND)
    older = [row.id for row in found if number_of(row.instance) <= number_of(data.instance)]
    found.filter(id__in=older).update(role=KeptData.Role.OLD)


def _start_empty(write: Write, data: KeptData) -> None:
    """The agent waits for the folder under the present start, so this takes a new one."""
    KeptData.objects.filter(id=data.id).update(
        created=False, missing=False, size=None, used_at=None
    )
    kept_data.instance_using(data).filter(goal="run").exclude(start="").update(
        start=secrets.token_hex(12),
        state="pending",
        ready_at=None,
        failures=0,
        message="",
        version=write.stamp(Instance),
    )
    kept_data.send_orders(write, [data.host])
