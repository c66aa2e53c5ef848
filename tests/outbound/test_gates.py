import httpx
import pytest

from placement.outbound import gates
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from tests.harness import service
from tests.processes import Cluster, answers, free_port, until
from tests.programs import need
from tests.servers import origin, stand_in


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    program, address = need("prometheus"), f"127.0.0.1:{free_port()}"
    with Cluster(tmp_path_factory.mktemp("prometheus"), database="") as processes:
        (processes.folder / "prometheus.yml").write_text("{}")
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        processes.spawn("prometheus", program, *options, f"--web.listen-address={address}")
        until(lambda: answers(f"http://{address}/-/ready"))
        yield f"http://{address}"


def gated(berth, **gate):
    berth.join("a")
    berth.deploy(origin(gate.get("http") or gate["prometheus"]), service(count=2))
    policy = {"deadline": "20s", "steps": [{"to": 1, "gates": [{"name": "errors", **gate}]}]}
    berth.deploy(service(version=2, rollout=policy))
    return berth.rollout()


@pytest.mark.parametrize(
    ("query", "state", "says"),
    [
        pytest.param("vector(0.05)", "succeeded", "0.05 is within", id="at the bound"),
        pytest.param("0.01", "succeeded", "0.01 is within", id="a scalar"),
        pytest.param("vector(${REVISION} / 100)", "succeeded", "0.02 is within", id="the revision"),
        pytest.param("vector(0.06)", "rolled_back", "0.06 is above", id="past the bound"),
        pytest.param("vector(1) / 0", "rolled_back", "inf is above", id="infinite"),
        pytest.param("no_such_metric", "waiting", "no data", id="no data"),
        pytest.param("vector(0) / 0", "waiting", "no data", id="not a number"),
        pytest.param("sum(", "waiting", "parse error", id="an error"),
        pytest.param("vector(0)[5m:1m]", "waiting", "instant query", id="a range"),
    ],
)
def test_a_real_prometheus_decides(berth, prometheus, query, state, says):
    rollout = gated(berth, prometheus=prometheus, query=query, max=0.05)

    assert rollout.state == state
    assert says in rollout.gates[0]["message"]


@pytest.mark.parametrize(("lost", "state"), [(1, "succeeded"), (9, "rolled_back")])
def test_a_check_that_a_worker_lost_is_made_again_in_spite_of_the_deadline(
    berth, prometheus, monkeypatch, lost, state
):
    check, first_served = gates.check, berth.now + lost * gates.LEASE
    monkeypatch.setattr(gates, "check", lambda id_: berth.now >= first_served and check(id_))
    gated(berth, prometheus=prometheus, query="vector(0)", max=0.05)

    berth.wait(3 * gates.LEASE)

    assert berth.rollout().state == state


def test_passing_a_gate_late_leaves_the_next_step_its_whole_deadline(
    berth, prometheus, monkeypatch
):
    berth.join("a")
    run = service()["run"] | {"ok_to_stop": ["may-i"]}
    berth.deploy(origin(prometheus), service(count=2) | {"run": run})
    gate = {"prometheus": prometheus, "query": "vector(0)", "max": 0.05}
    steps = [{"to": 1, "gates": [gate]}]
    check, first_served = gates.check, berth.now + gates.LEASE
    monkeypatch.setattr(gates, "check", lambda id_: berth.now >= first_served and check(id_))
    policy = {"deadline": "20s", "max_unavailable": 1, "max_surge": 0, "steps": steps}
    berth.deploy(service(version=2, rollout=policy))

    berth.wait(2 * gates.LEASE)

    assert berth.rollout().state == "succeeded"


def test_a_gate_without_a_verdict_fails_the_rollout_at_its_deadline(berth):
    gated(berth, http=f"http://127.0.0.1:{free_port()}/")

    berth.wait(21)

    assert berth.rollout().state == "rolled_back"
    assert "The gate errors did not pass: Could not reach" in berth.rollout().cause


def test_an_http_gate_is_tried_until_it_passes(berth):
    with stand_in(503) as check:
        assert gated(berth, http=f"{check.url}/ok?revision=${{REVISION}}").state == "waiting"
        check.status = httpx.codes.NO_CONTENT
        berth.wait(5)

    assert berth.rollout().state == "succeeded"
    assert [request.path for request in check.requests] == ["/ok?revision=2"] * 2


def test_a_redirect_is_not_followed(berth):
    with stand_in() as other, stand_in(302, headers={"Location": other.url}) as check:
        assert gated(berth, http=check.url).state == "waiting"

    assert other.requests == []


def test_only_listed_origins_may_be_named_and_stay_listed_while_they_are(berth):
    with stand_in() as check:
        policy = {"steps": [{"to": 1, "gates": [{"http": check.url}]}]}
        with pytest.raises(Invalid, match=r"rollout.steps\[0\].gates\[0\].*lists it as an Origin"):
            berth.apply(service(count=1, rollout=policy))

        berth.apply(origin(check.url), service(count=1, rollout=policy))

        with pytest.raises(Invalid, match="Service web"):
            berth.apply(delete=[Ref("Origin", "", "outside")])
