"""Users with their roles, and tokens."""

from dataclasses import replace
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html

from dashboard.admin.base import ListAdmin, badge, tags
from dashboard.forms.base import FieldsForm
from dashboard.forms.documents import FormState
from dashboard.forms.layouts import Section
from dashboard.forms.pages import PageOptions, form_page
from dashboard.forms.schema import field_for
from dashboard.middleware import server_url
from placement import clock
from placement.access.actors import RANK, Actor
from placement.engine.wording import listed
from placement.models import Role, Token
from placement.operations import tokens, users
from placement.spec.access import JOIN_FIELDS, TokenRequest
from placement.spec.errors import Invalid, Problem


class UserForm(FieldsForm):
    def __init__(self, actor: Actor, data: QueryDict | None, user: User | None) -> None:
        super().__init__(actor, data)
        self.user, subject = user, f"User {user and user.pk}"
        if data and data.get("form_state"):
            self.state = FormState.from_signed(data["form_state"], subject)
        else:
            self.state = FormState("", users.account_of(user).plain() if user else {})
        self.signed_state = self.state.signed(subject)
        if user and users.identity_of(user):
            self.layout = [Section("", "username disabled")]
        self.show_type(users.Account, self.state.stored)

    def store(self) -> User:
        known: Any = {"user_id": self.user.pk, "based_on": self.state.stored} if self.user else {}
        return users.save_user(actor=self.actor, account=self.parsed(), **known)


class TokenForm(FieldsForm):
    def __init__(self, actor: Actor, data: QueryDict | None) -> None:
        super().__init__(actor, data)
        self.model, whole = TokenRequest, field_for(TokenRequest)
        if actor.may(Role.ADMIN):
            self.show(whole, {}, data)
            return
        # A project's administrator is offered only what they may make.
        project = self.offered("Administered")[0]
        narrowed: dict[str, Any] = {
            "role": {"options": tuple(RANK)},
            "project": {"default": project},
        }
        fields = [
            replace(field, **narrowed.get(field.key, {}))
            for field in whole.fields
            if field.key not in JOIN_FIELDS
        ]
        self.show(replace(whole, fields=tuple(fields)), {"project": project}, data)

    def store(self) -> tuple[Token, str]:
        request = self.parsed()
        if request.lacks_unit:
            question = f"Add a unit: {request.expires}d for days, or {request.expires}h for hours."
            raise Invalid(Problem(question, "expires"))
        # Django masks the CSRF token afresh for each page, so it tells one form from another.
        form_id = self.data.get("csrfmiddlewaretoken", "")
        return tokens.create_token(actor=self.actor, request=request, form_id=form_id)


def _day(moment: Any) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M}" if moment else "Never"


class RoleFilter(admin.SimpleListFilter):
    title = parameter_name = "role"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [(role, role) for role in Role.values[:3]]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        if not (role := self.value()):
            return rows
        implied = Q(is_superuser=True) if role == Role.ADMIN else Q()
        return rows.filter(pk__in=User.objects.filter(Q(memberships__role=role) | implied))


class UserAdmin(ListAdmin):
    plural = "Users"
    about = "People who sign in, and their roles."
    list_display = ["username", "state", "roles", "signs_in_with", "signed_in"]
    list_filter = [RoleFilter]
    search_fields = ordering = ["username"]
    actions = ["delete_selected"]

    def get_queryset(self, request: Any) -> QuerySet[User]:
        return users.visible_users(request.actor).order_by("username")

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return request.actor.may(Role.ADMIN)

    has_view_permission = has_change_permission

    def roles(self, user: User) -> str:
        held = [str(each) for each in users.account_of(user).roles]
        return tags(held) if held else badge("None, so sees nothing", "warn")

    def signs_in_with(self, user: User) -> str:
        return "Single sign-on" if users.identity_of(user) else "A password"

    @admin.display(ordering="is_active")
    def state(self, user: User) -> str:
        return badge("active", "good") if user.is_active else badge("disabled")

    @admin.display(description="Last signed in", ordering="last_login")
    def signed_in(self, user: User) -> str:
        return _day(user.last_login)

    def changeform_view(self, request: Any, object_id: Any = None, *_: Any, **__: Any) -> Any:
        request.actor.require(Role.ADMIN)
        user, crumbs = object_id and self.find(request, object_id), self.crumbs(request)
        form = UserForm(request.actor, request.POST or None, user or None)
        if saved := form.attempt(form.store):
            if saved == request.user:
                update_session_auth_hash(request, saved)
            messages.success(request, f"Saved the user {saved}.")
            return redirect(crumbs[-1][1])
        page_options = PageOptions("New user", crumbs, verb="Save")
        if user:
            about = "An empty password keeps the one that is set."
            if users.identity_of(user):
                about = "Their groups at the provider decide their roles, at each sign-in."
            links, delete = [("History", self.history(user))], self.address("delete", user.pk)
            page_options = PageOptions(str(user), crumbs, about, "Save", links, delete)
        return form_page(request, "admin/form.html", form, page_options)

    @admin.action(description="Delete…", permissions=["delete"])
    def delete_selected(self, request: Any, rows: QuerySet[User]) -> HttpResponse | None:
        names = dict(rows.values_list("pk", "username"))
        if "confirm" not in request.POST:
            about = "What they did stays in the activity. Their own tokens end; shared ones stay."
            if rows.filter(identity__isnull=False).exists():
                about += " Single sign-on makes a user anew. To keep them out, disable them."
            return self.ask(request, "Delete", list(names.values()), about)
        users.delete_users(actor=request.actor, user_ids=list(names))
        messages.success(request, f"Deleted {self.subject(list(names.values()))}.")
        return None


class ValidityFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [("valid", "valid"), ("ended", "expired or revoked")]

    def queryset(self, request: Any, rows: QuerySet[Any]) -> QuerySet[Any]:
        ended = Q(revoked_at__isnull=False) | Q(expires_at__lte=clock.moment())
        return rows.filter({"valid": ~ended, "ended": ended}.get(self.value() or "", Q()))


class TokenAdmin(ListAdmin):
    plural = "Tokens"
    about = "For people, scripts, proxies and hosts that join."
    list_display = ["name", "state", "role", "scope", "belongs_to", "used", "expires"]
    list_display_links = None
    list_filter = ["role", ValidityFilter]
    search_fields = ["name", "author", "owner__username"]
    ordering = ["-id"]
    actions = ["delete_selected"]

    def get_queryset(self, request: Any) -> QuerySet[Token]:
        return tokens.visible_tokens(request.actor)

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return request.actor.may_somewhere(Role.ADMIN)

    has_view_permission = has_change_permission

    def scope(self, token: Token) -> str:
        if token.role == Role.USER:
            return "As its owner"
        if token.role != Role.JOIN:
            return f"Project {token.project}" if token.project else "Everywhere"
        most = f" of {token.max_uses:,}" if token.max_uses else ""
        return f"{token.uses:,}{most} joined" + (f" group {token.group}" if token.group else "")

    @admin.display(ordering="owner__username")
    def belongs_to(self, token: Token) -> str:
        if token.owner:
            return token.owner.username
        nobody = "A proxy" if token.proxy else "Nobody"
        return format_html('{} <span class="muted">made by {}</span>', nobody, token.author)

    @admin.display(description="Last used", ordering="used_at")
    def used(self, token: Token) -> str:
        return _day(token.used_at) if token.used_at else ""

    @admin.display(ordering="expires_at")
    def expires(self, token: Token) -> str:
        return _day(token.expires_at)

    def state(self, token: Token) -> str:
        if not token.valid:
            return badge("revoked" if token.revoked_at else "expired")
        revoke = self.address("delete", token.pk)
        return format_html('{} <a href="{}">Revoke</a>', badge("valid", "good"), revoke)

    def changeform_view(self, request: Any, object_id: Any = None, *_: Any, **__: Any) -> Any:
        actor = request.actor
        actor.require_somewhere(Role.ADMIN)
        if object_id:  # a token never changes
            return redirect(self.address())
        form, crumbs = TokenForm(actor, request.POST or None), self.crumbs(request)
        if made := form.attempt(form.store):
            token, text = made
            for warning in tokens.warnings(token, form.parsed()):
                messages.warning(request, warning)
            page_options = PageOptions(f"Token {token}", crumbs)
            return form_page(
                request,
                "admin/token.html",
                form,
                page_options,
                token=token,
                text=text,
                server=server_url(request),
            )
        return form_page(
            request, "admin/form.html", form, PageOptions("New token", crumbs, verb="Create")
        )

    @admin.action(description="Revoke…", permissions=["delete"])
    def delete_selected(self, request: Any, rows: QuerySet[Token]) -> HttpResponse | None:
        names = dict(rows.values_list("pk", "name"))
        if "confirm" not in request.POST:
            about = "It stops working at once. Hosts that have joined with it stay."
            if made := tokens.descendants(list(rows)):
                about += f" The tokens that it made end too: {listed([t.name for t in made])}."
            return self.ask(request, "Revoke", list(names.values()), about)
        for token_id in names:
            tokens.revoke_token(actor=request.actor, token_id=token_id)
        messages.success(request, f"Revoked {self.subject(list(names.values()))}.")
        return None
