import hmac
import json

import pytest

from placement.models import Webhook
from placement.outbound import webhooks
from placement.spec.fields import Ref
from placement.store.writing import writing
from tests.harness import deliver_webhooks, service
from tests.servers import origin, stand_in


@pytest.fixture
def receiver(berth):
    with stand_in() as receiver:
        berth.apply(origin(receiver.url))
        yield receiver


def subscribe(berth, receiver, **fields):
    berth.apply(
        {"kind": "Webhook", "name": "hook", "url": f"{receiver.url}/in", "secret": "key", **fields}
    )


def received(receiver):
    return [json.loads(request.body)["type"] for request in receiver.requests]


def test_rollout_and_host_events_arrive_in_order_and_signed(berth, receiver):
    berth.join("earlier")
    subscribe(berth, receiver)
    berth.join("a")
    berth.deploy(service(count=1))

    deliver_webhooks()
    deliver_webhooks()

    assert received(receiver) == ["host.joined", "rollout.started", "rollout.succeeded"]
    request = receiver.requests[0]
    signed = f"{request.headers['Berth-Timestamp']}.".encode() + request.body
    assert (
        request.headers["Berth-Signature"]
        == f"sha256={hmac.digest(b'key', signed, 'sha256').hex()}"
    )


def test_an_event_is_kept_until_it_gets_through(berth, receiver):
    subscribe(berth, receiver)
    berth.join("a", "b")
    receiver.status = 503
    for _ in range(20):
        deliver_webhooks()
        deliver_webhooks()  # too soon
        berth.now += webhooks.LONGEST_WAIT
    assert (len(receiver.requests), Webhook.objects.get().error) == (20, "It answered 503.")

    receiver.status = 200
    deliver_webhooks()

    assert [json.loads(request.body)["name"] for request in receiver.requests[20:]] == ["a", "b"]
    assert Webhook.objects.get().error == ""


def test_an_event_that_is_rejected_for_good_does_not_hold_up_the_rest(berth, receiver):
    subscribe(berth, receiver)
    berth.join("a", "b")
    receiver.status = 400

    for _ in range(webhooks.MOST_REJECTIONS + 1):
        deliver_webhooks()
        berth.now += webhooks.LONGEST_WAIT

    assert json.loads(receiver.requests[-1].body)["name"] == "b"


def test_slack_gets_text_that_stays_text(berth, receiver):
    subscribe(berth, receiver, format="slack")
    with writing() as write:
        write.record(
            "rollout.failed", Ref("Service", "default", "web"), "It said <!channel> & quit"
        )

    deliver_webhooks()

    assert json.loads(receiver.requests[0].body)["text"] == "It said &lt;!channel&gt; &amp; quit"


def test_a_webhook_for_one_project_hears_nothing_of_another(berth, receiver):
    berth.apply({"kind": "Project", "name": "shop"})
    subscribe(berth, receiver, projects=["shop"])
    berth.apply(service(count=1), service("cart", count=1, project="shop"))

    deliver_webhooks()

    assert [json.loads(request.body)["name"] for request in receiver.requests] == ["cart"]


@pytest.mark.parametrize(
    ("format", "body"),
    [
        ("slack", {"text": "@\u200ball &lt;!here&gt; [a](b)", "mrkdwn": False}),
        ("mattermost", {"text": "@\u200ball &lt;!here&gt; \\[a\\](b)"}),
        (
            "discord",
            {"content": "@\u200ball \\<!here\\> \\[a\\](b)", "allowed_mentions": {"parse": []}},
        ),
    ],
)
def test_no_chat_gets_a_mention_or_a_link(berth, receiver, format, body):
    subscribe(berth, receiver, format=format)
    with writing() as write:
        write.record("rollout.failed", Ref("Service", "default", "web"), "@all <!here> [a](b)")

    deliver_webhooks()

    assert json.loads(receiver.requests[0].body) == body


@pytest.mark.parametrize(
    ("header", "wait"),
    [("600", 600), ("Fri, 15 Jan 2027 08:02:00 GMT", 120), ("9" * 400, 3600), ("nan", 1)],
    ids=["seconds", "a date", "too long", "unreadable"],
)
def test_retry_after_is_honoured(berth, receiver, header, wait):
    subscribe(berth, receiver)
    berth.join("a")
    receiver.status, receiver.headers = 429, {"Retry-After": header}

    deliver_webhooks()

    assert Webhook.objects.get().due_at == berth.now + wait


def test_only_the_last_deliveries_are_kept(berth, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "KEPT_DELIVERIES", 2)
    subscribe(berth, receiver)
    berth.join("a", "b", "c")

    deliver_webhooks()

    assert sorted(each.message[0] for each in Webhook.objects.get().deliveries.all()) == ["b", "c"]
