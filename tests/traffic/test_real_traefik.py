"""The real Traefik, under load. The tests share one service, and each leaves it rolled out."""

import threading
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.processes import Cluster, answers, free_port, get, post, until
from tests.servers import origin, serving
from tests.traffic.real import HOST, Load, Traefik, shop


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("traffic")) as cluster:
        cluster.up().agents("a")
        cluster.apply(shop("blue", count=2))
        yield cluster


@pytest.fixture(scope="module")
def traefik(cluster):
    """Fetches through a relay, which refuses it while `reaches_berth` is cleared."""
    reaches_berth, berth = threading.Event(), httpx.Client(base_url=cluster.url, timeout=30)
    reaches_berth.set()

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            headers = {"Authorization": self.headers["Authorization"]}
            answer = berth.get(self.path, headers=headers) if reaches_berth.is_set() else None
            self.send_response(answer.status_code if answer else 503)
            self.end_headers()
            self.wfile.write(answer.content if answer else b"")

    with berth, serving(Relay) as url:
        traefik = Traefik(cluster, url)
        traefik.reaches_berth = reaches_berth
        until(lambda: answers(traefik.url, headers=HOST))
        yield traefik
        cluster.stop("traefik")


def steer(cluster, action):
    cluster.api.post(f"services/web/{action}/").raise_for_status()


def reach(cluster, **expected):
    until(lambda: cluster.rollout().items() >= expected.items(), pause=0.2)
    return cluster.rollout()


def test_previews_splits_switches_and_an_abort_with_a_late_proxy_fail_no_request(cluster, traefik):
    steps = [{"to": "100%", "traffic": f"{n}%", "approve": True} for n in (0, 10, 100)]
    with Load(traefik.url) as load:
        cluster.apply(shop("green", *steps, expose={"sticky": True}), options=())
        preview = reach(cluster, step=0, waiting_for="approval")["traffic"]
        assert traefik.sample(20, **{"Berth-Preview": "a guess"}) == {"blue": 20}
        assert traefik.sample(5, **{"Berth-Preview": preview["preview"]}) == {"green": 5}
        query = httpx.URL(preview["preview_url"]).params
        linked = get(traefik.url, params=query, headers=HOST)
        assert linked.headers["Location"] == "http://shop.test/"
        assert traefik.sample(5, Cookie=cookie_of(linked)) == {"green": 5}
        assert set(load.seen) == {(200, "blue")}

        steer(cluster, "promote")
        reach(cluster, step=1, waiting_for="approval")
        before = load.seen.copy()
        served = traefik.sample(500)
        served.update({text: n for (_, text), n in (load.seen.copy() - before).items()})
        assert served["green"] / served.total() == pytest.approx(0.1, abs=0.02)
        first = get(traefik.url, headers=HOST)
        assert traefik.sample(30, Cookie=cookie_of(first)) == {first.text: 30}

        steer(cluster, "promote")
        reach(cluster, step=2, waiting_for="approval")
        assert traefik.sample(20, Cookie=cookie_of(first)) == {"green": 20}

        # The proxy misses the abort, and goes on sending everything to the aborted revision.
        traefik.reaches_berth.clear()
        steer(cluster, "abort")
        reach(cluster, waiting_for="exit")
        polls = cluster.log("traefik").count("ERR")
        until(lambda: cluster.log("traefik").count("ERR") >= polls + 4)
        assert traefik.sample(20) == {"green": 20}
        traefik.reaches_berth.set()
        reach(cluster, state="rolled_back")
        assert traefik.sample(20) == {"blue": 20}

    assert set(load.seen) == {(200, "blue"), (200, "green")}
    assert all("503" in line for line in cluster.log("traefik").splitlines() if "ERR" in line)


def cookie_of(answer):
    return answer.headers["Set-Cookie"].partition(";")[0]


def test_a_version_that_fails_5_percent_of_requests_is_rolled_back_by_itself(cluster, traefik):
    gate = {"name": "judge", "interval": "500ms", "compare": {"traefik": traefik.metrics}}
    documents = (
        origin(traefik.metrics.removesuffix("/metrics")),
        shop("flaky", {"to": 1, "traffic": "50%", "gates": [gate]}),
    )
    with Load(traefik.url, pause=0):
        cluster.apply(*documents, options=())
        rollout = reach(cluster, state="rolled_back")

    assert rollout["cause"].endswith("requests failed, against 0%.")
    assert rollout["gates"][0]["figures"]["new"]["errors"][0] == pytest.approx(0.05, abs=0.01)
    assert traefik.sample(20) == {"blue": 20}


def test_a_refused_connection_is_tried_on_another_instance(cluster, tmp_path):
    config = cluster.api.get("discovery/traefik/").json()
    services = config["http"]["services"]
    ((name, service),) = services.items()
    # As after a host is lost with the canary and one old instance, at 50% of the traffic.
    refusing = [{"url": f"http://127.0.0.1:{free_port()}"}]
    service["loadBalancer"]["servers"] += refusing
    services |= {"old": service, "new": {"loadBalancer": {"servers": refusing}}}
    services[name] = {"weighted": {"services": [{"name": n, "weight": 1} for n in ("old", "new")]}}

    class Stale(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(httpx.Response(200, json=config).content)

    with serving(Stale) as url:
        stale = Traefik(cluster, url, "stale")
        until(lambda: answers(stale.url, headers=HOST))
        assert stale.sample(9) == {"blue": 9}
        uploads = (post(stale.url, headers=HOST, content=bytes(3 << 20)) for _ in range(3))
        assert [answer.status_code for answer in uploads] == [200] * 3
        cluster.stop("stale")
