"""The services, rollouts and jobs that need a person."""

from collections.abc import Iterator

from django.db.models import Count, Exists, Max, OuterRef, Subquery
from django.urls import reverse

from dashboard.pages.attention.items import LOOKED_AT, Item
from dashboard.pages.banner import banner
from dashboard.pages.jobs import failing_runs
from dashboard.pages.rollouts import rollouts_needing_attention, visible_rollouts
from dashboard.pages.services import TROUBLED, failing_instances
from placement import clock
from placement.access.actors import Actor
from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.rollout.states import Phase
from placement.engine.state.fleet import Fleet
from placement.engine.wording import counted, name_of
from placement.models import (
    Event,
    Role,
    Rollout,
)
from placement.operations.guards import routes
from placement.spec.fields import Ref

NO_DATA_FOR = 300  # seconds, before a scaling target needs attention
# For each phase that needs a person: what to say after the service's name, and the page to open.
TROUBLES = {
    ServicePhase.PASS_FAILED: ("cannot be scheduled", "service"),
    ServicePhase.MISCONFIGURED: ("is misconfigured", "placement"),
    ServicePhase.CRASH_LOOP: ("is in a crash loop", "failures"),
    ServicePhase.UNPLACED: ("has no host to run on", "placement"),
    ServicePhase.BLOCKED: ("is blocked", "placement"),
    ServicePhase.OLD_SECRET: ("uses an old secret", "service"),
}


def waiting_rollouts(actor: Actor) -> Iterator[Item]:
    for rollout in visible_rollouts(actor).filter(rollouts_needing_attention())[:LOOKED_AT]:
        words = banner(rollout)
        name = name_of(rollout.service.key)
        title = f"{name}: {words.headline[0].lower()}{words.headline[1:]}"
        url, about = reverse("rollout", args=[rollout.id]), rollout.service.ref
        yield Item(
            words.tone,
            title,
            words.detail,
            url,
            "Review",
            about,
            (rollout.step, rollout.failures_since),
        )


def troubled_services(actor: Actor) -> Iterator[Item]:
    # A blocked rollout has an item of its own.
    blocked_rollout = Rollout.objects.filter(service=OuterRef("id"), state=Phase.BLOCKED)
    its_trouble = Event.objects.filter(
        kind="Service",
        project=OuterRef("project__name"),
        name=OuterRef("name"),
        type="service.troubled",
    )
    services = actor.rows("Service").filter(TROUBLED, ~Exists(blocked_rollout))
    services = services.annotate(began=Subquery(its_trouble.order_by("-id").values("id")[:1]))
    for service in services.defer("run").order_by("name")[:LOOKED_AT]:
        phase = ServicePhase(service.status["phase"])
        news, page = TROUBLES[phase]
        if phase is ServicePhase.UNPLACED and service.status["unplaced"]:
            news = f"has {counted(service.status['unplaced'], 'unplaced instance')}"
        title, url = f"{name_of(service.key)} {news}", reverse(page, args=service.key)
        yield Item(
            phase.tone,
            title,
            service.status["reason"],
            url,
            "See why",
            service.ref,
            service.began,
        )


def services_with_failing_instances(actor: Actor) -> Iterator[Item]:
    # A crash loop has an item of its own.
    looping = actor.rows("Service").filter(status__phase=ServicePhase.CRASH_LOOP.value)
    visible = actor.within(
        failing_instances().exclude(service__in=looping), "service__project__name"
    )
    counts = visible.values_list("service__project__name", "service__name").annotate(
        n=Count("id"), starts=Max("start")
    )
    for project, name, number, starts in counts.order_by("-n", "service__name")[:LOOKED_AT]:
        title = f"{name_of((project, name))} has {counted(number, 'failing instance')}"
        url = reverse("failures", args=[project, name])
        detail = "The last output of each failure is kept."
        yield Item("bad", title, detail, url, "Read it", Ref("Service", project, name), starts)


def conflicting_routes(actor: Actor, fleet: Fleet) -> Iterator[Item]:
    for key, conflict in routes.conflicts(routes.claims(fleet)).items():
        if actor.may(Role.VIEWER, key.project):
            title, url = f"{name_of(key)} has a conflicting route", reverse("service", args=key)
            yield Item("bad", title, conflict.message, url, "See service", Ref("Service", *key))


def failed_jobs(actor: Actor) -> Iterator[Item]:
    for run in failing_runs(actor).order_by("-id")[:LOOKED_AT]:
        name = name_of((run.project.name, run.name))
        url = reverse("run", args=[run.id])
        yield Item(
            "bad", f"The job {name} failed", run.message, url, "Read the log", run.ref, run.id
        )


def targets_without_data(actor: Actor) -> Iterator[Item]:
    services = actor.rows("Service").filter(
        autoscaler__no_data_since__lt=clock.now() - NO_DATA_FOR,
        scaling__has_key="target",
        unmanaged=False,
    )
    columns = ("project__name", "name", "autoscaler__message", "autoscaler__no_data_since")
    for project, name, message, since in services.order_by("name").values_list(*columns)[
        :LOOKED_AT
    ]:
        title = f"{name_of((project, name))} has no data to scale by"
        url = reverse("service", args=[project, name])
        yield Item("warn", title, message, url, "Open", Ref("Service", project, name), since)
