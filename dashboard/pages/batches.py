"""Many documents at once: YAML that is pasted, other tools' files, and the hosts as CSV.

These pages swap only their preview, so files and secrets stay in the browser until confirmed.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from django import forms
from django.db.models import Max
from django.http import HttpResponse, QueryDict
from django.urls import reverse
from django.views.decorators.http import require_safe
from django_htmx.http import HttpResponseClientRedirect

from dashboard.display.imports import column_choices, page_of_hosts
from dashboard.forms.base import ChangeForm, Plain
from dashboard.forms.controls import unix_lines
from dashboard.forms.downloads import csv_of
from dashboard.forms.imports import checked_documents, operated_projects, pending_import
from dashboard.forms.pages import PageOptions, form_page, redirect_after_apply
from dashboard.middleware import Request
from placement.engine.planning.answers import Plan
from placement.engine.planning.host_selection import select_hosts
from placement.errors import Forbidden
from placement.importers.docker.containers import Choices
from placement.importers.files import InvalidImport, import_files
from placement.importers.storing import PendingImport
from placement.models import Event, Role
from placement.spec import limits
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.spec.locating import with_positions
from placement.spec.reading import read_documents
from placement.store.cache import fleet_now


class BatchForm(ChangeForm):
    """What it holds decides the role that it needs, so a lack of one is told on the form."""

    REFUSALS = (*ChangeForm.REFUSALS, Forbidden)
    MOST_OVERWRITTEN = 5

    # The last event when the page was opened.
    opened_after = forms.IntegerField(required=False, min_value=0, max_value=limits.QUANTITY)

    @cached_property
    def last_event(self) -> int:
        return Event.objects.aggregate(last=Max("id"))["last"] or 0

    @cached_property
    def overwritten(self) -> list[Event]:
        """Edits since the page was opened, of documents that its plan changes again."""
        if not self.plan or (since := self.cleaned_data.get("opened_after")) is None:
            return []
        changed = {(each["kind"], each["project"], each["name"]) for each in self.plan["changes"]}
        edits = self.actor.events().filter(
            id__gt=since, type__regex=r"\.(created|updated|deleted)$"
        )
        found = edits.order_by("-id").values_list("id", *Ref._fields)
        ids = [id_ for id_, *ref in found if tuple(ref) in changed][: self.MOST_OVERWRITTEN]
        return list(edits.filter(id__in=ids).order_by("id"))

    def preview(self) -> Plan:
        plan = super().preview()
        for change in plan["changes"]:
            self.actor.require_edit(Ref(change["kind"], change["project"], change["name"]))
        return plan


class YamlForm(BatchForm):
    text = forms.CharField(required=False, strip=False)

    def propose(self) -> Plain:
        text = unix_lines(self.cleaned_data.get("text", ""))
        if not (documents := read_documents(text.encode(), "YAML")):
            raise Invalid(Problem("Paste at least one document."))
        return {"documents": documents}

    def report_all(self, problems: Sequence[Problem]) -> None:
        text = unix_lines(self.data.get("text", ""))
        for problem in with_positions(problems, text.encode(), "YAML"):
            self.report(problem)

    @property
    def echo(self) -> str:
        """What a whole page may show again of what was sent."""
        text = self.data.get("text", "")
        return "" if re.search("Secret|Webhook", text) else text


class ImportForm(BatchForm):
    ENCODINGS: ClassVar = {
        "utf-8": "UTF-8",
        "utf-16": "UTF-16 (PowerShell, Unicode text)",
        "cp1252": "Windows, Western European",
        "cp1250": "Windows, Central European",
        "cp1251": "Windows, Cyrillic",
        "cp932": "Windows, Japanese",
        "cp949": "Windows, Korean",
        "gb18030": "Chinese, simplified",
        "mac-roman": "Mac, Western European",
    }

    pending: PendingImport | None = None
    suggested_project = ""  # chosen when the page opens

    @cached_property
    def projects(self) -> list[str]:
        return operated_projects(self.actor)

    @property
    def project(self) -> str:
        """Empty: each document goes into the project that its file names, or else into default."""
        if self.sent is not None:
            return self.sent.get("project", "")
        if self.suggested_project in self.projects:
            return self.suggested_project
        return "" if "default" in self.projects else next(iter(self.projects), "")

    @property
    def notes(self) -> Sequence[str]:
        return self.pending.notes if self.pending else ()

    @property
    def destinations(self) -> Sequence[str]:
        """The projects that its preview names."""
        return self.pending.projects if self.pending else ()

    def propose(self) -> Plain:
        sent = self.sent or QueryDict()
        self.waivers = dict.fromkeys(sent.getlist("waive"), True)
        if self.project and self.project not in self.projects:
            raise Invalid(Problem("Choose a project that you may operate.", "project"))
        chosen = list(filter(None, sent.getlist("column")))
        try:
            imported = import_files(
                self.uploads(),
                waive=list(self.waivers),
                columns=chosen,
                header="no_header" not in sent,
                encoding=sent.get("encoding") or "utf-8",
                allow_unused_columns=True,  # they were chosen for the files of an earlier preview
                choices=Choices.parse(
                    sent.get("app", "").strip(),
                    sent.get("images", "").split(),
                    sent.get("profiles", "").replace(",", " ").split(),
                ),
            )
        except InvalidImport as error:
            self.columns = column_choices(error.columns, chosen)
            raise
        self.columns = column_choices(imported.columns, chosen)
        self.hosts = page_of_hosts(imported, sent.get("search", "").strip(), sent.get("page"))
        self.pending = pending_import(self.actor, imported, self.project)
        return {"documents": checked_documents(self.actor, self.pending, to_store=True)}

    def uploads(self) -> list[tuple[str, bytes]]:
        uploads = self.files.getlist("files") if self.files else []
        if not uploads:
            raise Invalid(Problem("Choose a file."))
        # One byte past the limit is enough for the importer to refuse, so read no more.
        files, bytes_left = [], limits.INPUT_BYTES + 1
        for upload in uploads:
            files.append((upload.name or "", upload.read(bytes_left)))
            bytes_left -= len(files[-1][1])
        return files

    def report(self, problem: Problem) -> None:
        if self.pending:
            [problem] = self.pending.located(Invalid(problem)).problems
        if problem.waiver:
            self.waivers.setdefault(problem.waiver, False)
        super().report(problem)


def apply_yaml(request: Request) -> HttpResponse:
    about = "Any of Berth's documents, separated by --- lines. All are stored, or none."
    form = YamlForm(request.actor, request.POST if request.method == "POST" else None)
    template = "forms/outcome.html" if request.htmx else "forms/apply.html"
    return _batch_page(request, template, form, PageOptions("Apply YAML", [], about))


def import_(request: Request) -> HttpResponse:
    about = "An import adds and updates, and deletes nothing."
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = ImportForm(request.actor, *sent)
    form.suggested_project = request.GET.get("project", "")
    template = "forms/import_answer.html" if request.htmx else "forms/import.html"
    return _batch_page(request, template, form, PageOptions("Import", [], about, "Import"))


def _batch_page(
    request: Request, template: str, form: ChangeForm, page_options: PageOptions
) -> HttpResponse:
    request.actor.require_somewhere(Role.OPERATOR)
    if applied := form.save():
        kinds = {ref.kind for ref in applied.outcomes}
        home = "services" if "Service" in kinds else "fleet" if "Host" in kinds else "activity"
        response = redirect_after_apply(request, applied, reverse(home))
        return HttpResponseClientRedirect(response["Location"]) if request.htmx else response
    return form_page(request, template, form, page_options)


@require_safe
def hosts_csv(request: Request) -> HttpResponse:
    request.actor.require_somewhere(Role.VIEWER)
    return csv_of(select_hosts(fleet_now(), request.GET.get("selector", "")))
