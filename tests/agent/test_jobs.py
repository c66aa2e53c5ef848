"""What the agent does for a job beyond a release command."""

from tests.agent.harness import eventually, revision

TRAPPED = "trap 'echo cleaned up; exit' TERM; touch {}/began; while :; do sleep 0.05; done"


def task(script, timeout=60):
    release = {"command": ["sh", "-c", script], "timeout": timeout}
    ordered = revision(command=["false"], root=True, release=release)  # root, for the test's folder
    ordered["run"]["release"]["is_job"] = True
    return ordered


def test_a_cancelled_task_gets_its_stop_signal(server, agent, tmp_path):
    server.release(task(TRAPPED.format(tmp_path)))
    eventually((tmp_path / "began").exists)

    server.release(task(TRAPPED.format(tmp_path)), cancel=True)

    assert server.released("cancelled")["output"].endswith("cleaned up\nIt was cancelled.")
    assert agent.pids() == []


def test_a_task_that_is_cancelled_first_never_starts(server, agent, tmp_path):
    server.release(task(f"touch {tmp_path}/began"), cancel=True)

    server.released("cancelled")

    assert not (tmp_path / "began").exists()


def test_a_task_ends_by_its_timeout_while_its_agent_is_dead(server, agent, tmp_path):
    hanging = task(f"touch {tmp_path}/began; sleep 99", timeout=1)
    hanging["run"]["stop"]["timeout"] = 0
    server.release(hanging)
    eventually((tmp_path / "began").exists)

    agent.kill()

    eventually(lambda: agent.pids() == [])


def test_a_restarted_agent_reports_a_task_that_the_orders_no_longer_name(server, agent, tmp_path):
    script = f"touch {tmp_path}/began; until [ -e {tmp_path}/end ]; do sleep 0.05; done"
    server.release(task(script) | {"job": "backup", "task": "release-1"})
    eventually((tmp_path / "began").exists)
    with server.changing():
        server.releases.clear()

    agent.restart()

    assert server.reports[-1].get("jobs") == {"release-1": "shop/backup"}
    (tmp_path / "end").touch()
    server.until(lambda report: "jobs" not in report)
