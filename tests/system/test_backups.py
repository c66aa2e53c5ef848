import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest

from tests.processes import Cluster, hello, until

SECRET = {"kind": "Secret", "name": "db", "value": "from a secret"}
FROM_SECRET = {"env": {"VERSION": {"secret": "db"}}}


@pytest.fixture
def sqlite(tmp_path):
    with Cluster(tmp_path / "sqlite", database="") as cluster:
        yield cluster


def succeed(cluster, *arguments):
    done = cluster.run(*arguments, "--data", cluster.data)
    assert done.returncode == 0, done.stderr
    return done.stdout


def held(cluster):
    return cluster.api.get("restore/").raise_for_status().json()


def test_a_restored_server_stops_nothing_until_an_administrator_resumes(cluster):
    cluster.up().agents("a")
    cluster.apply(SECRET, hello(count=2, run=FROM_SECRET))
    succeed(cluster, "backup", "berth.zip")
    assert stat.S_IMODE((cluster.folder / "berth.zip").stat().st_mode) == 0o600
    cluster.apply(hello(version=2), hello("later", count=1))
    assert "already running" in cluster.run("restore", "berth.zip", "--data", cluster.data).stderr
    cluster.stop("server")
    stops = cluster.log("a").count(": stopped")

    assert "before-restore" in succeed(cluster, "restore", "berth.zip")
    cluster.up()

    until(lambda: held(cluster)["differences"][0]["heard"])
    unknown = ["default/later-1", "default/web-2", "default/web-3"]
    difference = {"host": "a", "heard": True, "unknown": unknown, "missing": ["default/web-1"]}
    assert held(cluster) == {"held": True, "differences": [difference | {"address": None}]}
    assert cluster.log("a").count(": stopped") == stops

    cluster.api.post("restore/resume/").raise_for_status()
    until(
        lambda: (
            {(each["revision"], each["ready"]) for each in cluster.list("instances")} == {(1, True)}
        )
    )
    assert cluster.versions() == ["from a secret"] * 2
    assert "later-1: stopped" not in cluster.log("a")


def stored_instances(cluster):
    """Usage is measured afresh, so no backup holds it."""
    return [each | {"usage": None} for each in cluster.list("instances")]


def test_an_installation_moves_from_sqlite_to_postgresql(sqlite, postgres, tmp_path):
    sqlite.up().agents("a")
    sqlite.apply(
        SECRET,
        hello(count=2, run=FROM_SECRET),
        {"kind": "Host", "name": "b", "labels": {"v": "007"}},
    )
    before = sqlite.run("export").stdout, sqlite.list("events"), stored_instances(sqlite)
    sqlite.stop("server")
    succeed(sqlite, "backup", tmp_path / "berth.zip")

    with Cluster(tmp_path / "moved", database=postgres.url, BERTH_URL=sqlite.url) as moved:
        moved.port, moved.url = sqlite.port, sqlite.url
        succeed(moved, "restore", tmp_path / "berth.zip")
        moved.up()
        until(lambda: held(moved) == {"held": True, "differences": []})
        assert (
            moved.run("export").stdout,
            moved.list("events")[1:],
            stored_instances(moved),
        ) == before

        moved.api.post("restore/resume/").raise_for_status()
        moved.apply(hello(count=3, run=FROM_SECRET))

        assert moved.versions() == ["from a secret"] * 3
        assert ": stopped" not in sqlite.log("a")


def edit(cluster, *statements):
    with closing(sqlite3.connect(cluster.data / "berth.sqlite3")) as database, database:
        for statement in statements:
            database.execute(statement)


def test_old_data_is_backed_up_before_it_is_migrated_and_newer_data_is_refused(sqlite):
    sqlite.up().apply({"kind": "Host", "name": "a"})
    sqlite.stop("server")
    edit(
        sqlite, "DROP TABLE django_session", "DELETE FROM django_migrations WHERE app = 'sessions'"
    )

    sqlite.up().stop("server")
    (backup,) = (sqlite.data / "backups").glob("before-upgrade-*")
    succeed(sqlite, "restore", backup)
    assert [host["name"] for host in sqlite.up().list("hosts")] == ["a"]

    sqlite.stop("server")
    edit(
        sqlite,
        "INSERT INTO django_migrations VALUES (9999, 'placement', '9999_next', '2030-01-01')",
    )
    refused = sqlite.run("up", "--data", sqlite.data, "--port", 0)
    assert (refused.returncode, "newer Berth" in refused.stderr) == (1, True)


def test_what_is_not_a_backup_is_refused(sqlite):
    zipfile.ZipFile(sqlite.folder / "other.zip", "w").close()
    (sqlite.folder / "text.zip").write_text("hello")

    refusals = [sqlite.run("restore", name).stderr for name in ("other.zip", "text.zip")]

    assert ["is not a Berth backup" in refusal for refusal in refusals] == [True, True]
    assert "no installation" in sqlite.run("backup", "berth.zip").stderr
