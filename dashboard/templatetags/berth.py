"""The navigation, icons, and what a role is offered."""

import shlex
from typing import Any, NamedTuple

from django import template
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html

from dashboard.display import scheduling
from placement.access.actors import EVERYWHERE, Actor
from placement.engine.wording import name_of
from placement.models import Role
from placement.spec.selectors import selecting

register = template.Library()
register.filter(selecting)
register.simple_tag(scheduling.is_held, name="scheduling_is_held")

# The name of each link's address, which is its icon's too, its label and the role that it needs.
SECTIONS = (
    (
        ("overview", "Overview", Role.VIEWER),
        ("services", "Services", Role.VIEWER),
        ("rollouts", "Rollouts", Role.VIEWER),
        ("jobs", "Jobs", Role.VIEWER),
        ("fleet", "Fleet", Role.VIEWER),
        ("activity", "Activity", Role.VIEWER),
    ),
    (
        ("policies", "Policies", Role.VIEWER),
        ("secrets", "Secrets", Role.VIEWER),
        ("freezes", "Freezes", Role.VIEWER),
        ("import", "Import", Role.OPERATOR),
        ("yaml-apply", "Apply YAML", Role.OPERATOR),
    ),
    (("admin:index", "Admin", Role.ADMIN),),  # a project's administrators keep its tokens there
)
# Pages whose addresses are not under that of their section.
ALSO_IN = {"services": ("/releases/", "/apps/"), "jobs": ("/runs/",), "admin": ("/webhooks/",)}


class Link(NamedTuple):
    url: str
    label: str
    icon: str
    current: bool


@register.simple_tag(takes_context=True)
def navigation(context: Any) -> list[list[Link]]:
    actor, path = context["request"].actor, context["request"].path

    def link(name: str, label: str) -> Link:
        url, icon = reverse(name), name.partition(":")[0]
        current = path == url if url == "/" else path.startswith((url, *ALSO_IN.get(icon, ())))
        return Link(url, label, icon, current)

    sections = [
        [link(name, label) for name, label, role in links if actor.may_somewhere(role)]
        for links in SECTIONS
    ]
    return [links for links in sections if links]


@register.simple_tag
def icon(name: str) -> str:
    sprite = static("icons.svg")
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name
    )


@register.filter
def operates(actor: Actor, project: Any = None) -> bool:
    """Whether the actor is an operator of this project or, without one, of any."""
    if project is None:
        return actor.may_somewhere(Role.OPERATOR)
    return actor.may(Role.OPERATOR, str(project))


@register.filter
def sees_every_project(actor: Actor) -> bool:
    return actor.may(Role.VIEWER, EVERYWHERE)


@register.filter
def administers(actor: Actor, project: Any = EVERYWHERE) -> bool:
    return actor.may(Role.ADMIN, str(project))


@register.filter
def command_line(words: list[str]) -> str:
    return shlex.join(words)


@register.filter
def in_project(name: str, project: Any) -> str:
    return name_of((str(project), name))


@register.simple_tag(takes_context=True)
def page_link(context: Any, parameter: str, number: int) -> str:
    """The present query, turned to another page. A page with several lists names a parameter."""
    query = context["request"].GET.copy()
    query[parameter or "page"] = number
    return f"?{query.urlencode()}"
