"""Signing in to the admin, users and tokens."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from placement import models
from placement.access.actors import actor_of_user, find_token
from tests.forms.filling import Page, signed_in

USERS, TOKENS = "/admin/auth/user/", "/admin/placement/token/"
PASSWORD = "correct horse battery"


def page_of(name, page="change"):
    return f"{USERS}{User.objects.get(username=name).id}/{page}/"


def user_events():
    return list(models.Event.objects.filter(kind="User").order_by("id"))


def test_a_new_user_signs_in_and_has_exactly_their_roles(berth, admin):
    berth.apply({"kind": "Project", "name": "shop"})
    form = admin(f"{USERS}add/").fill(username="kim", password=PASSWORD)
    form.add_row("roles", role="operator", project="shop").press("_save")
    client = Client()

    login = Page(client, "/admin/login/").send(username="kim", password=PASSWORD)

    assert login.location == "/admin/"
    assert actor_of_user(User.objects.get(username="kim")).ranks == {"shop": 2}
    assert not {USERS, TOKENS} & set(Page(client, "/admin/").links)
    assert [Page(client, url).status for url in (USERS, f"{USERS}add/", TOKENS)] == [403] * 3
    Page(client, "/admin/placement/rolloutpolicy/add/").fill(name="mine").press("_save")
    assert models.RolloutPolicy.objects.get().project.name == "shop"
    [event] = user_events()
    assert event.after == {"username": "kim", "roles": [{"role": "operator", "project": "shop"}]}


def test_the_admin_needs_a_role_and_not_is_staff(berth):
    staff = signed_in(User.objects.create_user("staff", is_staff=True))

    assert staff(staff("/admin/placement/host/").location).status == 403
    assert "login" in Page(Client(), "/admin/placement/host/").location


@pytest.mark.parametrize(
    ("typed", "control"),
    [
        ({"username": "kim"}, "password"),
        ({"username": "kim", "password": "password"}, "password"),
        ({"username": "k m", "password": PASSWORD}, "username"),
        ({"username": "admin-everywhere", "password": PASSWORD}, "username"),
    ],
)
def test_a_bad_user_is_refused(admin, typed, control):
    refused = admin(f"{USERS}add/").fill(typed).press("_save")

    assert list(refused.errors) == [control]
    assert PASSWORD not in refused.html
    assert User.objects.count() == 1


def test_changes_are_recorded_once_and_a_stale_one_is_refused(berth, admin):
    user = berth.user("viewer")
    first, second = (admin(page_of(user.username)) for _ in range(2))

    first.fill({"roles.0.role": "operator"})
    assert [first.press("_save").status for _ in range(2)] == [302, 302]
    refused = second.fill(disabled=["", "on"]).press("_save")

    assert "has changed since you opened this page" in refused.text
    assert [event.message for event in user_events()] == [f"Updated User {user}: roles."]
    assert User.objects.get(id=user.id, is_active=True).check_password("password")


def test_disabling_signs_out_and_ones_own_new_password_does_not(berth, admin, operator):
    admin(page_of("admin-everywhere")).fill(password=PASSWORD).press("_save")
    admin(page_of("operator-everywhere")).fill(disabled=["", "on"]).press("_save")

    assert (admin(USERS).status, operator("/policies/").status) == (200, 302)
    assert PASSWORD not in str([vars(event) for event in user_events()])


@pytest.mark.parametrize("superuser", [False, True])
@pytest.mark.parametrize(
    "typed",
    [{"roles": [""]}, {"roles.0.project": "default"}, {"disabled": ["", "on"]}, None],
    ids=["no role", "one project", "disabled", "deleted"],
)
def test_the_last_administrator_stays(berth, superuser, typed):
    user = User.objects.create_superuser("root") if superuser else berth.user("admin")
    admin = signed_in(user)

    def remove():
        if typed is None:
            admin(page_of(user.username, "delete")).press("confirm")
        else:
            admin(page_of(user.username)).fill(typed).press("_save")
        left = User.objects.filter(id=user.id, is_active=True).first()
        return not (left and actor_of_user(left).may("admin"))

    assert not remove()
    assert not user_events()
    User.objects.create_superuser("another")
    assert remove()


def test_a_token_is_shown_once_and_can_be_revoked(admin):
    made = admin(f"{TOKENS}add/").fill(name="ci", role="operator", expires="1d").press("_save")
    [text] = re.findall(r"berth_[\w-]{43}", made.html)
    token = find_token(text)

    assert (token.name, token.role, bool(token.expires_at)) == ("ci", "operator", True)
    assert "no-store" in made.response["Cache-Control"]
    assert text not in admin(TOKENS).html
    asked = admin(f"{TOKENS}{token.id}/delete/")
    assert find_token(text)
    asked.press("confirm")
    assert not find_token(text)
    assert "revoked" in admin(f"{TOKENS}?state=ended").text.partition("Expires")[2]


def test_a_field_for_joining_is_refused_with_another_role(admin):
    refused = admin(f"{TOKENS}add/").fill(role="admin", max_uses="1").press("_save")

    assert refused.errors == {"max_uses": "Not used with the role admin."}


def test_a_projects_administrator_manages_only_its_tokens(berth):
    other = find_token(berth.token("admin", name="global"))
    local = signed_in(berth.user("admin", "default"))
    form = local(f"{TOKENS}add/").fill(role="admin")

    assert form.send(project="").status == 403
    assert "max_uses" not in form.values
    assert "berth_" in form.send(project="default").text
    assert "global" not in local(TOKENS).text
    assert local(f"{TOKENS}{other.id}/delete/").send(confirm="yes").status == 404


def test_a_join_token_is_shown_with_the_public_address(admin, settings):
    settings.PUBLIC_URL = "https://berth.example.com"

    made = admin(f"{TOKENS}add/").fill(role="join").press("_save")

    assert "--server https://berth.example.com --join" in made.text
