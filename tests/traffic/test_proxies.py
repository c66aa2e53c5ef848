import pytest
from django.test import Client

from placement.access.actors import BERTH, actor_of_token
from placement.models import Event, Proxy
from placement.operations import hosts, proxies, rollouts, scaling, tokens
from placement.spec.fields import Ref
from tests.harness import WEB, service
from tests.traffic.pretend import PretendProxy, exposed, running


@pytest.fixture
def proxy(berth):
    berth.join("a", "b")
    berth.deploy(exposed(count=2))
    proxy = PretendProxy(berth)
    proxy.catch_up()
    return proxy


def scale_down(berth):
    scaling.scale(actor=BERTH, key=WEB, count=1)


STOPS = {
    "scaling down": scale_down,
    "a replacement": lambda berth: berth.apply(exposed(2, rollout={"max_unavailable": 1})),
    "an update with surge": lambda berth: berth.apply(exposed(2)),
    "a drain": lambda _: hosts.set_state(actor=BERTH, names=["a"], state="draining"),
    "maintenance": lambda _: hosts.set_state(
        actor=BERTH, names=["a"], state="maintenance", stop=True
    ),
    "deleting": lambda berth: berth.apply(delete=[Ref("Service", *WEB)], yes=True),
    "after expose is removed": lambda berth: berth.apply(service(count=1)),
}


def starts(berth):
    return {start for agent in berth.agents.values() for start, _ in agent.running.values()}


@pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)
def test_an_instance_stops_only_once_every_proxy_has_applied_a_list_without_it(berth, proxy, stop):
    late = PretendProxy(berth, "late")
    late.catch_up()
    before = starts(berth)

    stop(berth)
    berth.settle()
    proxy.catch_up(2)
    late.fetch()
    berth.wait(2.9)
    assert before <= starts(berth)

    berth.wait(0.1)
    assert before - starts(berth)


def test_a_proxy_that_polls_every_second_confirms_too(berth, proxy):
    scale_down(berth)
    berth.settle()
    assert berth.instances().get(goal="remove").state == "stopping"
    for _ in range(6):
        proxy.fetch()
        berth.wait(1)

    assert running(berth) == {"1": 1}


def test_nothing_waits_for_a_viewer_or_for_a_proxy_of_other_services(berth):
    berth.join("a")
    berth.deploy(exposed(count=2))
    PretendProxy(berth, "viewer", proxy=False).fetch()
    PretendProxy(berth, "narrow").fetch(service="other")
    PretendProxy(berth, "unused")

    scale_down(berth)
    berth.settle()

    assert running(berth) == {"1": 1}


def test_a_steps_clock_starts_once_the_proxies_have_its_weights(berth, proxy):
    berth.deploy(exposed(2, {"to": 1, "traffic": "10%", "wait": "10s"}))
    berth.wait(20)
    assert berth.rollout().waiting_for == "proxies"

    proxy.catch_up()
    berth.wait(9)
    assert berth.rollout().waiting_for == "wait"
    berth.wait(1)
    assert berth.rollout().step == 1


def test_an_abort_moves_traffic_before_anything_stops(berth, proxy):
    berth.deploy(exposed(2, {"to": 1, "traffic": "10%", "approve": True}))
    proxy.catch_up()

    rollouts.abort(actor=BERTH, key=WEB)
    berth.settle()

    servers = [each["loadBalancer"]["servers"] for each in proxy.fetch()["services"].values()]
    assert (list(map(len, servers)), running(berth)) == ([2], {"1": 2, "2": 1})
    berth.wait(3)
    assert (running(berth), berth.rollout().state) == ({"1": 2}, "rolled_back")


def forget_by_api(berth, proxy):
    client = Client(headers={"Authorization": f"Bearer {berth.token('admin')}"})
    (row,) = client.get("/api/v1/proxies/").json()["results"]
    assert (row["name"], row["silent"], row["routes"]) == ("edge", True, 1)
    assert client.delete(f"/api/v1/proxies/{row['id']}/").status_code == 200


def forget_by_page(berth, proxy):
    client = Client()
    client.force_login(berth.user("admin"))
    assert "The proxy edge fell silent" in client.get("/").text
    action = f"/fleet/proxies/{Proxy.objects.get().pk}/forget/"
    assert action in client.get("/fleet/proxies/").text
    client.post(action)


def revoke(berth, proxy):
    tokens.revoke_token(actor=BERTH, token_id=Proxy.objects.get().pk)
    berth.wait(1)


@pytest.mark.parametrize(
    "end", [forget_by_api, forget_by_page, revoke, lambda _, proxy: proxy.catch_up(4)]
)
def test_a_silent_proxy_blocks_a_rollout_until_it_is_back_or_forgotten(berth, proxy, end):
    berth.deploy(exposed(2, rollout={"deadline": "1m"}))
    berth.wait(31)
    berth.wait(600)

    rollout = berth.rollout()
    assert (rollout.state, rollout.needs_person, running(berth)["1"]) == ("blocked", True, 2)
    assert "The proxy edge has stopped fetching" in rollout.message
    assert Event.objects.filter(type="proxy.silent").count() == 1

    end(berth, proxy)
    berth.wait(1)
    assert (berth.rollout().state, running(berth)) == ("succeeded", {"2": 2})


def test_a_lost_host_is_replaced_while_a_proxy_is_silent(berth, proxy):
    berth.join("c")
    berth.agents["a"].silent = True
    berth.wait(40)
    berth.wait(130)

    assert berth.hosts() == ["b", "c"]
    assert not berth.instances().filter(unlisted_in__isnull=False).exists()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            exposed(2, count=4, rollout={"batch_size": 1, "min_in_service": 4}), id="a batch"
        ),
        pytest.param(exposed(2, count=4, rollout={"max_surge": 1, "pause": "1s"}), id="a pause"),
        pytest.param(exposed(2, count=4, rollout={"max_surge": 1}), id="an update"),
        pytest.param(exposed(count=2), id="scaling down"),
    ],
)
def test_repair_does_not_wait_for_a_stop_that_a_silent_proxy_holds(berth, proxy, change):
    berth.deploy(exposed(count=4))
    proxy.catch_up()
    berth.deploy(change)
    held = set(berth.instances().filter(host__name="b", goal="remove"))

    berth.agents["a"].silent = True
    berth.wait(40)
    berth.wait(130)

    placed = berth.instances().filter(goal="run").values_list("host__name", flat=True)
    assert set(placed) == {"b"}
    assert len(placed) >= change["count"]
    assert held <= set(berth.instances().filter(unlisted_in__isnull=False))


def fetch(version, service_ids):
    actor = actor_of_token(Proxy.objects.get().token)
    return proxies.record_fetch(actor=actor, version=version, service_ids=service_ids)


def test_only_a_fetch_of_the_same_services_is_recorded_after_its_answer(berth, proxy):
    before = Proxy.objects.get()

    afterwards = fetch(1_000, before.services)
    assert Proxy.objects.get().fetched == before.fetched
    afterwards()
    assert Proxy.objects.get().fetched == 1_000

    assert fetch(1_001, [*before.services, 999]) is None
    assert Proxy.objects.get().services == [*before.services, 999]


def test_a_late_record_does_not_undo_that_of_a_later_fetch(berth, proxy):
    afterwards = fetch(1_000, Proxy.objects.get().services)
    berth.wait(1)
    fetch(1_001, [])
    later = Proxy.objects.values().get()

    afterwards()

    assert (Proxy.objects.values().get(), later["fetched"]) == (later, 1_001)
