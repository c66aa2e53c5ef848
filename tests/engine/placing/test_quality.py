"""The defaults waste little of a named resource, and place the hardest services first."""

from collections import Counter

import pytest

from tests.benchmarks import quality
from tests.engine.builders import fleet_of, host, hosts, on, places, planned, service

SMALL = {"cpu": 8, "memory": "8Gi"}


@pytest.mark.parametrize("name", ["gpu", "example.com/fpga"])
def test_other_work_leaves_the_cpu_that_a_named_resource_needs(name):
    fleet = fleet_of(host("a", capacity={"cpu": 64, name: 4}), host("b", capacity=SMALL))

    assert places(planned(fleet, service(count=1, resources={"cpu": 4}))) == "b"
    assert places(planned(fleet, service(count=2, resources={"cpu": 4}))) == "a b"


def test_a_small_request_leaves_a_whole_host_whole():
    wants = {"cpu": 1, "gpu": 1}
    fleet = fleet_of(
        hosts("a b", capacity={"cpu": 8, "gpu": 8}),
        service("old", count=1, resources=wants),
        on("b", "old"),
    )

    assert places(planned(fleet, service(count=1, resources=wants))) == "b"
    assert places(planned(fleet, service(count=2, resources=wants))) == "a b"
    own = {"prefer": [{"by": "balance"}]}
    assert places(planned(fleet, service(count=1, resources=wants, placement=own))) == "a"


@pytest.mark.parametrize(("count", "used", "most"), [(96, 96, 1), (100, 90, 2), (750, 96, 8)])
def test_only_a_large_service_leaves_hosts_for_large_requests(count, used, most):
    fleet = fleet_of([host(f"h{n:02}", capacity={"gpu": 8}) for n in range(96)])

    answer = planned(fleet, service(count=count, resources={"gpu": 1}))

    layout = Counter(places(answer).split())
    assert (layout.total(), len(layout), max(layout.values())) == (count, used, most)


def test_cpu_beyond_what_is_usual_for_a_gpu_is_spare():
    usual = hosts("a b", capacity={"cpu": 16, "gpu": 2})
    fleet = fleet_of(usual, host("c", capacity={"cpu": 12, "gpu": 1}), host("d", capacity=SMALL))
    only = {"prefer": [{"by": "stranding"}]}

    assert places(planned(fleet, service(count=1, resources={"cpu": 4}, placement=only))) == "c"
    assert places(planned(fleet, service(count=1, resources={"cpu": 5}, placement=only))) == "d"


@pytest.mark.parametrize(("count", "beside_gpus", "most"), [(199, 99, 1), (200, 0, 2)])
def test_only_a_large_service_doubles_up_rather_than_strand_gpus(count, beside_gpus, most):
    fleet = fleet_of(
        [host(f"cpu{n:02}", capacity={"cpu": 8}) for n in range(100)],
        [host(f"gpu{n:03}", capacity={"cpu": 8, "gpu": 1}) for n in range(200)],
    )

    layout = Counter(places(planned(fleet, service(count=count, resources={"cpu": 1}))).split())

    assert (sum(name.startswith("gpu") for name in layout), max(layout.values())) == (
        beside_gpus,
        most,
    )


# Made up, in the shape of a real fleet: two thirds of the hosts have GPUs, and 96% are asked for.
TRACE = {
    "hosts": [[32_000, 64, 0, 30], [96_000, 384, 8, 48], [64_000, 256, 2, 24]],
    "services": [
        [30_000, 8, 0, 30],
        [12_000, 32, 0, 40],
        *[[cpu, 30, 1, 16] for cpu in (4_000, 8_000, 11_000, 12_000) for _ in range(5)],
        [88_000, 320, 8, 12],
    ],
}


def test_the_defaults_put_the_gpus_to_use():
    for name, applies in quality.orders(TRACE, shuffles=0):
        assert quality.place(TRACE, applies)["percent_used"] >= 95, name
