import pytest

from tests.agent.harness import eventually, revision


def migration(script, timeout=60):
    return revision(
        command=["false"],
        root=True,  # so that it may count its runs in the test's folder
        release={"command": ["sh", "-c", script], "timeout": timeout},
        env={"KEY": {"secret": "key"}},
        secrets={"key": "hunter2"},
    )


@pytest.mark.parametrize(
    ("script", "state", "exit", "output"),
    [
        ("sleep 99 & echo $BERTH_REVISION $KEY", "succeeded", 0, "1 *******\n"),
        ("echo no such table; exit 4", "failed", 4, "no such table\n"),
        ("echo slow; exec sleep 99", "failed", None, "slow\nIt did not finish within 0.5s."),
    ],
)
def test_a_release_runs_once(server, agent, tmp_path, script, state, exit, output):
    timeout = 0.5 if exit is None else 60
    server.release(migration(f"echo ran >> {tmp_path}/runs; {script}", timeout=timeout))
    expected = {"id": "release-1", "state": state, "exit": exit, "output": output}
    assert server.released(state) == expected

    agent.restart()

    assert server.released(state) == expected
    assert (tmp_path / "runs").read_text() == "ran\n"
    assert agent.pids() == []


def test_a_release_outlives_the_agent(server, agent, tmp_path):
    script = f"echo ran >> {tmp_path}/runs; until [ -e {tmp_path}/go ]; do sleep 0.01; done"
    server.release(migration(script))
    eventually((tmp_path / "runs").exists)

    agent.restart()
    server.released("running")
    (tmp_path / "go").touch()

    server.released("succeeded")
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_an_interrupted_release_is_unknown_and_not_run_again(server, agent, tmp_path):
    server.release(migration(f"echo ran >> {tmp_path}/runs; exec sleep 99"))
    eventually(lambda: (tmp_path / "runs").exists() and (tmp_path / "runs").read_text())

    agent.close()
    agent.restart()

    assert server.released("unknown")["output"] == "It was interrupted, and is not run again."
    assert (tmp_path / "runs").read_text() == "ran\n"
