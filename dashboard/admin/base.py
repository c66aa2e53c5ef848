"""Django's admin lists, searches and filters. Every write is a form that calls an operation.

Its own views for changing and deleting are replaced whole. They run inside a transaction, which
would hold the installation's write lock while a forecast is worked out.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.templatetags.admin_urls import add_preserved_filters
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from dashboard.display.outlines import count_of, noun_of
from dashboard.forms.pages import PageOptions, delete_page, edit_page, may_create
from placement.access.actors import ADMINS_ONLY
from placement.engine.admission.references import BUILT_IN
from placement.errors import NotFound
from placement.models import Role
from placement.spec.fields import Ref

MOST_TAGS = 8


def tags(texts: Sequence[str]) -> str:
    shown = format_html_join(
        " ", '<span class="tag">{}</span>', ((t[:80],) for t in texts[:MOST_TAGS])
    )
    return with_rest(shown, len(texts))


def with_rest(shown: str, total: int) -> str:
    if total <= MOST_TAGS:
        return shown
    return format_html('{} <span class="muted">+{}</span>', shown, total - MOST_TAGS)


def badge(text: str, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


class ListAdmin(admin.ModelAdmin):
    plural = ""
    about = ""
    empty_value_display = ""
    list_per_page = 50
    list_max_show_all = 0
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    @property
    def kind(self) -> str:
        return self.model.__name__

    @property
    def noun(self) -> str:
        return noun_of(self.kind)

    def address(self, page: str = "changelist", *args: Any) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_{page}", args=args)

    def crumbs(self, request: Any) -> list[tuple[str, str]]:
        """Ends with the list, filtered as the person left it."""
        kept: Any = {"preserved_filters": self.get_preserved_filters(request), "opts": self.opts}
        listing = add_preserved_filters(kept, self.address())
        return [("Admin", reverse("admin:index")), (self.plural, listing)]

    def has_add_permission(self, request: Any) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return self.has_change_permission(request)

    def has_module_permission(self, request: Any) -> bool:
        return self.has_view_permission(request)

    def find(self, request: Any, object_id: str) -> Any:
        if not (row := self.get_object(request, object_id)):
            raise NotFound(f"This {self.noun} does not exist.")
        return row

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request) or (
            request.method == "POST" and not self.has_change_permission(request)
        ):
            request.actor.require(Role.ADMIN)
        response: Any = super().changelist_view(request, {"page": self})
        if listing := getattr(response, "context_data", {}).get("cl"):
            response.context_data["shown"] = listing.paginator.get_page(listing.page_num)
        return response

    def history_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect(self.history(self.find(request, object_id)))

    def history(self, row: Any) -> str:
        return f"{reverse('activity')}?{urlencode({'kind': self.kind, 'name': str(row)})}"

    def delete_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.find(request, object_id)
        response = self.delete_selected(request, self.get_queryset(request).filter(pk=row.pk))
        return response or redirect(self.crumbs(request)[-1][1])

    def delete_selected(self, request: Any, rows: QuerySet[Any]) -> HttpResponse | None:
        raise NotImplementedError

    def ask(self, request: Any, verb: str, names: Sequence[str], about: str) -> HttpResponse:
        """A page that confirms an action which has no plan."""
        page_options = PageOptions(
            f"{verb} {self.subject(names)}", self.crumbs(request), about, verb.split()[0]
        )
        context = {"page_options": page_options, "names": names[:50], "more": len(names[50:])}
        return render(request, "admin/confirm.html", context | {"carried": carried(request)})

    def subject(self, names: Sequence[str]) -> str:
        return f"{self.noun} {names[0]}" if len(names) == 1 else count_of(self.kind, len(names))


def carried(request: Any) -> Iterable[tuple[str, str]]:
    """What a bulk action's page must send again for the same rows to be chosen."""
    names = ("action", "index", "select_across", ACTION_CHECKBOX_NAME)
    return [(name, value) for name in names for value in request.POST.getlist(name)]


class DocumentAdmin(ListAdmin):
    actions = ["delete_selected"]
    ordering = ["name"]
    search_fields = ["name"]

    def get_queryset(self, request: Any) -> QuerySet[Any]:
        return request.actor.rows(self.kind).order_by("name")

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return self.kind not in ADMINS_ONLY or request.actor.may(Role.ADMIN)

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return may_create(request.actor, self.kind)

    def links(self, row: Any) -> list[tuple[str, str]]:
        return [("History", self.history(row))]

    def changeform_view(self, request: Any, object_id: Any = None, *_: Any, **__: Any) -> Any:
        crumbs = self.crumbs(request)
        if object_id is None:
            row, page_options = (
                None,
                PageOptions(f"New {self.noun}", crumbs, verb="Save", at_once=True),
            )
        else:
            row = self.find(request, object_id)
            about = self.noun.capitalize()
            about += f" in project {row.ref.project}" if row.ref.project else ""
            delete = "" if row.ref in BUILT_IN else self.address("delete", row.pk)
            page_options = PageOptions(
                row.name, crumbs, about, "Save", self.links(row), delete, at_once=True
            )
        then = self.address("add") if "_addanother" in request.POST else page_options.back
        return edit_page(request, self.kind, row, page_options, then=then)

    @admin.action(description="Delete…", permissions=["delete"])
    def delete_selected(self, request: Any, rows: QuerySet[Any]) -> HttpResponse:
        project = ["project__name"] if hasattr(self.model, "project") else []
        found = rows.values_list("name", *project)
        refs = [Ref(self.kind, "".join(owner), name) for name, *owner in found]
        title = f"Delete {self.subject([ref.name for ref in refs])}"
        page_options = PageOptions(title, self.crumbs(request), verb="Delete")
        return delete_page(request, refs, page_options, page_options.back, carried=carried(request))
