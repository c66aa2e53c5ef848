import functools
import os
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from dashboard import datadir
from placement import clock
from placement.agent_api import ordered_revisions
from placement.models import Installation
from placement.store import usage
from tests.harness import Harness
from tests.processes import Cluster
from tests.programs import need

DATABASE_FIXTURES = {"db", "transactional_db", "cluster", "server"}
LONGEST = {"test_seeds.py", "test_peers.py", "test_faults.py", "test_real_traefik.py"}
SLOW = {"system", "upgrade", "browser", "traffic", "safety"}
START_FROM_NOTHING = {"test_first_run.py", "test_run_as_root.py", "test_promises.py"}
# Unlike the `migrate` command, this sends no signal, so no installation is made.
MIGRATE = """
import django
django.setup()
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
executor = MigrationExecutor(connection)
executor.migrate(executor.loader.graph.leaf_nodes())
connection.close()
"""


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if DATABASE_FIXTURES & set(item.fixturenames) and item.path.parent.name != "agent":
            item.add_marker("database")
    yield
    # The longest files go first, so that no worker is left with one while the others are idle.
    items.sort(key=lambda item: (item.path.name not in LONGEST, item.path.parent.name not in SLOW))


@pytest.fixture(autouse=True)
def no_known_revisions(monkeypatch):
    """Rows get the same ids and versions in each test."""
    monkeypatch.setattr(ordered_revisions, "_known", ordered_revisions.Known())


@pytest.fixture
def berth(db, monkeypatch, caplog):
    harness = Harness()
    # Rows get the same ids in each test, so none may find the samples of the one before.
    for samples in (usage.LATEST, usage.HISTORY):
        monkeypatch.setattr(samples, "_memory", {})
    monkeypatch.setattr(clock, "monotonic", lambda: harness.now)
    monkeypatch.setattr(clock, "database_time", lambda: harness.now + harness.clock_error)
    monkeypatch.setattr(clock, "setting", clock.Setting(offset=0, steps=0))
    Installation.objects.update(scheduled_at=harness.now)
    yield harness
    # The scheduler survives a pass that raises, so look for one here.
    assert not [
        r.exc_text
        for r in caplog.get_records("call")
        if r.name.endswith(("scheduler.queue", "scheduler.jobs"))
    ]


@pytest.fixture(scope="session")
def empty_tables(tmp_path_factory):
    """Gives a migrated SQLite file that belongs to no installation yet. It is made on first use."""

    @functools.cache
    def make():
        folder = tmp_path_factory.mktemp("empty-tables")
        settings = {"BERTH_DATA_DIR": str(folder), "DJANGO_SETTINGS_MODULE": "dashboard.settings"}
        subprocess.run([sys.executable, "-c", MIGRATE], env=os.environ | settings, check=True)
        return folder / datadir.DATABASE_FILE

    return make


@pytest.fixture
def cluster(request, tmp_path, empty_tables):
    """Nothing runs until `cluster.up()`."""
    with Cluster(tmp_path) as cluster:
        if request.path.name not in START_FROM_NOTHING:
            cluster.empty_tables = empty_tables
        yield cluster


@pytest.fixture
def page():
    """A page in the machine's Chromium."""
    chromium = need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()
