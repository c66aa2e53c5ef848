"""A migrated database that belongs to no installation yet, for servers and tests to start from."""

import fcntl
import functools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connection

from dashboard import datadir

POSTGRES = os.environ.get("BERTH_TEST_DATABASE_URL")
# Unlike the `migrate` command, this sends no signal, so no installation is made.
MIGRATE = """
import gc
gc.disable()
import django
django.setup()
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
executor = MigrationExecutor(connection)
executor.migrate(executor.loader.graph.leaf_nodes())
connection.close()
"""
ADD_ADMINISTRATOR = """
INSERT INTO auth_user (
    username, password, is_superuser, is_staff, is_active, first_name, last_name, email, date_joined
) VALUES ('admin', '{hashed}', true, true, true, '', '', '', CURRENT_TIMESTAMP)
"""


class EmptyTables:
    """Each kind is made on first use, by one of the processes that share the folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.template = self.folder.name  # a database's name

    def copy_to(self, cluster):
        """A database that has tables is left as it is."""
        password = cluster.env["BERTH_ADMIN_PASSWORD"]
        if not cluster.postgres:
            cluster.data.mkdir(0o700)
            file = shutil.copy(self._sqlite_file(), cluster.data)
            with closing(sqlite3.connect(file)) as database, database:
                _add_administrator(database, password)
        elif not _has_tables(url := _url(cluster.postgres, cluster.database)):
            template = self._postgres_template(cluster.postgres)
            _sql(cluster.postgres, f"DROP DATABASE {cluster.database}")
            _sql(cluster.postgres, f'CREATE DATABASE {cluster.database} TEMPLATE "{template}"')
            with psycopg.connect(url) as database:
                _add_administrator(database, password)

    @contextmanager
    def in_test_database(self):
        """Enter it before Django makes the database for this process's tests."""
        if POSTGRES:
            connection.settings_dict["TEST"]["TEMPLATE"] = self._postgres_template(POSTGRES)
            yield
            return
        # A database in memory lasts as long as any connection to it.
        with closing(sqlite3.connect(connection.creation._get_test_db_name(), uri=True)) as memory:
            with closing(sqlite3.connect(self._sqlite_file())) as file:
                file.backup(memory)
            yield

    def remove(self):
        if POSTGRES:
            _sql(POSTGRES, f'DROP DATABASE IF EXISTS "{self.template}"')
        shutil.rmtree(self.folder)

    def _sqlite_file(self):
        with self._alone():
            if not (file := self.folder / datadir.DATABASE_FILE).exists():
                self._migrate("")
        return file

    def _postgres_template(self, server):
        with self._alone():
            if not _sql(server, "SELECT FROM pg_database WHERE datname = %s", self.template):
                _sql(server, f'CREATE DATABASE "{self.template}"')
                self._migrate(_url(server, self.template))
        return self.template

    @contextmanager
    def _alone(self):
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _migrate(self, url):
        settings = {
            "BERTH_DATA_DIR": str(self.folder),
            "BERTH_DATABASE_URL": url,
            "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        }
        subprocess.run([sys.executable, "-c", MIGRATE], env=os.environ | settings, check=True)


def _add_administrator(database, password):
    """As the first run would, which takes each server 0.3 s to hash the password."""
    if password:
        database.execute(ADD_ADMINISTRATOR.format(hashed=_hashed(password)))


@functools.cache
def _hashed(password):
    hasher = PBKDF2PasswordHasher()
    return hasher.encode(password, hasher.salt())


def _url(server, database):
    return urlsplit(server)._replace(path=f"/{database}").geturl()


def _sql(url, statement, *values):
    """Gives the number of rows."""
    with psycopg.connect(url, autocommit=True) as database:
        return database.execute(statement, values).rowcount


def _has_tables(url):
    return _sql(url, "SELECT FROM pg_tables WHERE schemaname = 'public'") > 0
