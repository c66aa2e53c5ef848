import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

import pytest
from django.test import Client

from placement.access.actors import BERTH
from placement.models import Event
from placement.operations import rollouts
from placement.outbound import gates
from tests.harness import WEB
from tests.servers import origin, serving, stand_in
from tests.traffic.pretend import Metrics, PretendProxy, exposed

OLD = 1, 900, 9, 0.045
GOOD, FAILING, SLOW = (2, 100, 1, 0.045), (2, 100, 5, 0.045), (2, 100, 1, 0.09)


@pytest.fixture
def metrics(berth):
    berth.join("a")
    with stand_in() as server:
        berth.deploy(origin(server.url), exposed(count=2))
        yield Metrics(berth, server)


def release(berth, *sources, rollout=(), compare=None, **step):
    compare = compare or {"traefik": [each.server.url for each in sources]}
    step = {"to": 1, "traffic": "10%", "gates": [{"name": "judge", "compare": compare}], **step}
    for each in sources:
        each.serve((1, 0, 0, 0.045))
    policy = {"kind": "RolloutPolicy", "name": "judged", "min_ready": 0, "steps": [step]}
    berth.deploy(policy | dict(rollout), exposed(2) | {"rollout": "judged"})


def said(berth):
    return berth.rollout().gates[-1]["message"]


def page(berth):
    client = Client()
    client.force_login(berth.user("operator"))
    return client.get(f"/rollouts/{berth.rollout().id}/").text


@pytest.mark.parametrize(
    ("canary", "state", "says"),
    [
        (GOOD, "succeeded", "1% of 800 requests failed, against 1%."),
        (FAILING, "rolled_back", "5% of 300 requests failed, against 1%."),
        (SLOW, "rolled_back", "Half of 400 requests took over 90 ms, against 45 ms."),
    ],
)
@pytest.mark.parametrize("step", [{}, {"wait": "35s"}], ids=["at once", "with a wait"])
def test_verdicts(berth, metrics, canary, state, says, step):
    release(berth, metrics, **step)
    metrics.run(8, OLD, canary)

    assert (berth.rollout().state, said(berth)) == (state, says)
    assert says in page(berth)


def test_a_canary_that_goes_bad_before_its_approval_is_rolled_back(berth, metrics):
    release(berth, metrics, approve=True)
    metrics.run(20, OLD, GOOD)
    assert berth.rollout().waiting_for == "approval"

    metrics.run(8, OLD, FAILING)
    assert berth.rollout().state == "rolled_back"


@pytest.mark.parametrize(
    ("canary", "ends"), [(FAILING, ("exit", 1)), (GOOD, ("proxies", None))], ids=["bad", "good"]
)
def test_a_silent_proxy_keeps_a_canary_from_passing_but_not_from_failing(
    berth, metrics, canary, ends
):
    PretendProxy(berth).fetch()
    release(berth, metrics)
    metrics.run(10, OLD, canary)

    assert (berth.rollout().waiting_for, berth.rollout().reverting_to) == ends


def test_a_canary_is_judged_during_a_freeze(berth, metrics):
    release(berth, metrics, approve=True)
    berth.deploy(
        {
            "kind": "Freeze",
            "name": "sale",
            "start": "2000-01-01T00:00:00Z",
            "end": "2100-01-01T00:00:00Z",
        }
    )
    assert berth.rollout().waiting_for == "freeze"

    metrics.run(8, OLD, FAILING)
    assert berth.rollout().state == "rolled_back"


def test_no_traffic_never_passes(berth, metrics):
    release(berth, metrics, rollout={"deadline": "30s"})
    metrics.run(5, OLD)
    assert "Too few requests" in said(berth)

    metrics.run(2, OLD)
    assert berth.rollout().state == "rolled_back"


