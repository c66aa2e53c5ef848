"""Every route, tried by every kind of caller, against the table in rules.py."""

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.test import Client, RequestFactory
from django.urls import get_resolver, resolve

from dashboard import health
from dashboard.sync import route as agents_route
from placement import models
from placement.access import logins
from placement.access.actors import BERTH, find_token
from placement.operations.tokens import revoke_token
from placement.store import cache
from tests.safety import tenants
from tests.safety.rules import RULES, Form

AGENTS = f"{agents_route.PREFIX}1/"


def views(patterns):
    for each in patterns:
        yield from views(each.url_patterns) if hasattr(each, "url_patterns") else [each.callback]


def requests_of(view):
    """The methods, or in the admin's lists the actions, that each need a rule."""
    if hasattr(view, "actions"):
        return {method.upper() for method in view.actions} - {"HEAD"}
    if view.__name__ == "changelist_view":
        return {"GET", *view.model_admin.actions}
    return {"GET", "POST"}


def ruled(ids):
    """For each view: an address of it, and the requests that have a rule."""
    found = {}
    for rule in RULES:
        path = rule.path.format_map(ids)
        before_urls = path.startswith(AGENTS) or path in (health.HEALTH, health.READINESS)
        view = path if before_urls else resolve(path.partition("?")[0]).func
        fields = rule.body.typed if isinstance(rule.body, Form) else rule.body
        chosen = isinstance(fields, dict) and "_selected_action" in fields
        found.setdefault(view, (path, set()))[1].add(fields["action"] if chosen else rule.method)
    return found


def unruled(ids, administrator):
    found = ruled(ids)
    yield from {AGENTS + action for action in agents_route.ACTIONS} - found.keys()
    for view in views(get_resolver().url_patterns):
        if view not in found:
            yield f"{view.__module__}.{view.__name__} has no rule"
            continue
        path, known = found[view]
        for method in requests_of(view) - known:
            served = method not in ("GET", "POST") or hasattr(view, "actions")
            with tenants.undone():
                served = served or administrator.send(method, path, None).status_code != 405
            if served:
                yield f"{method} {path} has no rule"


def turned_away(answer, path):
    to_sign_in = "/login/?next=" in answer.headers.get("Location", "")
    refusals = {"/apply/": b"This needs the role", "/import/": b"which you may not operate"}
    told_on_the_form = path in refusals and refusals[path] in answer.content
    return answer.status_code in (401, 403, 404) or to_sign_in or told_on_the_form


def breaches(rule, caller, path, body, secrets):
    with tenants.undone() as seen:
        answer = caller.send(rule.method, path, body)
    allowed = caller.name in rule.who
    # The admin's lists drop the chosen rows that one may not see, and act on the rest.
    nothing_chosen = "_selected_action" in str(body) and answer.status_code == 302 and not allowed
    refused = turned_away(answer, path) or nothing_chosen
    if refused == allowed or (allowed and answer.status_code >= 400):
        yield f"gets {answer.status_code}"
    if seen.wrote != (allowed and (rule.writes or rule.rolls_back)):
        yield "writes" if seen.wrote else "writes nothing"
    elif seen.kept != (allowed and rule.writes):
        yield "keeps what it wrote" if seen.kept else "keeps nothing"
    if allowed and path.startswith(AGENTS):
        return  # its orders hold what its instances need
    text, sent = tenants.readable(answer), f"{path} {body}"
    for word in [*caller.forbidden, *secrets]:
        if word in text and word not in sent:
            yield f"is told {word}"


@pytest.fixture
def in_this_thread(monkeypatch):
    """So that the agents' route shares the test's transaction."""
    monkeypatch.setattr(
        "dashboard.sync.batches._run_on", lambda _, call, *rest: sync_to_async(call)(*rest)
    )


