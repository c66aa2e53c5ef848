"""The page on which an app's release is watched and steered, and the list of an app's releases."""

from collections.abc import Iterable

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from dashboard.display import badges
from dashboard.display.edit_diffs import of_edit
from dashboard.middleware import Request
from dashboard.pages.live import Context, live
from dashboard.pages.posting import posted_number
from dashboard.pages.promotion import targets
from dashboard.pages.rollouts import changes_of
from placement.engine.rollout.members import MemberState
from placement.engine.rollout.states import Hold, Phase
from placement.errors import Conflict
from placement.models import AppRelease, Event, ReleaseMember, Role, Service
from placement.operations import app_releases, release_preview

EVENTS_SHOWN, RELEASES_SHOWN = 12, 10


def latest_releases(services: Iterable[Service]) -> list[AppRelease]:
    """Of the apps of these services."""
    if not (apps := {(each.project_id, each.app) for each in services if each.app}):
        return []
    found = AppRelease.objects.filter(
        project__in={project for project, _ in apps}, app__in={app for _, app in apps}
    )
    last = found.values("project", "app").annotate(last=Max("id")).values("last")
    return list(AppRelease.objects.filter(id__in=last))


@live("pages/release.html")
def release(request: Request, id: int) -> Context:
    shown = app_releases.find_release(request.actor, id)
    members = list(shown.members.select_related("rollout__service", "undo__service"))
    same_app = AppRelease.objects.filter(project=shown.project_id, app=shown.app)
    recent = list(same_app.order_by("-id")[:RELEASES_SHOWN])
    events = Event.objects.filter(kind="App", project=shown.project.name, name=shown.app)
    badge = badges.of_release(shown)
    return {
        "release": shown,
        "badge": badge,
        "icon": badges.icon_of(shown.outcome, badge),
        "members": [(member, _member_badge(member)) for member in members],
        "changes": [(each.name, changes_of(each.rollout)) for each in members if each.rollout],
        "approval": app_releases.next_approval(shown)[0],
        "latest": recent[0],
        "can_undo": shown.state == Phase.SUCCEEDED and any(m.from_revision for m in members),
        "targets": targets(request, shown) if shown.state == Phase.SUCCEEDED else [],
        "recent": recent,
        "events": list(events.filter(after__release=shown.id).order_by("-id")[:EVENTS_SHOWN]),
    }


def _member_badge(member: ReleaseMember) -> badges.Badge:
    rollout = member.undo or member.rollout
    unfinished = member.member_state in (
        MemberState.WAITING,
        MemberState.CHANGING,
        MemberState.GOING_BACK,
    )
    if rollout and unfinished and (rollout.needs_person or rollout.waiting_for == Hold.FREEZE):
        return badges.of_rollout(rollout)
    return badges.of_state(member.member_state)


@require_POST
def approve(request: Request, id: int) -> HttpResponse:
    approval = posted_number(request, "approval")
    app_releases.approve(actor=request.actor, release_id=id, approval=approval)
    return redirect("release", id)


@require_http_methods(["GET", "POST"])
def roll_back(request: Request, id: int, action: str) -> HttpResponse:
    operation = app_releases.abort if action == "abort" else app_releases.undo
    if request.method == "POST":
        operation(actor=request.actor, release_id=id)
        return redirect("release", id)
    shown = app_releases.find_release(request.actor, id)
    request.actor.require(Role.OPERATOR, shown.project.name)
    context: Context = {"release": shown}
    if request.htmx:
        try:
            members = release_preview.preview(operation, actor=request.actor, release_id=id)
            context["members"] = [
                (each, of_edit(each["edit"]) if each["edit"] else ()) for each in members
            ]
        except Conflict as refusal:
            context["refusal"] = str(refusal)
    return render(request, "pages/release_back.html", context)