def test_little_traffic_is_progress_and_it_says_how_much_more_it_needs(berth, metrics):
    release(berth, metrics, rollout={"deadline": "30s"})
    metrics.run(10, (1, 180, 0, 0.045), (2, 20, 0, 0.045))
    needed = int(said(berth).partition("It needs about ")[2].split()[0])

    metrics.run(needed // 20 - 3, (1, 180, 0, 0.045), (2, 20, 0, 0.045))
    assert berth.rollout().waiting_for == "gates"
    metrics.run(4, (1, 180, 0, 0.045), (2, 20, 0, 0.045))
    assert berth.rollout().state == "succeeded"


def test_an_outage_of_both_and_a_reset_are_no_verdict(berth, metrics):
    release(berth, metrics)
    metrics.run(15, (1, 900, 450, 0.045), (2, 100, 50, 0.045))
    assert "outage of both is no verdict" in said(berth)

    metrics.served.clear()
    metrics.started += 1
    metrics.run(1, (1, 20_000, 0, 0.045), (2, 9_000, 8_000, 0.045))
    assert berth.rollout().gates[0]["figures"]["new"]["requests"] == 1_500

    metrics.run(8, OLD, FAILING)
    assert "The gate judge failed" in berth.rollout().cause


def test_a_fix_for_an_outage_passes(berth, metrics):
    release(berth, metrics)
    metrics.run(4, (1, 900, 450, 0.045), GOOD)

    assert berth.rollout().state == "succeeded"


def test_it_says_when_the_buckets_are_too_coarse(berth, metrics):
    metrics.bounds = 0.1, 0.3, 1.2, 5
    release(berth, metrics)
    metrics.run(8, OLD, GOOD)

    assert berth.rollout().state == "succeeded"
    assert "too coarse to judge latency" in said(berth)


def test_it_adds_up_proxies_and_passes_only_while_it_can_read_them_all(berth, metrics):
    with stand_in() as server:
        berth.deploy(origin(server.url, "second"))
        second = Metrics(berth, server, bounds=(0.03, *metrics.bounds))
        release(berth, metrics, second)
        server.status = 503
        metrics.run(10, OLD, GOOD)
        assert said(berth).endswith("answered 503.")

        server.status = 200
        second.run(1, OLD, GOOD)

    assert berth.rollout().state == "succeeded"
    assert "of 1,100 requests" in said(berth)


@pytest.mark.parametrize("body", [b"<html>", b"\ntraefik_\xff"])
def test_another_answer_is_named_as_such(berth, metrics, body):
    release(berth, metrics)
    metrics.server.body = body
    berth.wait(5)

    assert said(berth).endswith("is not Traefik's Prometheus metrics.")


def test_resume_starts_a_failed_comparison_again(berth, metrics):
    release(berth, metrics, rollout={"on_failure": "pause"})
    metrics.run(4, OLD, FAILING)
    assert berth.rollout().state == "paused"

    rollouts.resume(actor=BERTH, key=WEB)
    metrics.run(9, OLD, GOOD)
    assert berth.rollout().state == "succeeded"


def test_prometheus_counters_are_asked_for_each_revision(berth, metrics):
    rates, start = {"bad1": 2, "all1": 200, "bad2": 2, "all2": 20}, berth.now

    class Prometheus(BaseHTTPRequestHandler):
        def do_POST(self):
            (query,) = parse_qs(self.rfile.read(int(self.headers["Content-Length"])))[b"query"]
            value = [0, str(rates[query.decode()] * (berth.now - start))]
            data = {"resultType": "vector", "result": [{"value": value}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"status": "success", "data": data}).encode())

    with serving(Prometheus) as url:
        berth.deploy(origin(url, "prometheus"))
        queries = {"bad": "bad${REVISION}", "total": "all${REVISION}"}
        release(berth, compare={"prometheus": url, **queries})
        metrics.run(4)

    assert berth.rollout().cause.endswith("10% of 200 requests failed, against 1%.")


@pytest.fixture
def watched(berth, metrics):
    release(berth, metrics, rollout={"watch": "2m"})
    metrics.run(8, OLD, GOOD)
    assert (berth.rollout().state, bool(berth.rollout().watch_until)) == ("succeeded", True)
    assert len(gates.origins(berth.rollout().id)) == 1
    return metrics


def test_a_late_regression_asks_for_attention_and_is_not_rolled_back(berth, watched):
    watched.run(10, (2, 1_000, 10, 0.045))
    assert not berth.rollout().needs_person
    watched.run(8, (2, 1_000, 50, 0.045))

    rollout = berth.rollout()
    assert (rollout.state, rollout.needs_person, berth.revisions()) == ("succeeded", True, [2, 2])
    assert rollout.regression in Event.objects.get(type="rollout.regressed").message
    shown = page(berth)
    assert "Revision 2 has become worse" in shown
    assert "Roll back to revision 1</button>" in shown


def test_the_watch_ends_in_time(berth, watched):
    watched.run(25, (2, 1_000, 10, 0.045))
    calls = len(watched.server.requests)
    watched.run(5, (2, 1_000, 500, 0.045))

    assert (berth.rollout().gates[-1]["verdict"], berth.rollout().regression) == ("passed", "")
    assert len(watched.server.requests) == calls


def test_a_later_rollout_ends_the_watch(berth, watched):
    earlier = berth.rollout()
    berth.deploy(exposed(3))
    earlier.refresh_from_db()

    assert earlier.watch_until is None
