"""Filters for the list of hosts. The engine says which hosts match."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL

from dashboard.display import fleet_labels
from placement.engine.planning import host_selection
from placement.models import HostGroup
from placement.spec.errors import Invalid
from placement.store import cache

MOST_CHOICES = 200
COMMON_LABELS = 40


def _named(rows: QuerySet[Any], names: Sequence[str]) -> QuerySet[Any]:
    with cache.latest() as cached:
        ids = [cached.host_ids.get(name, 0) for name in names]
    # As parameters, 10,000 ids would take Django longer than all the rest of the page.
    return rows.filter(id__in=RawSQL(",".join(map(str, ids)) or "0", ()))


class LabelFilter(admin.SimpleListFilter):
    title, parameter_name = "label", "selector"
    problem = ""

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        common = fleet_labels.common_selectors(cache.fleet_now(), COMMON_LABELS)
        return [(each, each) for each in common]

    def has_output(self) -> bool:
        return True  # or Django would not apply it

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        if not (selector := self.value()):
            return rows
        try:
            return _named(rows, host_selection.select_hosts(cache.fleet_now(), selector))
        except Invalid as error:
            self.problem = error.problems[0].message
            return rows.none()


class GroupFilter(admin.SimpleListFilter):
    title, parameter_name = "group", "member_of"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return list(HostGroup.objects.order_by("name").values_list("name", "name")[:MOST_CHOICES])

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        group = self.value()
        return (
            _named(rows, host_selection.group_members(cache.fleet_now(), group)) if group else rows
        )


class AgentFilter(admin.SimpleListFilter):
    title = "agent"
    parameter_name = "contact"
    CONDITIONS = {
        "reachable": Q(agent__reachable=True),
        "unreachable": Q(agent__reachable=False),
        "none": Q(agent=None),
    }

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in self.CONDITIONS]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(self.CONDITIONS.get(self.value() or "", Q()))
