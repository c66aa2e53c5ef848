"""A migrated database that belongs to no installation yet, for real servers to start from."""

import os
import shutil
import subprocess
import sys
import uuid
from urllib.parse import urlsplit

import psycopg

from dashboard import datadir

POSTGRES = os.environ.get("BERTH_TEST_DATABASE_URL")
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


class EmptyTables:
    """Each kind is made on first use."""

    def __init__(self, folder):
        self.folder, self.template = folder, None

    def copy_to(self, cluster):
        """A cluster on a PostgreSQL of the test's own, or that has tables, is left as it is."""
        if not cluster.postgres:
            cluster.data.mkdir(0o700)
            shutil.copy(self._sqlite_file(), cluster.data)
        elif cluster.postgres == POSTGRES and not _has_tables(cluster.database):
            _sql(f"DROP DATABASE {cluster.database}")
            _sql(f"CREATE DATABASE {cluster.database} TEMPLATE {self._postgres_template()}")

    def drop(self):
        if self.template:
            _sql(f"DROP DATABASE {self.template}")

    def _sqlite_file(self):
        if not (file := self.folder / datadir.DATABASE_FILE).exists():
            self._migrate("")
        return file

    def _postgres_template(self):
        if not self.template:
            name = f"empty_{uuid.uuid4().hex}"
            _sql(f"CREATE DATABASE {name}")
            self._migrate(_url(name))
            self.template = name
        return self.template

    def _migrate(self, url):
        settings = {
            "BERTH_DATA_DIR": str(self.folder),
            "BERTH_DATABASE_URL": url,
            "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        }
        subprocess.run([sys.executable, "-c", MIGRATE], env=os.environ | settings, check=True)


def _url(database):
    return urlsplit(POSTGRES)._replace(path=f"/{database}").geturl()


def _sql(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)


def _has_tables(database):
    with psycopg.connect(_url(database)) as connection:
        return connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchone()
