"""Scaling targets, from the agents' samples or a query to the count and its record."""

import json
from urllib.parse import parse_qs

import pytest

from dashboard.pages.attention.services import targets_without_data
from placement import models
from placement.access.actors import BERTH
from placement.operations import rollouts, scaling
from placement.scheduler import autoscaling
from placement.spec.errors import Invalid
from tests.harness import WEB, service
from tests.scaling import follow, tracked
from tests.servers import origin, stand_in


@pytest.fixture
def web(berth):
    berth.join("a", "b")
    berth.deploy(tracked())


def changes():
    events = models.Event.objects.filter(type="service.autoscaled").order_by("id")
    return [event.after["count"] for event in events]


def test_it_grows_quickly_shrinks_slowly_and_records_why(berth, web):
    follow(berth, 45, cpu=2000)

    event = models.Event.objects.get(type="service.autoscaled")
    assert event.message == (
        "From 2 to 4. Cpu in use is 100% on 2 instances, and the target is 50%. That calls for 4."
    )
    figures = {"count": 2, "target": 50, "load": 200, "measured": 2, "unmeasured": 0, "needed": 4}
    assert event.after == {"count": 4, "figures": figures}
    assert len(berth.hosts()) == 4

    follow(berth, 285, cpu=200)
    assert changes() == [4]
    follow(berth, 60, cpu=200)
    assert changes() == [4, 2]


def test_starting_instances_and_missing_data_change_nothing(berth, web):
    follow(berth, 15, cpu=9000)
    berth.wait(60)  # the samples grow old
    follow(berth, 330, cpu=None)

    assert changes() == []
    assert [item[1] for item in targets_without_data(BERTH)] == ["web has no data to scale by"]


def test_it_scales_during_a_canary_without_widening_it(berth, web):
    steps = {"steps": [{"to": 1, "approve": True}]}
    berth.deploy(tracked(version=2, rollout=steps))

    follow(berth, 45, cpu=3000)

    assert berth.revisions() == [1, 1, 1, 1, 1, 2]
    rollouts.abort(actor=BERTH, key=WEB)
    berth.settle()
    assert berth.revisions() == [1] * 6


def test_a_deploy_keeps_the_count_and_a_person_sets_it(berth, web):
    follow(berth, 45, cpu=2000)

    berth.deploy(tracked(version=2))
    assert berth.revisions() == [2] * 4
    scaling.scale(actor=BERTH, key=WEB, count=7)
    follow(berth, 45, cpu=2000)
    assert berth.service().count == 7


def test_a_quota_limits_the_growth(berth, web):
    berth.apply({"kind": "Project", "name": "default", "quota": {"cpu": 3}})

    follow(berth, 45, cpu=4000)

    assert changes() == [3]
    assert models.Autoscaler.objects.get().message.endswith("The project's quota allows 3.")


def test_nothing_is_measured_after_a_restore(berth, web):
    models.Installation.objects.update(restored=True)

    autoscaling.send_due()

    assert not models.Autoscaler.objects.exists()


def answer(*series):
    result = [{"metric": labels, "value": [0, str(value)]} for labels, value in series]
    data = {"resultType": "vector", "result": result}
    return json.dumps({"status": "success", "data": data}).encode()


@pytest.mark.parametrize(
    ("status", "body", "count"),
    [
        pytest.param(200, answer(({}, 45)), 5, id="a total"),
        pytest.param(
            200,
            answer(*(({"berth_instance": f"web-{n}"}, 20) for n in (1, 2, 99))),
            4,
            id="only its own instances",
        ),
        pytest.param(200, answer(), 2, id="no series"),
        pytest.param(200, answer(({}, "NaN")), 2, id="not a number"),
        pytest.param(200, answer(({}, "+Inf")), 2, id="infinite"),
        pytest.param(200, answer(({}, -5)), 2, id="negative"),
        pytest.param(503, b"down", 2, id="an error"),
    ],
)
def test_a_query(berth, status, body, count):
    berth.join("a")
    with stand_in(status, body) as prometheus:
        target = {"prometheus": prometheus.url, "query": 'load{s="$SERVICE"}', "per_instance": 10}
        document = service(count=2, scaling={"max": 9, "target": target | {"shrink_after": 0}})
        with pytest.raises(Invalid, match="Origin"):
            berth.apply(document)
        berth.deploy(origin(prometheus.url), document)

        follow(berth, 30, cpu=None)

    assert berth.service().count == count
    assert parse_qs(prometheus.requests[0].body.decode()) == {"query": ['load{s="web"}']}
    assert autoscaling.origins(berth.service().id) == {prometheus.url}
