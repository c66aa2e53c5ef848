import pytest

from tests.backing import THROW_AWAY, Postgres, Redis
from tests.balancer import put_behind_nginx
from tests.processes import Cluster


@pytest.fixture(scope="session")
def postgres():
    with Postgres(THROW_AWAY) as postgres:
        yield postgres


@pytest.fixture
def scaled(postgres, tmp_path):
    """Two web processes and two workers, on PostgreSQL and Redis, behind nginx."""
    with (
        Redis() as redis,
        Cluster(tmp_path, database=postgres.url, BERTH_BROKER_URL=redis.url) as cluster,
    ):
        cluster.redis = redis
        yield put_behind_nginx(cluster.scale_out(webs=2, workers=2))
