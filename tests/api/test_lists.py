import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from placement.models import Installation
from placement.store import cache
from tests.api.conftest import SAMPLES
from tests.api.test_documents import ROUTES
from tests.harness import host, service


@pytest.fixture
def fleet(berth):
    berth.join("a", "b", zone="x")
    berth.join("c", zone="y")
    berth.deploy(
        host("d", address="192.0.2.4", state="cordoned"),
        {"kind": "HostGroup", "name": "west", "selector": "zone=y"},
        service(count=2),
        service("db", count=1, version="hang", placement={"hosts": ["c"]}),
    )


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("hosts/", "a b c d"),
        ("hosts/?selector=zone%3Dx", "a b"),
        ("hosts/?selector=!zone", "d"),
        ("hosts/?selector=zone&state=cordoned", ""),
        ("hosts/?group=west", "c"),
        ("hosts/?service=web", "a b"),
        ("hosts/?reachable=true", "a b c d"),
        ("hosts/?reachable=false", ""),
        ("hosts/?project=default&limit=5000", "a b c d"),
        ("services/?name=db", "db"),
        ("instances/?service=web", "web-1 web-2"),
        ("instances/?host=c", "db-1"),
        ("instances/?ready=false", "db-1"),
        ("instances/?revision=2", ""),
        ("events/?type=rollout.succ", "web"),
        ("events/?host=d", "d"),
    ],
)
def test_filters(fleet, api, path, names):
    assert api.names(path) == names.split()


def test_instances_services_and_rollouts_show_their_state(fleet, berth, api):
    berth.deploy(service(count=2, version=2))
    instance = api.get("instances/?service=web")["results"][0]
    status = api.get("services/web/")["status"]
    rollouts = api.get("rollouts/?service=web")["results"]

    wanted = {"service": "web", "revision": 2, "ready": True, "address": "127.0.0.1"}
    assert (
        instance.items()
        >= (wanted | {"host": berth.instances()[0].host.name, "port": 20_000}).items()
    )
    assert api.get(f"instances/{instance['name']}/") == instance
    assert (status["placed"], status["ready"], status["pending"]) == (2, 2, False)
    assert status["conditions"]["Satisfied"]["reason"] == "AllPlaced"
    assert [(r["revision"], r["state"]) for r in rollouts] == [(2, "succeeded"), (1, "succeeded")]
    assert [r["service"] for r in api.get("rollouts/?ended=false")["results"]] == ["db"]


def test_an_instance_has_every_field_even_with_an_amount_beyond_64_bits(berth, api):
    berth.join("a")
    berth.apply(host("a", capacity={"cpu": "9E"}))
    berth.deploy(service(count=1, resources={"cpu": "9E"}))
    berth.instances().update(started_at=86_400.25, message="café", why="It fits", failures=2)

    assert api.get("instances/")["results"] == [
        {
            "name": "web-1",
            "project": "default",
            "service": "web",
            "host": "a",
            "revision": 1,
            "ready": True,
            "address": "127.0.0.1",
            "port": 20_000,
            "ports": None,
            "state": "ready",
            "goal": "run",
            "active": False,
            "failures": 2,
            "restart": False,
            "message": "café",
            "why": "It fits",
            "started_at": "1970-01-02T00:00:00.250000Z",
            "usage": None,
            "reserved": {"cpu": 9 * 10**21, "memory": 0},
        }
    ]


def test_an_instance_on_an_unreachable_host_is_not_ready(fleet, berth, api):
    berth.agents["a"].silent = True
    berth.wait(40)

    assert api.names("hosts/?reachable=false") == ["a"]
    assert api.names("instances/?ready=true") == ["web-2"]


def test_paging_gives_each_row_once_while_the_list_changes(berth, api):
    berth.apply(*(host(f"h{n}", labels={"odd": str(n % 2)}) for n in range(10)))
    seen, path = [], "hosts/?limit=2&selector=odd%3D1"
    while path:
        page = api.get(path)
        seen += [each["name"] for each in page["results"]]
        berth.apply(host(f"early{len(seen)}", labels={"odd": "1"}))
        path = page["next"] and page["next"].partition("/api/v1/")[2]

    assert seen == ["h1", "h3", "h5", "h7", "h9"]


def test_paging_tells_apart_namesakes_in_several_projects(berth, api):
    for name in "pqr":
        berth.apply({"kind": "Project", "name": name}, service(count=0, project=name))
    seen, path = [], "services/?limit=1"
    while path:
        page = api.get(path)
        seen += [each["project"] for each in page["results"]]
        path = page["next"] and page["next"].partition("/api/v1/")[2]

    assert seen == ["p", "q", "r"]


def test_a_list_takes_as_many_queries_however_long_it_is(berth, api, monkeypatch):
    monkeypatch.setattr(cache, "_cache", warm := cache.Cache())

    def grow(numbers):
        for n in numbers:
            berth.join(f"joined{n}")
            berth.token("viewer", project="default")
            berth.apply(*(each | {"name": f"{each['name']}{n or ''}"} for each in samples))
        berth.settle()

    def queries(route):
        warm.refresh(Installation.objects.get())  # as the shared cache is, outside a test
        with CaptureQueriesContext(connection) as captured:
            assert api.get(f"{route}/")["results"]
        return len(captured)

    samples = [each for each in SAMPLES.values() if each["kind"] != "Freeze"]
    samples.append({"kind": "Freeze", "name": "past", "end": "2001-01-01T00:00:00Z"})
    routes = [*ROUTES.values(), "instances", "rollouts", "events", "tokens"]
    grow([0])
    api.get("hosts/")  # a token's first use is recorded, which takes a query
    few = {route: queries(route) for route in routes}
    grow([1, 2, 3])

    assert {route: queries(route) for route in routes} == few
    assert max(few.values()) <= 3
