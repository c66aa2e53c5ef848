"""Forgets old history. Live and last good revisions always stay."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from placement import models
from placement.models.jobs import UNFINISHED
from placement.store import uploads
from placement.store.writing import Write, writing

KEPT = 50  # revisions, rollouts, failures and runs of each service, and runs of each job
REPLAYS = 10  # rollouts of each service that keep their frames
TOMBSTONE_SECONDS = 3_600  # a cache that is further behind loads afresh
PAST_HOST_SECONDS = 3 * 86_400  # for which the logs of removed instances can be found
EVENTS_AT_ONCE = 50_000


def prune() -> None:
    with writing() as write:
        _tombstones(write)
        _events(write)
        _beyond(models.Rollout.objects.all(), KEPT).delete()
        _beyond(models.Failure.objects.all(), KEPT).exclude(_rolling_out() | _still_runs()).delete()
        models.Frame.objects.filter(
            rollout__in=_beyond(models.Rollout.objects.all(), REPLAYS)
        ).delete()
        _runs()
        models.PastHost.objects.filter(left_at__lt=write.now - PAST_HOST_SECONDS).delete()
        _app_releases()
        _host_rollouts()
        _revisions()
        _secret_versions()
        SessionStore.clear_expired()
    uploads.prune()


def _tombstones(write: Write) -> None:
    old = models.Tombstone.objects.filter(at__lt=write.now - TOMBSTONE_SECONDS)
    if last := old.aggregate(last=Max("version"))["last"]:
        models.Tombstone.objects.filter(version__lte=last).delete()
        models.Installation.objects.update(pruned=last)


def _events(write: Write) -> None:
    first = models.Event.objects.aggregate(first=Min("id"))["first"] or 0
    models.Event.objects.filter(
        id__lt=first + EVENTS_AT_ONCE, at__lt=write.moment - timedelta(days=settings.HISTORY_DAYS)
    ).delete()


def _beyond(rows: QuerySet[Any], kept: int, per: Sequence[str] = ("service_id",)) -> QuerySet[Any]:
    """All but the newest rows of each owner, whom the columns in `per` identify."""
    age = Window(RowNumber(), partition_by=list(map(F, per)), order_by="-id")
    return rows.filter(id__in=rows.annotate(age=age).filter(age__gt=kept).values("id"))


def _runs() -> None:
    """A release command's run stays as long as its rollout, since it shows that it has run."""
    ended = models.JobRun.objects.exclude(state__in=UNFINISHED).filter(rollout=None)
    ended.filter(job=None, service=None).delete()
    ended.of_jobs().filter(job=None).delete()
    _beyond(ended, KEPT, per=("project_id", "name", "job_id")).delete()


def _app_releases() -> None:
    old = _beyond(models.AppRelease.objects.all(), KEPT, per=("project_id", "app"))
    old.exclude(ended_at=None).delete()


def _host_rollouts() -> None:
    old = models.HostRollout.objects.order_by("-id").values_list("id", flat=True)[KEPT:]
    models.HostRollout.objects.filter(id__in=list(old)).delete()


def _rolling_out() -> Exists:
    return Exists(models.Rollout.objects.under_way().filter(service=OuterRef("service")))


def _still_runs() -> Exists:
    alike = {
        "service": OuterRef("service"),
        "name": OuterRef("instance"),
        "start": OuterRef("start"),
    }
    return Exists(models.Instance.objects.filter(**alike))


def _revisions() -> None:
    old = models.Revision.objects.filter(number__lte=F("service__last_revision") - KEPT)
    number = OuterRef("number")
    instances = models.Instance.objects.filter(service=OuterRef("service"))
    rollouts = models.Rollout.objects.filter(service=OuterRef("service"))
    services = models.Service.objects.filter(id=OuterRef("service"))
    old.exclude(
        Exists(instances.filter(Q(revision=number) | Q(previous=number)))
        | Exists(rollouts.filter(Q(revision=number) | Q(from_revision=number)))
        | Exists(services.filter(Q(revision=number) | Q(last_good=number)))
    ).delete()


def _secret_versions() -> None:
    current = models.Secret.objects.filter(
        project=OuterRef("project"), name=OuterRef("name"), number=OuterRef("number")
    )
    if not (
        former := list(models.SecretVersion.objects.exclude(Exists(current)).defer("encrypted"))
    ):
        return
    pins = models.Revision.objects.exclude(secrets={}).values_list("service__project_id", "secrets")
    runs = models.JobRun.objects.unfinished().values_list("project_id", "secrets")
    pinned = {(project, *pin) for project, secrets in [*pins, *runs] for pin in secrets.items()}
    for version in former:
        if (version.project_id, version.name, version.number) not in pinned:
            version.delete()
