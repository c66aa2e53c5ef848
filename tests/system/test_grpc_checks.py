"""A rollout of real gRPC servers, which a real agent checks."""

from tests.processes import GRPC_SERVER


def cart(status, **rollout):
    health = {"grpc": True, "grpc_service": "cart"}
    run = GRPC_SERVER | {"files": {"cart": status}, "health": health}
    rollout |= {"min_ready": 0}
    return {"kind": "Service", "name": "web", "count": 1, "run": run, "rollout": rollout}


def test_a_revision_that_is_not_serving_rolls_back(cluster):
    cluster.up().agents("a")
    project = {"kind": "Project", "name": "default", "grants": ["root"]}
    cluster.apply(project, cart("SERVING"))
    (before,) = cluster.list("instances")

    failed = cluster.apply(cart("NOT_SERVING", deadline="8s"), status=1)

    assert 'the gRPC service "cart" is NOT_SERVING' in failed.stdout + failed.stderr
    assert cluster.rollout()["state"] == "rolled_back"
    assert [each["name"] for each in cluster.list("instances") if each["ready"]] == [before["name"]]
