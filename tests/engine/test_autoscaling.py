"""The count that a load calls for."""

import pytest

from placement.engine.autoscaling.load import Load
from placement.engine.autoscaling.tracking import History, track
from placement.spec.documents import parse_documents
from placement.spec.errors import Invalid
from placement.spec.services import Scaling

SCALING = Scaling.model_validate({"min": 1, "max": 40, "target": {"cpu": "50%"}})
QUERY = {"prometheus": "http://127.0.0.1:9", "query": "up", "per_instance": 5}


def follow(count, loads, scaling=SCALING, quota=100):
    """The count after each of these measurements, which are 100 seconds apart."""
    history, counts = History(), []
    for index, load in enumerate(loads):
        count, _, _, history = track(scaling, count, load, history, 100.0 * index, quota=quota)
        counts.append(count)
    return counts


@pytest.mark.parametrize(
    ("count", "loads", "counts"),
    [
        pytest.param(10, [Load(550, 10)], [10], id="10% above"),
        pytest.param(10, [Load(551, 10)], [12], id="just over 10% above"),
        pytest.param(10, [Load(5000, 10)], [20], id="at most doubles"),
        pytest.param(1, [Load(5000, 1)], [5], id="or adds four"),
        pytest.param(30, [Load(5000, 30)], [40], id="max"),
        pytest.param(4, [Load(400, 4), Load(400, 4, 4)], [8, 8], id="the same load adds once"),
        pytest.param(4, [Load(200, 4), Load(200, 2, 2)], [4, 6], id="grows during a rollout"),
        pytest.param(10, [Load(450, 10)] * 5, [10] * 5, id="10% below"),
        pytest.param(10, [Load(300, 10)] * 4, [10, 10, 10, 6], id="shrinks after five minutes"),
        pytest.param(10, [Load(0, 10)] * 5, [10, 10, 10, 5, 5], id="at most halves, then waits"),
        pytest.param(5, [Load(0, 5)] * 4, [5, 5, 5, 3], id="half of an odd count rounds up"),
        pytest.param(
            10, [Load(x, 10) for x in (300, 400, 300, 300)], [10, 10, 10, 8], id="to the peak"
        ),
        pytest.param(
            10, [Load(x, 10) for x in (300, 500, 300, 300, 300)], [10] * 5, id="the wait restarts"
        ),
        pytest.param(10, [Load(0, 1, 9)] * 5, [10] * 5, id="unmeasured ones are not idle"),
        pytest.param(1, [Load(0, 1)] * 5, [1] * 5, id="min"),
    ],
)
def test_the_count_follows_the_load(count, loads, counts):
    assert follow(count, loads) == counts


def test_a_quota_limits_growth_and_never_shrinks():
    assert follow(4, [Load(400, 4)], quota=6) == [6]
    assert follow(4, [Load(400, 4)], quota=2) == [4]


def test_a_figure_for_the_whole_service_scales_to_zero_and_back():
    scaling = Scaling.model_validate({"max": 9, "target": QUERY | {"shrink_after": 0}})

    assert follow(2, [Load(0), Load(0), Load(0), Load(1)], scaling) == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("scaling", "path"),
    [
        ({"min": 1, "target": {"cpu": "50%"}}, "scaling.max"),
        ({"max": 3, "target": {"cpu": "50%"}}, "scaling.min"),
        ({"min": 1, "max": 3, "target": {"cpu": "50%"}}, "scaling.target.cpu"),
        ({"min": 1, "max": 3, "target": {"cpu": "0%"}}, "scaling.target.cpu"),
        ({"max": 3, "target": {}}, "scaling.target"),
        ({"max": 3, "target": QUERY | {"cpu": "5%"}}, "scaling.target"),
        ({"max": 3, "target": QUERY | {"per_instance": 0}}, "scaling.target.per_instance"),
        ({"max": 3, "target": QUERY | {"interval": 0}}, "scaling.target.interval"),
    ],
)
def test_a_target_that_cannot_work_is_refused(scaling, path):
    document = {"kind": "Service", "name": "web", "run": {"command": ["a"]}, "scaling": scaling}

    with pytest.raises(Invalid) as refusal:
        parse_documents([document])

    assert [problem.field for problem in refusal.value.problems] == [path]
