"""`berth login`, and one's own sessions and tokens."""

import re
import stat

import pytest
from django.test import Client

from dashboard.cli import credentials
from placement import models
from placement.access.sessions import DETAILS
from placement.spec.token_text import digest, login_code
from tests.accounts.helpers import browser_of, change, token_of, works
from tests.api.conftest import Api
from tests.forms.filling import Page, signed_in
from tests.harness import service

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


@pytest.fixture
def log_in(cli, monkeypatch, tmp_path, capsys):
    """Runs `berth login` while this user follows its instructions."""
    monkeypatch.delenv("BERTH_TOKEN")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def run(user, options=""):
        def approve(_):
            link, code = re.search(r"(/login/\S+)\n.* ([\d-]+)\.", capsys.readouterr().err).groups()
            assert "You are logged in" in signed_in(user)(link).fill(code=code).send().text

        monkeypatch.setattr("dashboard.cli.login.time.sleep", approve)
        return cli(f"login --no-browser {options}")

    return run


def test_berth_login_gives_a_persons_roles_for_twelve_hours(berth, kim, cli, log_in):
    change(kim, roles=[{"role": "operator", "project": "shop"}, {"role": "viewer"}])

    assert "kim (viewer everywhere, operator of shop), until" in log_in(kim).out
    cli.apply(service(project="shop", count=0), options="")
    cli.apply(service(project="lab", count=0), options="", status=1)

    assert models.Event.objects.get(type="service.created").actor == "kim"
    assert stat.S_IMODE(credentials.path().stat().st_mode) == 0o600
    berth.now += 12 * 3_600
    assert "berth login" in cli("whoami", status=1).err


def test_a_saved_token_goes_only_to_its_server_and_logging_out_revokes_it(kim, cli, log_in):
    log_in(kim, "--url http://localhost:8001/")
    token = credentials.saved_token("http://localhost:8001")

    assert cli("whoami --json").json["user"] == "kim"
    cli("whoami --url http://localhost:8002", status=1)
    cli("logout")

    assert (works(token), credentials.latest_server()) == (False, None)
    assert "Not logged in" in cli("logout").err


def test_a_login_that_nobody_approves_saves_nothing(cli, log_in, monkeypatch):
    monkeypatch.setattr("dashboard.cli.login.TIMEOUT", 0)

    assert "in time" in cli("login --no-browser", status=1).err
    assert not credentials.path().exists()


def test_a_login_needs_its_code_and_its_link_works_for_one_person(berth, kim):
    link, code = f"/login/cli/{digest('text')}/", login_code(digest("text"))
    page = signed_in(kim)(link)

    assert code not in page.html
    assert "not the code" in page.send(code="1234").text
    assert not works("text")
    assert ["You are logged in" in page.send(code=code).text for _ in range(2)] == [True, True]
    assert "has been used" in signed_in(berth.user("viewer"))(link).send(code=code).text
    assert Api("text").get("me/")["user"] == "kim"


def test_a_user_sees_and_ends_their_own_sessions_and_tokens(berth, kim):
    here, there = browser_of(kim), Client(headers={"User-Agent": FIREFOX})
    there.post("/login/", {"username": "kim", "password": "password"})
    token, _ = token_of(kim, name="laptop"), token_of(kim, name="for-ci", shared=True)
    change(kim, roles=[{"role": "viewer"}])
    page = Page(here, "/account/")
    actions = re.findall(r'action="(/account/[^"]+)"', page.html)
    assert [w in page.text for w in ("Firefox on Linux", "laptop", "for-ci")] == [True, True, False]

    stranger = browser_of(berth.user("admin", "default"))
    for browser, still_open in ((stranger, True), (here, False)):
        for action in actions:
            browser.post(action)
        assert [there.get("/").status_code == 200, works(token)] == [still_open] * 2
    assert here.get("/").status_code == 200


def test_the_api_does_the_same_for_a_person_but_not_for_their_other_tokens(kim):
    here, there, token = browser_of(kim), browser_of(kim), token_of(kim)
    Api(token).get("me/sessions/", 403)

    sessions, tokens = (here.get(f"/api/v1/me/{each}/") for each in ("sessions", "tokens"))
    assert there.session.session_key not in sessions.text
    here.delete(f"/api/v1/me/tokens/{tokens.json()['results'][0]['id']}/")
    here.delete(f"/api/v1/me/sessions/{sessions.json()['results'][0]['id']}/")

    assert (works(token), there.get("/").status_code) == (False, 302)


def test_a_session_from_before_the_upgrade_works_is_listed_and_can_be_ended(kim):
    old = browser_of(kim)
    session = old.session
    del session[DETAILS]
    session["_auth_user_backend"] = "dashboard.signin.ThrottledBackend"
    session.save()

    assert "Unknown browser" in Page(old, "/account/").text
    type(kim).objects.filter(pk=kim.pk).update(is_active=False)  # as an older Berth disabled
    change(kim, disabled=False)
    assert old.get("/").status_code == 302
