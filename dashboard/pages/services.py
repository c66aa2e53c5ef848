"""The list of services, and each service's pages."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from dashboard.display import badges
from dashboard.display.edit_diffs import TitledDiff, of_revision
from dashboard.middleware import Request
from dashboard.pages import silent_hosts
from dashboard.pages.app_releases import latest_releases
from dashboard.pages.banner import banner
from dashboard.pages.live import Context, asked, asked_number, live, page_of, the_service
from dashboard.pages.rollouts import rollouts_needing_attention, shown_floor, with_last_lines
from placement import clock
from placement.engine.arrays import Ints
from placement.engine.planning import explain
from placement.engine.planning.revisions import content_of, revision_change
from placement.engine.reconcile.service_status import ServicePhase
from placement.engine.rollout.states import Phase
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.models import Failure, Instance, Revision, Rollout, Service
from placement.operations.autoscaling import autoscaling
from placement.operations.rollback import with_current_secrets
from placement.spec.fields import Ref
from placement.store.cache import fleet_now

REVISIONS, FAILURES = 10, 10  # on a page
TROUBLED = Q(status__phase__in=[phase.value for phase in ServicePhase if phase.needs_person])


class Listed(NamedTuple):
    service: Service
    rollout: Rollout | None
    badge: badges.Badge


def with_badges(services: Sequence[Service]) -> list[Listed]:
    under_way = {r.service_id: r for r in Rollout.objects.under_way().filter(service__in=services)}
    pairs = [(service, under_way.get(service.id)) for service in services]
    return [Listed(*pair, badges.of_service(*pair)) for pair in pairs]


def failing_instances() -> QuerySet[Instance]:
    return Instance.objects.filter(state__in=badges.FAILING, goal="run", service__deleted=False)


def needing_attention() -> Q:
    stuck = Rollout.objects.filter(rollouts_needing_attention()).values("service")
    return TROUBLED | Q(id__in=stuck) | Q(id__in=failing_instances().values("service"))


@live("pages/services.html")
def services(request: Request) -> Context:
    order = "project__name", F("app").asc(nulls_last=True), "name"
    found = request.actor.rows("Service").defer("run").order_by(*order)
    if text := asked(request, "q"):
        found = found.filter(Q(name__icontains=text) | Q(app__icontains=text))
    if project := asked(request, "project"):
        found = found.filter(project__name=project)
    if state := asked(request, "state"):
        found = found.filter(needing_attention())
    page = page_of(request, found)
    projects = request.actor.rows("Project").order_by("name").values_list("name", flat=True)
    return {
        "page": page,
        "rows": with_badges(list(page)),
        "releases": latest_releases(page),
        "projects": list(projects),
        "filtered": text or project or state,
    }


def heading(request: Request, project: str, name: str) -> Context:
    """What every page of a service shows at its top."""
    service = request.actor.find(Ref("Service", project, name))
    latest = service.rollouts.latest("id")
    return {
        "service": service,
        "latest": latest,
        "badge": badges.of_service(service, latest if latest.under_way else None),
    }


@live("pages/service.html", the_service)
def service(request: Request, project: str, name: str) -> Context:
    context, fleet = heading(request, project, name), fleet_now()
    stored, latest = context["service"], context["latest"]
    table = fleet.instance_table(stored.key)
    page = page_of(request, _matching_instances(request, fleet, stored.key))
    names = table.names_of(np.array(list(page), np.int64))
    found = stored.instances.with_readiness().filter(name__in=names).select_related("host__agent")
    has_banner = latest.under_way or latest.state != Phase.SUCCEEDED
    phase = ServicePhase(stored.figures["phase"])
    silent = silent_hosts.of_service(fleet, stored.key)
    return context | {
        "silent_hosts": silent,
        "ticking": any(each.counting for each in silent),
        "floor": shown_floor(stored.figures),
        "phase": phase,
        "troubled": phase.needs_person and latest.state != Phase.BLOCKED,
        "banner": banner(latest) if has_banner else None,
        "page": page,
        "instances": sorted(found, key=lambda instance: names.index(instance.name)),
        "any_instances": len(table),
        "document": stored.document(),
        "autoscaling": autoscaling(actor=request.actor, service=stored) if stored.scaling else None,
        "budgets": [each.name for each in fleet.budgets_of(stored.key)],
        "cooldown": max(stored.cooldown_until - clock.now(), 0),
        "demo": fleet.hosts.label("demo").any(),
    }


def _matching_instances(request: Request, fleet: Fleet, key: Key) -> Ints:
    """Rows of its instance table: those that are not ready first, then the oldest."""
    table = fleet.instance_table(key)
    ready = fleet.ready(key)
    wanted = np.ones(len(table), np.bool_)
    if text := asked(request, "q").lower():
        named = np.array([text in each for each in table.names], np.bool_)
        hosts = np.array([text in each.lower() for each in fleet.hosts.names], np.bool_)
        wanted = named | hosts[table.host]
    if revision := asked_number(request, "revision"):
        wanted &= table.revision == revision
    rows = wanted.nonzero()[0]
    return rows[np.lexsort((table.order[rows], ready[rows]))]


@live("pages/revisions.html", the_service)
def revisions(request: Request, project: str, name: str) -> Context:
    context = heading(request, project, name)
    stored = context["service"]
    last = stored.rollouts.filter(revision=OuterRef("number")).order_by("-id").values("id")[:1]
    every = stored.revisions.annotate(rollout_id=Subquery(last)).order_by("-number")
    page = page_of(request, every, REVISIONS)
    # One more than the page holds, for the last one to be compared with.
    kept = list(every[page.start_index() - 1 : page.end_index() + 1])
    documents = [*(content_of(each.value()) for each in kept), None]
    outcomes = Rollout.objects.in_bulk([each.rollout_id or 0 for each in kept])
    fleet = fleet_now()
    running = fleet.instance_table(stored.key).revision
    rows = [
        {
            "revision": revision,
            "rollout": outcomes.get(revision.rollout_id),
            "instances": int(np.count_nonzero(running == revision.number)),
            "after": documents[index],
            "before": documents[index + 1],
            "earlier": kept[index + 1].number if index + 1 < len(kept) else None,
            "replaces": _pending_changes(fleet, stored, revision),
            "undo": _undo_changes(fleet, stored, revision),
        }
        for index, revision in enumerate(kept[:REVISIONS])
    ]
    return context | {"page": page, "rows": rows}


def _pending_changes(fleet: Fleet, service: Service, revision: Revision) -> list[TitledDiff]:
    """What the current revision changes for the instances that do not run it yet."""
    if revision.number != service.revision:
        return []
    return of_revision(revision_change(fleet, service.key, revision.value()))


def _undo_changes(fleet: Fleet, service: Service, revision: Revision) -> list[TitledDiff] | None:
    """What going back to this revision changes for the instances, if it can be gone back to."""
    if not revision.good or revision.number == service.revision:
        return None
    target = with_current_secrets(fleet, fleet.service(service.key), revision.value())
    return of_revision(revision_change(fleet, service.key, target))


@live("pages/placement.html")
def placement(request: Request, project: str, name: str) -> Context:
    context, fleet, now = heading(request, project, name), fleet_now(), clock.now()
    key, text = context["service"].key, asked(request, "q").lower()
    hosts = fleet.hosts.sorted_names(fleet.hosts.exists)
    page = page_of(request, [host for host in hosts if text in host.lower()])
    stages = explain.funnel(fleet, key, now)
    lost = [0, *(a["hosts"] - b["hosts"] for a, b in pairwise(stages))]
    return context | {
        "funnel": [stage | {"lost": n} for stage, n in zip(stages, lost, strict=True)],
        "page": page,
        "verdicts": list(explain.verdicts(fleet, key, now, list(page)).items()),
    }


def failures_of(service: Service) -> QuerySet[Failure]:
    return with_last_lines(service.failures.order_by("-at", "-id"))


@live("pages/failures.html", the_service)
def failures(request: Request, project: str, name: str) -> Context:
    context = heading(request, project, name)
    return context | {"page": page_of(request, failures_of(context["service"]), FAILURES)}
