"""Single sign-on, against a provider that can misbehave."""

from dataclasses import replace

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client
from joserfc.jwk import ECKey

from dashboard.sso.config import read_provider
from placement import models
from placement.access.actors import actor_of_user, find_token
from placement.errors import Conflict
from placement.outbound import outbound_http
from placement.spec.errors import Invalid
from tests.accounts.helpers import DAY, change, token_of, works
from tests.accounts.mock_provider import mock_provider
from tests.forms.filling import Page, signed_in
from tests.processes import free_port
from tests.servers import dripping

ROLES = "platform=admin; cn=shop,ou=teams=operator:shop; all=viewer:lab; old=admin:gone"
OLGA = {"sub": "1", "preferred_username": "olga", "groups": ["platform"]}


def configured(**given):
    usual = {"ISSUER": "https://id.example.com", "CLIENT_ID": "berth", "ROLES": ROLES}
    return read_provider({f"BERTH_OIDC_{name}": text for name, text in (usual | given).items()})


@pytest.fixture
def provider(kim, settings):
    with mock_provider() as provider:
        settings.OIDC_PROVIDER = configured(ISSUER=provider.url, CLIENT_SECRET="s")
        yield provider


def sign_on(provider, browser=None, next="/", **claims):
    """The browser, with the address where it `landed`."""
    browser, provider.claims = browser or Client(), OLGA | claims
    provider.claims = {name: value for name, value in provider.claims.items() if value is not None}
    sent_to = browser.get("/login/sso/", {"next": next})["Location"]
    browser.landed = browser.get(provider.authorize(sent_to))["Location"]
    return browser


def complaint(browser):
    assert not get_user(browser).is_authenticated
    return Page(browser, "/login/").text


def ranks(browser):
    return actor_of_user(get_user(browser)).ranks


def test_the_sign_in_page_leads_through_the_provider_and_back(provider):
    assert "/login/sso/?next=%2Ffleet%2F" in Page(Client(), "/login/?next=/fleet/").links

    browser = sign_on(provider, next="/fleet/")

    assert (browser.landed, browser.get("/fleet/").status_code) == ("/fleet/", 200)
    assert 11 * 3_600 < browser.session.get_expiry_age() <= 12 * 3_600
    challenge = create_s256_code_challenge(provider.exchanged["code_verifier"])
    assert provider.asked["code_challenge"] == challenge


@pytest.mark.parametrize("next", ["//elsewhere.invalid/", "https://elsewhere.invalid/", "logout"])
def test_signing_on_leads_only_to_berths_own_pages(provider, next):
    assert sign_on(provider, next=next).landed == "/"


def test_roles_follow_the_providers_groups_at_each_sign_in(provider):
    first = sign_on(provider)
    token = token_of(get_user(first))
    assert ranks(first) == {"": 3}

    sign_on(provider, groups=["cn=shop,ou=teams", "all", "old", "other"])
    assert ranks(first) == {"shop": 2, "lab": 1}

    assert "None of your groups" in complaint(sign_on(provider, groups=[]))
    assert (ranks(first), works(token)) == ({}, False)
    events = models.Event.objects.filter(kind="User", actor="single sign-on").order_by("id")
    assert [event.type for event in events] == ["user.created", "user.updated", "user.updated"]


@pytest.mark.parametrize(
    ("given", "in_body"),
    [
        ({"CLIENT_SECRET": "a+b"}, [None, None]),
        ({"CLIENT_SECRET": "a+b", "AUTH_METHOD": "client_secret_post"}, ["berth", "a+b"]),
        ({}, ["berth", None]),
    ],
)
def test_berth_names_itself_in_the_way_that_is_set(provider, settings, given, in_body):
    settings.OIDC_PROVIDER = configured(ISSUER=provider.url, **given)

    assert ranks(sign_on(provider))
    assert [provider.exchanged.get(name) for name in ("client_id", "client_secret")] == in_body


def test_a_stranger_gets_no_account(provider):
    assert "None of your groups" in complaint(sign_on(provider, groups="platform-visitors"))
    assert not models.Identity.objects.exists()


