"""Before an instance is taken out, its agent may have to fetch the successor or run `ok_to_stop`.

The step is withheld until every answer is in. The stepper then decides afresh, so a slow download
cannot spend a budget that has shrunk in the meantime.
"""

import secrets
from dataclasses import replace

from placement.engine.reconcile import stepper
from placement.engine.reconcile.effects import subjects
from placement.engine.reconcile.move_claims import is_place
from placement.engine.rollout.states import Hold
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Action, Decision, Instance, Revision, RolloutPosition
from placement.models import Ask, Service
from placement.store import bulk
from placement.store.cache import Cache
from placement.store.queries import Objects
from placement.store.writing import Write

Question = tuple[int, int | None]  # the instance's id, and the revision to fetch

_asks_of = Objects(Ask, lambda service_id: Ask.objects.filter(service_id=service_id))


def allowed_part(write: Write, cached: Cache, service: Service, step: Decision) -> Decision:
    """The step if it may go ahead, and otherwise only its repairs."""
    revisions = cached.fleet.service(service.key).facts.revisions
    if not any(_downloads(each) or _may_refuse(each) for each in revisions.values()):
        return step
    questions = _questions(cached.fleet, service, step)
    asks = {(ask.instance_id, ask.revision): ask for ask in _asks_of(service.id)}
    open_ = [each for each in questions if each not in asks or asks[each].verdict != "ok"]
    # An answer is good for one step only, and a refusal until the instance is asked again.
    kept = {q for q in questions if open_ and q in asks and asks[q].verdict != "refused"}
    _withdraw(write, [ask for question, ask in asks.items() if question not in kept])
    if not open_:
        return step
    _put(write, cached, service, {q: row for q, row in questions.items() if q not in kept})
    trouble = next((asks[q].message for q in open_ if q in kept and asks[q].message), "")
    name, fetch = questions[open_[0]].name, open_[0][1]
    waiting = (
        f"Fetching revision {fetch} before {name} stops."
        if fetch
        else f"Asking {name} whether it may stop."
    )
    standstill = stepper.standstill(cached.fleet, service.key, write.now)
    return replace(
        standstill,
        # The places of instances that are to stop and move stay theirs while they are asked.
        claims=step.claims if any(map(is_place, step.claims)) else standstill.claims,
        actions=[a for a in step.actions if a.action == "add" and a.cause in ("scale", "lost")],
        position=RolloutPosition(**service.position),
        state="progressing",
        waiting_for=Hold.HEALTH,
        rolled_out=False,
        due_at=step.due_at,
        wants_room=step.wants_room,
        message=f"{waiting} {trouble}".strip(),
    )


def _questions(fleet: Fleet, service: Service, step: Decision) -> dict[Question, Instance]:
    stops = [a for a in step.actions if a.stops and a.cause != "lost"]
    if service.deleted or not stops:
        return {}
    revisions = fleet.service(service.key).facts.revisions
    target, questions = revisions[service.revision], {}
    coming = step.counts.wanted > 0 and not service.held  # or a broken download would block scaling
    for action, row in subjects(fleet, service.key, stops):
        current = revisions[row.revision]
        if row.ready_at is None or not current.run:
            continue  # it serves nobody, so there is nothing to protect
        fetch = (
            coming
            and _downloads(target) not in (None, _downloads(current))
            and _makes_way(action, step)
        )
        if fetch or _may_refuse(current):
            questions[row.order, target.number if fetch else None] = row
    return questions


def _makes_way(action: Action, step: Decision) -> bool:
    """Whether it stops for a successor that has not yet been seen to work elsewhere."""
    unproven = action.cause in ("update", "move") and not step.counts.updated_available
    updates = action.action == "replace" and action.cause != "restart"
    return updates or (action.action == "remove" and unproven)


def _downloads(revision: Revision) -> object:
    return revision.run and (revision.run.artifact or revision.run.image)


def _may_refuse(revision: Revision) -> bool:
    return bool(revision.run and revision.run.ok_to_stop)


def _put(
    write: Write, cached: Cache, service: Service, questions: dict[Question, Instance]
) -> None:
    Ask.objects.bulk_create(
        Ask(instance_id=instance, service=service, revision=revision, token=secrets.token_hex(12))
        for instance, revision in questions
    )
    write.send_orders(cached.host_ids[row.host] for row in questions.values())


def _withdraw(write: Write, asks: list[Ask]) -> None:
    for ids in bulk.chunks(ask.id for ask in asks):
        rows = Ask.objects.filter(id__in=ids)
        write.send_orders(rows.values_list("instance__host_id", flat=True))
        rows.delete()
