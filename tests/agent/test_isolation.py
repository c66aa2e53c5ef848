"""An agent that is root, with its folder below one that only root may enter."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from placement.agent.bundle import zipapp_bytes
from placement.agent.system import users
from tests.agent.harness import AGENT, eventually, get, revision, shell
from tests.programs import need

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")

APP = """
import os, pathlib, time
for folder in (os.environ["BERTH_DATA"], os.getcwd(), os.environ["HOME"]):
    pathlib.Path(folder, "written").write_text("yes\\n")
time.sleep(99)
"""


def test_ordinary_programs_work_below_a_closed_folder(server, agent, tmp_path):
    need("/usr/bin/python3")
    command = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "${PORT}"]
    server.run(revision(command=command, port="auto", health={"http": "/"}, files={"a": "served"}))
    server.run(
        revision(command=["python3", "app.py"], files={"app.py": APP}, stateful=True), "db-1"
    )

    assert get(server.seen(state="ready")["port"], "/a") == "served"
    assert agent.file("written", "db-1") == "yes"
    assert (agent.data / "data/shop/db-1/written").read_text() == "yes\n"
    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_where_the_agent_may_not_mount_the_log_says_what_will_not_work(server, make_agent):
    make_agent(program=[need("setpriv"), "--bounding-set=-sys_admin", *AGENT]).start()

    server.run(shell("cat a; cat $HOME/a 2>/dev/null", files={"a": "relative"}))

    output = server.failed()["output"]
    assert output.startswith("berth: only relative paths will work here.")
    assert output.endswith("elsewhere.\nrelative")


@pytest.fixture(params=["closed", "open"])
def folder(request, tmp_path):
    """In an open one, nothing but the permissions inside it keeps projects apart."""
    if request.param == "closed":
        yield tmp_path
        return
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        yield Path(path)


def test_a_project_reads_neither_the_credential_nor_anothers_files(server, folder, make_agent):
    agent = make_agent(data=folder / "agent").start()
    script = "echo x > $BERTH_DATA/rows; echo $$ > pid; exec sleep 99"
    server.run(
        shell(script, project="bank", stateful=True, artifact=server.offer("a", b"")), "db-1"
    )
    pid = agent.file("pid", "db-1")
    paths = [path for path in agent.data.rglob("*") if path.is_file()]
    paths += [f"/proc/{pid}/environ", f"/proc/{pid}/cwd/pid", f"/proc/{agent.process.pid}/environ"]
    attempt = (
        "for f in own $PATHS; do cat $f >/dev/null 2>&1 && echo $f; done > a; mv a read; sleep 99"
    )

    server.run(shell(attempt, env={"PATHS": " ".join(map(str, paths))}, files={"own": ""}))

    assert agent.file("read") == "own"
    assert agent.data / "host.json" in paths


def test_every_command_of_a_project_runs_as_its_user(server, agent):
    def who(name):
        return f"echo $(id -u) $(id -G) > {name}"

    shop = shell(
        who("main") + "; exec sleep 99",
        health={"command": ["sh", "-c", who("health")]},
        ok_to_stop=["sh", "-c", who("guard")],
        release={"command": ["sh", "-c", who("/dev/stdout")]},
    )
    server.run(shop)
    server.release(shop)
    server.run({**shop, "project": "bank"}, "web-2")
    server.run({**shop, "run": {**shop["run"], "root": True}}, "web-3")
    server.seen(state="ready")
    server.ask()

    uid, group = agent.file("main").split()
    assert int(uid) == int(group) > 60_000
    assert agent.file("health") == agent.file("guard") == f"{uid} {uid}"
    assert server.released("succeeded")["output"] == f"{uid} {uid}\n"
    assert agent.file("main", "web-2").split()[0] not in ("0", uid)
    assert agent.file("main", "web-3").split()[0] == "0"


def test_links_planted_by_an_instance_are_not_followed(server, agent, tmp_path):
    (victim := tmp_path / "victim").mkdir()
    (victim / "file").write_text("untouched")
    plant = f"ln -sf {victim}/file conf; ln -s {victim} .; ln -s {victim} $BERTH_DATA; exit 1"
    server.run(shell(plant, files={"conf": "overwritten"}, stateful=True))
    server.seen(failures=2)

    for root in (True, False):  # its data changes hands each time
        server.run(shell("touch $BERTH_DATA/rows && exec sleep 99", stateful=True, root=root))
        assert "failures" not in server.seen(state="ready")
    eventually(lambda: not list((agent.data / "trash").iterdir()))

    assert (victim / "file").read_text() == "untouched"
    assert {path.stat().st_uid for path in (victim, victim / "file")} == {0}


def test_a_program_out_of_the_users_reach_says_so(server, make_agent, tmp_path):
    program = shutil.copy(sys.executable, tmp_path / "private-tool")
    make_agent(env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}).start()

    server.run(revision(command=["private-tool"]))
    server.run(revision(command=[str(program)]), "web-2")

    for instance in ("web-1", "web-2"):
        message = server.failed(instance)["message"]
        assert f"who may not enter {users.closed_parent(program)}. Install it where" in message


def test_an_agent_that_is_not_root_runs_instances_as_itself(server, make_agent):
    with tempfile.TemporaryDirectory() as path:
        os.chown(path, 61_234, 61_234)
        (program := Path(path, "agent.pyz")).write_bytes(zipapp_bytes())
        user = {"user": 61_234, "group": 61_234, "extra_groups": [], "cwd": path}
        agent = make_agent(
            data=Path(path, "a"), program=[need("/usr/bin/python3"), program], **user
        )
        with contextlib.closing(agent.start()):
            server.run(shell("mkdir -p a/b; chmod 0 a; (setsid sleep 99 &); id -u > uid; sleep 99"))
            assert agent.file("uid") == "61234"
            agent.restart()

            server.stop()

            server.seen(state="gone")
            assert agent.pids() == []
            eventually(lambda: not list((agent.data / "trash").iterdir()))


def test_projects_whose_ids_clash_get_different_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(users, "WIDE", range(61_000, 61_003))

    ids = [users.project_uid(tmp_path / "users.json", name) for name in "abcabc"]

    assert sorted(ids[:3]) == [61_000, 61_001, 61_002]
    assert ids[3:] == ids[:3]
