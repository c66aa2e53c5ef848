"""Records rollouts moment by moment, for their charts and their replays."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db.models import Max, QuerySet

from placement.engine.rollout.states import Hold
from placement.engine.state.values import Decision
from placement.models import Frame, Instance, Rollout
from placement.store import bulk
from placement.store.queries import Rows
from placement.store.writing import Write

SPACING = 0.25  # seconds between the frames of a service that is too large for blocks
BLOCKS_AT_ONCE = 4_000  # each takes about a kilobyte while it is read and compared


class Figures(NamedTuple):
    """The columns of a frame that make it differ from the one before."""

    step: int
    old: int
    new: int
    available: int
    floor: int
    asked: int
    blocks: list[list[Any]]


def _last_of(rollout_ids: Any) -> QuerySet[Frame]:
    frames = Frame.objects.filter(rollout_id__in=rollout_ids).values("rollout_id")
    return Frame.objects.filter(id__in=frames.annotate(last=Max("id")).values("last"))


_frames = Rows(_last_of, "rollout_id", "at", *Figures._fields)
_instances = Rows(
    lambda ids: Instance.objects.with_readiness().filter(service_id__in=ids).order_by("id"),
    *("service_id", "name", "host__name", "revision", "goal", "ready", "failures"),
)


def record(write: Write, watched: list[tuple[Rollout, Decision]]) -> None:
    blocks = sum(min(step.counts.placed, Frame.MOST_BLOCKS) for _, step in watched)
    for some in bulk.chunks(watched, len(watched) * BLOCKS_AT_ONCE // max(blocks, 1)):
        _record(write, some)


def _record(write: Write, watched: list[tuple[Rollout, Decision]]) -> None:
    small = {
        rollout.service_id
        for rollout, step in watched
        if step.counts.placed + step.counts.stopping <= Frame.MOST_BLOCKS
    }
    blocks, last = _blocks(small), _last_frames([rollout.id for rollout, _ in watched])
    frames = []
    for rollout, step in watched:
        counts, (last_at, last_figures) = step.counts, last.get(rollout.id, (0.0, None))
        new = step.revisions.get(rollout.revision, 0)
        figures = Figures(
            rollout.step,
            counts.placed - new,
            new,
            counts.available,
            step.budget_floor,
            counts.asked,
            blocks[rollout.service_id],
        )
        moving = rollout.service_id not in small and rollout.waiting_for in (Hold.HEALTH, Hold.EXIT)
        too_soon = moving and write.now - last_at < SPACING
        if not rollout.under_way or (figures != last_figures and not too_soon):
            frames.append((rollout.id, write.now, rollout.message, *figures))
    bulk.insert(Frame, ("rollout_id", "at", "message", *Figures._fields), frames)


def _last_frames(rollout_ids: list[int]) -> dict[int, tuple[float, Figures | None]]:
    rows = _frames(rollout_ids)
    return {rollout_id: (at, Figures(*figures)) for rollout_id, at, *figures in rows}


def _blocks(service_ids: set[int]) -> dict[int, list[list[Any]]]:
    blocks = defaultdict(list)
    rows = _instances(service_ids) if service_ids else ()
    for service_id, name, host, revision, goal, ready, failures in rows:
        unready = "failing" if failures else "starting"
        health = "stopping" if goal != "run" else "ready" if ready else unready
        blocks[service_id].append([name, host, revision, health])
    return blocks
