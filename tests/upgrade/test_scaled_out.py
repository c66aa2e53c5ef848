"""The released processes cannot use a migrated database, so the new ones must wait for them."""

from tests.backing import Postgres, Redis
from tests.processes import BERTH, Cluster, get, until
from tests.upgrade.released import unpack_release

WAITS = "The upgrade waits for every older web and worker process"


def test_new_processes_migrate_only_once_the_old_ones_have_stopped(tmp_path):
    released = unpack_release(tmp_path / "release")
    with (
        Postgres() as postgres,
        Redis() as redis,
        Cluster(tmp_path, berth=released, database=postgres.url) as cluster,
    ):
        cluster.env["BERTH_BROKER_URL"] = redis.url
        cluster.scale_out(webs=1, workers=1)
        cluster.berth = BERTH

        cluster.worker(1)
        cluster.worker(2)

        until(lambda: WAITS in cluster.log("worker-1") + cluster.log("worker-2"))
        documents = [{"kind": "Host", "name": "a"}, {"kind": "Service", "name": "web", "count": 1}]
        cluster.api.post("apply/", json=documents).raise_for_status()
        until(lambda: cluster.list("instances"))
        cluster.stop("worker-0")
        assert get(f"{cluster.url}/healthz").is_success
        assert not (cluster.data / "backups").exists()

        cluster.stop("server")

        until(lambda: all("running" in cluster.log(f"worker-{n}") for n in (1, 2)))
        assert [each["name"] for each in cluster.up(command="web").list("instances")] == ["web-1"]
        assert len(list(cluster.data.glob("backups/before-upgrade-*"))) == 1
