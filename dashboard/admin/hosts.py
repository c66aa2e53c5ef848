"""The list of hosts, and its bulk actions."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from dashboard.admin import bulk, filters
from dashboard.admin.base import MOST_TAGS, DocumentAdmin, badge, carried, tags, with_rest
from dashboard.display import badges
from dashboard.forms.downloads import csv_of
from dashboard.forms.pages import PageOptions, form_page, redirect_after_apply
from placement.models import Host, Instance
from placement.spec.selectors import selecting


def _action(edit: type[bulk.Edit], verb: str, about: str, *, at_once: bool = False) -> Any:
    @admin.action(description=verb if at_once else f"{verb}…", permissions=["change"])
    def action(self: "HostAdmin", request: Any, rows: QuerySet[Host]) -> HttpResponse:
        names = _names(rows)
        asks_first = edit.model_fields and "asked" not in request.POST
        form = bulk.BulkForm(request.actor, None if asks_first else request.POST, edit, names)
        page_options = PageOptions(
            f"{verb} {self.subject(names)}", self.crumbs(request), about, verb
        )
        if applied := form.save(at_once=at_once):
            return redirect_after_apply(request, applied, page_options.back)
        sent_again = [*carried(request), ("asked", "1")]
        template = "forms/document.html" if edit.model_fields else "forms/confirm.html"
        return form_page(request, template, form, page_options, carried=sent_again)

    return action


def _names(rows: QuerySet[Host]) -> list[str]:
    return list(rows.values_list("name", flat=True))


def _pair(key: str, value: str | None) -> str:
    return f"{key}={value}" if value else key


class HostAdmin(DocumentAdmin):
    plural = "Hosts"
    about = "The machines, with their labels, taints and state."
    list_display = ["name", "status", "reached_at", "home", "labelled", "tainted", "running"]
    list_filter = [filters.LabelFilter, filters.GroupFilter, "state", filters.AgentFilter]
    search_fields = ["name", "address", "agent__address"]
    actions = [
        *("label", "taint", "group", "cordon", "drain", "maintain", "activate"),
        *("export", "approve", "declare_lost", "dismiss", "delete_selected"),
    ]

    label = _action(bulk.Labelling, "Label", "Set some labels and remove others.")
    taint = _action(bulk.Tainting, "Taint", "Only services that tolerate a taint may run there.")
    group = _action(bulk.Grouping, "Group", "A host has at most one home group.")
    cordon = _action(bulk.Cordoning, "Cordon", "Nothing new is placed there.", at_once=True)
    drain = _action(bulk.Draining, "Drain", "Instances move away, within each service's budget.")
    maintain = _action(bulk.Maintaining, "Maintain", "Nothing there is changed or replaced.")
    activate = _action(bulk.Activating, "Activate", "Instances may be placed again.", at_once=True)
    approve = _action(
        bulk.Approving,
        "Approve",
        "Hosts get the labels that they asked for beyond their join token.",
    )
    declare_lost = _action(
        bulk.Losing,
        "Declare lost",
        "Only for machines that are really off. Their instances are replaced now.",
    )
    dismiss = _action(
        bulk.Dismissing,
        "Dismiss",
        "A dismissed agent stops all that it runs, at once. Another may then join as its host.",
    )

    @admin.action(description="Download as CSV", permissions=["change"])
    def export(self, request: Any, rows: QuerySet[Host]) -> HttpResponse:
        return csv_of(_names(rows))

    def links(self, row: Any) -> list[tuple[str, str]]:
        return [("What it runs", reverse("host", args=[row.name])), *super().links(row)]

    def get_changelist_instance(self, request: Any) -> Any:
        listing = super().get_changelist_instance(request)
        hosts = listing.result_list
        instances = Instance.objects.filter(host__in=[host.id for host in hosts])
        counts = dict(instances.values_list("host").annotate(Count("id")))
        for host in hosts:
            host.running = counts.get(host.id, 0)
        return listing

    @admin.display(description="State", ordering="state")
    def status(self, host: Host) -> str:
        state = badge(host.state, badges.HOSTS[host.state].tone)
        if not host.joined:
            return format_html("{} {}", state, badge("no agent"))
        return state if host.reachable else format_html("{} {}", state, badge("unreachable", "bad"))

    @admin.display(description="Address")
    def reached_at(self, host: Host) -> str:
        return host.known_address

    @admin.display(description="Home group", ordering="group__name")
    def home(self, host: Host) -> str:
        return host.group.name if host.group else ""

    @admin.display(description="Labels")
    def labelled(self, host: Host) -> str:
        links = (
            (urlencode({"selector": selecting(key, value)}), _pair(key, value)[:60])
            for key, value in sorted(host.labels.items())[:MOST_TAGS]
        )
        shown = format_html_join(" ", '<a class="tag" href="?{}">{}</a>', links)
        return with_rest(shown, len(host.labels))

    @admin.display(description="Taints")
    def tainted(self, host: Host) -> str:
        return tags([f"{_pair(t['key'], t.get('value'))}:{t['effect']}" for t in host.taints])

    @admin.display(description="Instances")
    def running(self, host: Any) -> int:
        return host.running
