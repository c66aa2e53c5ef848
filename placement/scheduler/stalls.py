"""Noticing that no worker is making progress, whether none runs or none can write."""

from django.db.models import Count, Min

from placement import clock
from placement.models import Installation, Service
from placement.store.writing import writing

PERIOD = 5.0  # seconds between a working scheduler's heartbeats
STALLED_AFTER = 20.0


class WorkerHeartbeat:
    """A worker records it while nothing is overdue, or while what is overdue changes."""

    def __init__(self) -> None:
        self.overdue: object = None

    def record(self) -> None:
        installation = Installation.objects.get()
        if (now := clock.now()) - installation.scheduled_at < PERIOD:
            return
        owed = Service.objects.filter(due_at__lt=now - PERIOD)
        overdue, self.overdue = self.overdue, owed.aggregate(first=Min("due_at"), count=Count("id"))
        # While scheduling is held, services stay overdue through no fault of the worker.
        if installation.restored or overdue != self.overdue or not owed.exists():
            with writing() as write:
                Installation.objects.update(scheduled_at=write.now)


def stalled(installation: Installation) -> bool:
    return not installation.restored and clock.now() - installation.scheduled_at > STALLED_AFTER
