"""Prometheus metrics, read from the database, so that every web process gives the same."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Min
from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge
from rest_framework.request import Request
from rest_framework.views import APIView

from dashboard.api.access import actor_of
from dashboard.api.job_status import job_gauges
from placement import clock
from placement.access.actors import Actor
from placement.engine.reconcile.service_status import UNSCHEDULED
from placement.models import Host, Installation, Role, Rollout, Service
from placement.scheduler import stalls

FIGURES = {
    "wanted": "Instances that the service should have.",
    "floor": "The fewest available instances that its budget allows.",
    "placed": "Instances that have a host.",
    "ready": "Instances that are healthy.",
    "available": "Instances that have been healthy for min_ready.",
    "updated": "Instances of the current revision.",
    "unplaced": "Instances for which no host has room.",
    "restarts": "How often its present instances have failed and been restarted.",
}


class Metrics(APIView):
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # whatever it accepts

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(
            generate_latest(_Collector(actor_of(request))), CONTENT_TYPE_PLAIN_0_0_4
        )


class _Collector:
    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    def collect(self) -> Iterator[Gauge]:
        yield self._hosts()
        yield from self._services()
        yield self._rollouts()
        yield from job_gauges(self.actor)
        due = Service.objects.aggregate(first=Min("due_at"))["first"] or clock.now()
        lag = max(0.0, clock.now() - due)
        yield Gauge(
            "berth_scheduler_lag_seconds", "How long the oldest pending pass has waited.", lag
        )
        stalled = stalls.stalled(Installation.objects.get())
        yield Gauge("berth_scheduler_stalled", "1 while no worker is making progress.", stalled)
        if self.actor.may(Role.ADMIN):
            gauge = Gauge(
                "berth_webhook_failures", "Failed deliveries in a row.", labels=["webhook"]
            )
            for name, attempts in self.actor.rows("Webhook").values_list("name", "attempts"):
                gauge.add_metric([name], attempts)
            yield gauge

    def _hosts(self) -> Gauge:
        gauge = Gauge("berth_hosts", "Hosts.", labels=["state", "reachable"])
        counts: Counter[tuple[str, str]] = Counter()
        for state, reachable, count in Host.objects.values_list(
            "state", "agent__reachable"
        ).annotate(Count("id")):
            counts[state, "false" if reachable is False else "true"] += count
        for labels, count in sorted(counts.items()):
            gauge.add_metric(labels, count)
        return gauge

    def _services(self) -> Iterator[Gauge]:
        rows = list(self.actor.rows("Service").values_list("project__name", "name", "status"))
        for figure, meaning in FIGURES.items():
            gauge = Gauge(f"berth_instances_{figure}", meaning, labels=["project", "service"])
            for project, name, status in rows:
                gauge.add_metric([project, name], status.get(figure, 0))
            yield gauge
        labels = ["project", "service", "phase"]
        phases = Gauge("berth_service_phase", "1 for the phase of each service.", labels=labels)
        attention = Gauge(
            "berth_service_needs_person", "1 while a person must act.", labels=labels[:2]
        )
        for project, name, status in rows:
            phases.add_metric([project, name, (status or UNSCHEDULED)["phase"]], 1)
            attention.add_metric([project, name], status.get("needs_person", False))
        yield from (phases, attention)

    def _rollouts(self) -> Gauge:
        meaning = "1 for the state of each service's latest rollout."
        gauge = Gauge("berth_rollout_state", meaning, labels=["project", "service", "state"])
        latest = Rollout.objects.latest_of(self.actor.rows("Service"))
        for labels in latest.values_list("service__project__name", "service__name", "state"):
            gauge.add_metric(labels, 1)
        return gauge
