"""The stack of examples/, on a real PostgreSQL, Redis and gunicorn."""

import shutil
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.processes import free_port, get, post, until
from tests.programs import need
from tests.servers import serving

EXAMPLES = Path(__file__).parents[2] / "examples"
PASSWORD = "a-password-for-the-database"
ENVIRONMENTS = ("staging", "prod")


@pytest.fixture
def backups():
    """The address of a server that takes uploads, and the files that it has got."""
    files = {}

    class Uploads(BaseHTTPRequestHandler):
        def do_PUT(self):
            files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201)
            self.end_headers()

    with serving(Uploads) as url:
        yield SimpleNamespace(url=url, files=files)


class Shop:
    """A checkout of the example, and the project that it is deployed to."""

    def __init__(self, cluster, project, backups):
        self.cluster, self.project = cluster, project
        self.folder = shutil.copytree(EXAMPLES / "stack", cluster.folder / project)
        self.variables = {
            "postgres_programs": Path(need("pg_ctl")).resolve().parent,
            "db_password": f"{PASSWORD}-{project}",
            "queue_password": "a-password-for-the-queue",
            "db_port": free_port(),
            "queue_port": free_port(),
            "backup_url": f"{backups.url}/{project}",
            "web_count": 1,
            "min_ready": 0,
        }

    def run(self, *arguments, status=0):
        done = self.cluster.run("--project", self.project, *arguments)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def release(self, version, changed=(), status=0):
        shutil.copytree(EXAMPLES / "stack/app", self.folder / "app", dirs_exist_ok=True)
        for name, text in {"VERSION": str(version), **dict(changed)}.items():
            (self.folder / "app" / name).write_text(text)
        return self.run(
            *("apply", "--wait", "-f", self.folder, "--var-file", EXAMPLES / "stack.vars.yaml"),
            *(f"--var={name}={value}" for name, value in self.variables.items()),
            status=status,
        )

    def list(self, kind, **filters):
        return self.cluster.list(kind, project=self.project, **filters)

    def versions(self, item):
        """Of web, and of the worker that stores an order."""
        (web,) = self.list("instances", service="web")
        url = f"http://{web['address']}:{web['port']}"
        post(f"{url}/{item}").raise_for_status()
        orders = until(lambda: get(f"{url}/orders").text.partition(f"/{item}|")[2], 20, 0.2)
        return get(url).text, orders.strip()


def test_a_whole_stack_is_deployed_released_taken_back_and_promoted(cluster, backups):
    for program in ("redis-server", "psql", "gunicorn", "curl"):
        need(program)
    cluster.up().agents("a")
    cluster.apply(
        *({"kind": "Project", "name": name} for name in ENVIRONMENTS),
        {"kind": "HostGroup", "name": "all", "selector": "", "projects": list(ENVIRONMENTS)},
        {"kind": "Host", "name": "a", "shared": True},
    )
    staging, prod = (Shop(cluster, name, backups) for name in ENVIRONMENTS)

    for shop in (staging, prod):
        shop.release(1)
        assert shop.versions("hat") == ("1", "1")
        assert not any(each["failures"] for each in shop.list("instances"))

    staging.release(2)
    assert staging.versions("scarf") == ("2", "2")

    said = staging.release(3, {"migrate.sql": "ALTER TABLE nothing ADD size int"}, status=1)
    assert 'relation "nothing" does not exist' in said
    assert staging.versions("sock") == ("2", "2")

    staging.release(4, {"work": "#!/bin/sh\necho $DATABASE_URL; exit 1"}, status=1)
    undo, web = staging.list("rollouts", service="web")[:2]
    assert (undo["kind"], undo["state"], web["state"]) == ("undo", "succeeded", "succeeded")
    assert staging.versions("boot") == ("2", "2")
    failures = cluster.api.get("services/worker/failures/", params={"project": "staging"})
    masked = "*" * len(staging.variables["db_password"])
    assert failures.json()["results"][0]["output"].startswith(f"postgres://shop:{masked}@")

    said = staging.run("job", "run", "backup", "--wait")
    ((path, dump),) = backups.files.items()
    assert said == f"Stored {path.removeprefix('/staging/')}\n"
    restored = subprocess.check_output([need("pg_restore"), "--file", "-"], input=dump)
    assert b"\t/hat\t1\n" in restored
    assert b"\t/boot\t2\n" in restored
    assert staging.run("run", "web", "--", "cat", "VERSION") == "2"

    promoting = cluster.run("promote", "shop", "--from", "staging", "--to", "prod", "--wait")
    assert promoting.returncode == 0, promoting.stdout + promoting.stderr
    assert prod.versions("glove") == ("2", "2")
