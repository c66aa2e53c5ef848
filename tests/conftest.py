import gc
import tempfile

import pytest
from django.db import connection

from placement import clock
from placement.agent_api import ordered_revisions
from placement.models import Installation
from placement.store import cache, usage
from tests.empty_tables import EmptyTables
from tests.harness import Harness
from tests.processes import Cluster
from tests.warm_cache import WarmCache

DATABASE_FIXTURES = {"db", "transactional_db", "cluster", "server"}
# These check what the agent, Chromium or a proxy does with the server's answers. Other tests get
# those answers from PostgreSQL, so `make test-postgres` does not run these again.
ABOUT_OTHER_PROGRAMS = {
    *("agent", "browser", "test_peers.py", "test_certificates.py"),
    *("test_nginx.py", "test_recipes.py", "test_real_application.py"),
}
# At most one for each worker, since a worker that gets a second keeps it waiting.
LONGEST = {
    *("test_seeds.py", "test_peers.py", "test_faults.py", "test_real_traefik.py"),
    *("test_demo_patching.py", "test_host_identity.py"),
}
SLOW = {
    *("system", "upgrade", "browser", "traffic", "safety"),
    *("agent", "api", "cli", "jobs", "simulation", "troubleshooting"),
}
START_FROM_NOTHING = {
    *("test_first_run.py", "test_run_as_root.py", "test_promises.py", "test_scaled_out.py"),
}
EMPTY_TABLES = pytest.StashKey[EmptyTables]()

# With Python's own thresholds, a tenth of the time goes to collecting garbage.
gc.set_threshold(50_000, 20, 20)


def pytest_configure(config):
    """All workers share one `EmptyTables`, so a run migrates only once."""
    if hasattr(config, "workerinput"):
        config.stash[EMPTY_TABLES] = EmptyTables(config.workerinput["empty_tables"])
    else:
        config.stash[EMPTY_TABLES] = EmptyTables(tempfile.mkdtemp(prefix="berth-tables-"))
        config.add_cleanup(config.stash[EMPTY_TABLES].remove)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["empty_tables"] = str(node.config.stash[EMPTY_TABLES].folder)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        names = {item.path.name, item.path.parent.name}
        if DATABASE_FIXTURES & set(item.fixturenames) and not names & ABOUT_OTHER_PROGRAMS:
            item.add_marker("database")
    yield
    # The longest files go first, so that no worker is left with one while the others are idle.
    items.sort(key=lambda item: (item.path.name not in LONGEST, item.path.parent.name not in SLOW))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def no_known_revisions(monkeypatch):
    """Rows get the same ids and versions in each test."""
    monkeypatch.setattr(ordered_revisions, "_known", ordered_revisions.Known())


@pytest.fixture
def berth(db, monkeypatch, caplog):
    monkeypatch.setattr(cache, "_cache", cache.Cache())
    warm = WarmCache()
    harness = Harness(warm.catch_up)
    # Rows get the same ids in each test, so none may find the samples of the one before.
    for samples in (usage.LATEST, usage.HISTORY):
        monkeypatch.setattr(samples, "_memory", {})
    monkeypatch.setattr(clock, "monotonic", lambda: harness.now)
    monkeypatch.setattr(clock, "database_time", lambda: harness.now + harness.clock_error)
    monkeypatch.setattr(clock, "setting", clock.Setting(offset=0, steps=0))
    Installation.objects.update(scheduled_at=harness.now)
    with connection.execute_wrapper(warm):
        yield harness
    # The scheduler survives a pass that raises, so look for one here.
    assert not [
        r.exc_text
        for r in caplog.get_records("call")
        if r.name.endswith(("scheduler.queue", "scheduler.jobs"))
    ]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings, pytestconfig):
    """Django finds this worker's database migrated already."""
    with pytestconfig.stash[EMPTY_TABLES].in_test_database():
        yield


@pytest.fixture(scope="module", autouse=True)
def _servers_start_migrated(request):
    from_nothing = request.path.name in START_FROM_NOTHING
    Cluster.empty_tables = None if from_nothing else request.config.stash[EMPTY_TABLES]


@pytest.fixture
def cluster(tmp_path):
    """Nothing runs until `cluster.up()`."""
    with Cluster(tmp_path) as cluster:
        yield cluster
