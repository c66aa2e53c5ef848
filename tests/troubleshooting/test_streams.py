"""Streams through the API, with the agents' side called directly."""

import pytest
from django.test import Client

from placement import models
from placement.agent_api.assignments import orders_for
from placement.agent_api.streams import take_output
from placement.operations import restoring
from placement.spec.streams import Sending
from placement.store.buffers import buffers
from tests.api.conftest import Api
from tests.cli.conftest import cli, offline
from tests.harness import service

__all__ = ["cli", "offline"]

SECRET = {"kind": "Secret", "name": "db", "value": "it's a swordfish"}


@pytest.fixture
def api(berth):
    berth.join("a", "b")
    for agent in berth.agents.values():
        agent.about = {"features": ["streams"]}
    berth.deploy(SECRET, service(count=2, run={"env": {"KEY": {"secret": "db"}}}))
    return Api(berth.token("operator"))


def run(api, *command, name="web-1", status=200):
    return api.post("streams/exec/", {"name": name, "command": command}, status)


def asked(berth):
    """The hosts whose orders have a stream."""
    orders = orders_for([each.id for each in berth.agents.values()])
    return [name for name, each in berth.agents.items() if orders[each.id].get("streams")]


def send(berth, host, stream, *frames, sequence=1):
    sending = Sending(seat="seat", stream=stream, sequence=sequence, frames=list(frames))
    return take_output(berth.agents[host].id, sending)


def test_a_command_is_recorded_without_its_secrets(berth, api):
    run(api, "psql", f"--password={SECRET['value']}")

    event = models.Event.objects.get(type="instance.exec")
    assert event.message == "Ran in web-1 on a: psql '--password=****************'"
    assert "operator" in event.actor


def test_a_command_ends_once_its_user_is_no_operator(berth, api):
    user, browser = berth.user("operator", "default"), Api(None)
    browser.client = Client()
    browser.client.force_login(user)
    path = f"streams/{run(browser, 'sh')['stream']}/"
    assert asked(berth) == ["a"]

    user.memberships.update(role="viewer")
    for _ in range(4):
        browser.get(path, 403)
        browser.post(f"{path}input/", {"frames": [{"type": "eof"}]}, 403)
        berth.wait(8)

    assert asked(berth) == []


def test_a_stream_is_only_for_its_owner_and_its_hosts(berth, api):
    stream = run(api, "true")["stream"]

    assert send(berth, "b", stream, {"type": "end", "status": 1}) == {"open": False}
    for _ in range(2):
        send(berth, "a", stream, {"type": "stdout", "data": "aGk="})
    send(berth, "a", stream, {"type": "end", "status": 0}, sequence=2)

    Api(berth.token("admin")).get(f"streams/{stream}/", 404)
    assert api.get(f"streams/{stream}/") == {
        "frames": [
            {"type": "stdout", "data": "aGk=", "host": "a"},
            {"type": "end", "status": 0, "host": "a"},
        ],
        "next": 2,
        "done": True,
    }


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        pytest.param({"features": []}, "The agent of a is too old for this. Upgrade it.", id="old"),
        pytest.param({"reachable": False}, "a is silent.", id="silent"),
    ],
)
def test_a_host_that_cannot_stream_is_named_and_the_others_serve(berth, api, facts, reason):
    models.Agent.objects.filter(host__name="a").update(**facts)

    assert run(api, "true", status=409)["message"] == reason
    assert run(api, "true", name="web")["instance"] == "web-2"
    stream = api.post("streams/logs/", {"name": "web"})["stream"]
    send(berth, "b", stream, {"type": "line", "instance": "web-2", "text": "hi"}, {"type": "end"})

    output = api.get(f"streams/{stream}/")
    assert ([f.get("text") for f in output["frames"]], output["done"]) == (
        [reason, "hi", None],
        True,
    )


def test_limits(api):
    assert "65,536" in run(api, "echo", "x" * (2**16 - 3), status=400)["message"]
    for _ in range(50):
        api.post("streams/logs/", {"name": "web"})

    assert "50 logs or commands" in run(api, "true", status=409)["message"]


def test_after_a_restore_a_command_is_refused_for_that_reason(api):
    restoring.hold()
    models.Instance.objects.update(state="pending")  # the hosts run later ones

    assert "berth scheduling --resume" in run(api, "true", name="web", status=409)["message"]


def test_a_command_says_when_the_server_has_lost_it(api, cli, monkeypatch):
    monkeypatch.setattr("dashboard.cli.streams.KeptConnection", lambda client: client)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(type(buffers()), "keep", lambda *_: False)

    assert "has lost its connection to the command" in cli("exec web -- true", status=1).err


def test_a_suggested_command_names_the_project(berth, api):
    berth.deploy({"kind": "Project", "name": "shop"}, service("till", project="shop", count=0))

    refusal = api.post("streams/exec/?project=shop", {"name": "till", "command": ["ps"]}, 409)

    assert "`berth logs till -p shop`" in refusal["message"]
