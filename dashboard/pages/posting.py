"""What the views behind buttons share: reading posted values, and asking for confirmation."""

from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from dashboard.middleware import Request
from placement.errors import NeedsConfirmation
from placement.spec import limits
from placement.spec.errors import Invalid, Problem

TEXTS = ("host", "reason")


def confirmed(
    request: Request, title: str, change: Callable[[str | None], str]
) -> HttpResponse | None:
    """Make the change and tell of it, or give the page that asks whether it is meant."""
    try:
        outcome = change(request.POST.get("confirm"))
    except NeedsConfirmation as question:
        skipped = ("confirm", "csrfmiddlewaretoken")
        fields = {name: value for name, value in request.POST.items() if name not in skipped}
        context = {"title": title, "question": question, "plan": question.plan, "fields": fields}
        return render(request, "pages/confirm.html", context, status=409)
    if outcome:
        messages.success(request, outcome)
    return None


def posted_values(request: Request, names: Sequence[str]) -> dict[str, Any]:
    """Each is required, and is a whole number unless it is among `TEXTS`."""
    text = forms.CharField(max_length=limits.LABEL_VALUE)
    return {
        name: _cleaned(request, name, text) if name in TEXTS else posted_number(request, name)
        for name in names
    }


def posted_number(request: Request, name: str) -> int:
    return int(_cleaned(request, name, forms.IntegerField(min_value=0, max_value=limits.QUANTITY)))


def _cleaned(request: Request, name: str, field: forms.Field) -> Any:
    try:
        return field.clean(request.POST.get(name))
    except forms.ValidationError as error:
        raise Invalid(Problem(error.messages[0], name)) from None