def test_every_route_admits_exactly_those_whom_the_table_names(berth, in_this_thread, monkeypatch):
    monkeypatch.setattr("dashboard.api.waiting.LONGEST", 0)
    ids, callers = tenants.populate(berth), tenants.callers(berth)
    administrator = callers[tenants.ADMINISTRATOR]
    secrets = [tenants.SECRET, "md5$", *(t for c in callers.values() for t in c.credentials())]
    # Every request is undone, so all can start from one cache.
    monkeypatch.setattr(cache, "_cache", warm := cache.Cache())
    warm.refresh(models.Installation.objects.get())

    wrong = list(unruled(ids, administrator))
    for rule in RULES:
        path = rule.path.format_map(ids)
        with tenants.undone():
            rule.given()
            body = tenants.filled(rule.body, path, ids, administrator)
            wrong += [
                f"{rule.method} {path}: {caller.name} {breach}"
                for caller in callers.values()
                for breach in breaches(rule, caller, path, body, secrets)
            ]

    assert not wrong, "\n".join(wrong)


def test_no_hint_names_another_project(berth):
    berth.apply(*({"kind": "Project", "name": name} for name in ("falcon", "otter")))
    headers = {"Authorization": f"Bearer {berth.token('admin', project='otter')}"}

    for kind, more in (("HostGroup", {}), ("Freeze", {"end": "2090-01-01T00:00:00Z"})):
        guess = [{"kind": kind, "name": "new", "projects": ["falco"], **more}]
        answer = Client(headers=headers).post("/api/v1/plan/", guess, "application/json")
        assert (answer.status_code, "falcon" in answer.text) == (403, False)


def sign_in(name, password, address="192.0.2.1", page="/login/"):
    fields = {"username": name, "password": password}
    return Client().post(page, fields, REMOTE_ADDR=address).status_code == 302


@pytest.mark.parametrize(
    "guesses",
    [
        pytest.param([("kim", 1)] * logins.MOST_FOR_PAIR, id="one account from one address"),
        pytest.param([("kim", 2 + n) for n in range(logins.MOST_FOR_NAME)], id="one account"),
        pytest.param([(f"user{n}", 1) for n in range(logins.MOST_FOR_ADDRESS)], id="one address"),
    ],
)
def test_failed_logins_are_throttled(berth, guesses):
    User.objects.create_user("kim", password="right")
    *earlier, last = [(name, "wrong", f"192.0.2.{number}") for name, number in guesses]

    for name, _, address in earlier:
        assert not authenticate(RequestFactory(REMOTE_ADDR=address).post("/"), username=name)
    with tenants.undone():
        assert sign_in("kim", "right")
    sign_in(*last)
    assert [sign_in("kim", "right", page=page) for page in ("/login/", "/admin/login/")] == [0, 0]
    berth.now += logins.WINDOW + 1
    assert sign_in("kim", "right")


@pytest.mark.parametrize("end", ["expired", "revoked"])
def test_a_token_that_has_ended_opens_nothing(berth, end):
    text = berth.token("admin", expires="1m")
    client = Client(headers={"Authorization": f"Bearer {text}"})
    berth.now += 59
    assert client.get("/api/v1/hosts/").status_code == 200

    if end == "expired":
        berth.now += 1
    else:
        revoke_token(actor=BERTH, token_id=find_token(text).id)

    answer = client.get("/api/v1/hosts/")
    assert (answer.status_code, answer["WWW-Authenticate"]) == (401, "Bearer")


def test_a_deactivated_user_is_signed_out_and_stays_out(berth, client):
    user = berth.user("admin")
    client.force_login(user)
    pages = ("/", "/admin/", "/api/v1/hosts/")
    assert [client.get(page).status_code for page in pages] == [200, 200, 200]

    User.objects.update(is_active=False)

    assert [client.get(page).status_code for page in pages] == [302, 302, 401]
    assert not sign_in(user.username, "password")


def test_a_session_changes_nothing_from_another_site(berth):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(berth.user("admin"))
    berth.join("a")

    for path in ("/fleet/hosts/a/drain/", "/api/v1/hosts/a/drain/", "/admin/placement/host/add/"):
        assert browser.post(path, {"name": "b"}).status_code == 403
