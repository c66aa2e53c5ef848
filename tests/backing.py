"""A PostgreSQL and a Redis of our own, on loopback. Use each in `with`.

`python -m tests.backing COMMAND...` runs a command with BERTH_TEST_DATABASE_URL set to one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import redis

from tests.processes import free_port, until
from tests.programs import need

# Commits still outlast a crash of PostgreSQL, though not one of the machine.
THROW_AWAY = ("fsync=off", "full_page_writes=off")


class Postgres:
    def __init__(self, settings=()):
        self.settings = settings
        self.programs = Path(need("pg_ctl")).resolve().parent
        self.port = free_port()
        self.url = f"postgres://berth@127.0.0.1:{self.port}/postgres"
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        self.folder = tempfile.mkdtemp(prefix="berth-postgres-")
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "-D", "data", "-U", "berth", "--auth=trust", "--encoding=UTF8", "--no-sync"
        )
        self.control("start")
        return self

    def __exit__(self, *_):
        self.control("stop", "--mode=immediate")
        shutil.rmtree(self.folder)

    def control(self, *action):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        options += "".join(f" -c {each}" for each in self.settings)
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "--wait", *action)

    def replicate(self):
        """Make a replica that gets none of the later commits."""
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "berth"]
        self._run("pg_basebackup", *address, "-D", "replica", "--checkpoint=fast", "--no-sync")

    def fail_over(self):
        self.control("stop", "--mode=immediate")
        shutil.rmtree(data := Path(self.folder, "data"))
        Path(self.folder, "replica").rename(data)
        self.control("start")

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, stdout=subprocess.DEVNULL, check=True
        )


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, host="127.0.0.1")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([need("redis-server"), *options], stdout=subprocess.DEVNULL)
        until(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


if __name__ == "__main__":
    with Postgres([*THROW_AWAY, "max_connections=300"]) as postgres:  # for all workers' servers
        url = {"BERTH_TEST_DATABASE_URL": postgres.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | url).returncode)