def test_an_account_is_tied_to_the_subject_and_never_to_a_name_or_address(provider, kim):
    User.objects.filter(pk=kim.pk).update(email="kim@example.com")
    as_kim = {"preferred_username": "Kim", "email": "kim@example.com", "email_verified": True}
    unverified = {"preferred_username": None, "email": "boss@example.com"}

    names = [
        get_user(sign_on(provider, **claims)).username
        for claims in (as_kim, {"preferred_username": "renamed"}, as_kim | {"sub": "2"})
    ]

    assert names == ["Kim-2", "Kim-2", "Kim-3"]
    assert get_user(sign_on(provider, sub="s/3", **unverified)).username == "s-3"


def test_groups_may_be_nested_or_come_from_userinfo(provider, settings):
    settings.OIDC_PROVIDER = replace(settings.OIDC_PROVIDER, groups_claim="realm.roles")
    provider.userinfo = {"realm": {"roles": "all"}}

    assert ranks(sign_on(provider)) == {"lab": 1}
    provider.userinfo["sub"] = "another"
    assert "not accepted" in complaint(sign_on(provider))


@pytest.mark.parametrize(
    "claims",
    [{"iss": "https://other.invalid"}, {"aud": "other"}, {"exp": 1}, {"nonce": "x"}, {"sub": None}],
    ids=lambda claims: next(iter(claims)),
)
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(provider, claims, caplog):
    assert "not accepted" in complaint(sign_on(provider, **claims))
    assert next(iter(claims)) in caplog.text


def test_an_id_token_must_be_there_and_signed_by_the_provider(provider):
    provider.signing = ECKey.generate_key()
    assert "not accepted" in complaint(sign_on(provider))

    provider.overrides["/token"] = {"access_token": "a", "token_type": "Bearer", "userinfo": OLGA}
    assert "no ID token" in complaint(sign_on(provider))


def test_a_callback_counts_only_in_the_browser_that_began(provider):
    provider.claims, other = OLGA, Client()

    other.get(provider.authorize(Client().get("/login/sso/")["Location"]))
    assert "another browser" in complaint(other)

    other.get("/login/sso/callback/?error=access_denied&error_description=Call+this+number")
    text = complaint(other)
    assert ("did not allow" in text, "this number" in text) == (True, False)


def test_the_local_administrator_stays_and_signs_in_while_the_provider_is_down(
    provider, kim, settings
):
    sign_on(provider)
    change(User.objects.get(username="admin-everywhere"), disabled=True)
    with pytest.raises(Conflict, match="no administrator with a password"):
        change(kim, disabled=True)
    settings.OIDC_PROVIDER, browser = configured(ISSUER=f"http://127.0.0.1:{free_port()}"), Client()

    browser.get("/login/sso/")

    assert "cannot be reached" in complaint(browser)
    Page(browser, "/login/").send(username="kim", password="password")
    assert (get_user(browser), browser.session.get_expiry_age()) == (kim, 14 * DAY)


def test_a_provider_that_never_finishes_its_answer_is_given_up(kim, settings, monkeypatch):
    monkeypatch.setattr(outbound_http, "TIMEOUT", 0.1)
    with dripping(b"HTTP/1.1 200 OK\r\n\r\n", b" ") as address:
        settings.OIDC_PROVIDER, browser = configured(ISSUER=f"http://{address}"), Client()

        browser.get("/login/sso/")

    assert "cannot be reached" in complaint(browser)


def test_an_administrator_can_disable_such_a_user_but_gives_no_role_or_password(provider, kim):
    olga = get_user(sign_on(provider))
    for edit in ({"roles": []}, {"password": "correct horse battery"}):
        with pytest.raises(Invalid, match="provider"):
            change(olga, **edit)

    signed_in(kim)(f"/admin/auth/user/{olga.pk}/change/").fill(disabled=["", "on"]).press("_save")

    assert "disabled" in complaint(sign_on(provider))


def test_such_a_users_token_always_expires(provider):
    token = find_token(token_of(get_user(sign_on(provider)), expires="never"))

    assert (token.expires_at - token.created_at).days == 90


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"CLIENT_ID": ""}, "CLIENT_ID is needed"),
        ({"ISSUER": "http://id.example.com"}, "must be an https"),
        ({"ROLES": "a=admn"}, 'cannot be read at "a=admn"'),
        ({"ROLES": "a=admin,b=viewer"}, "cannot be read"),
        ({"ROLES": "a=admin:shop b=viewer"}, "cannot be read"),
    ],
)
def test_a_wrong_setting_stops_the_start(given, reason):
    with pytest.raises(SystemExit, match=reason):
        configured(**given)
