"""What users stored with the release opens whole: a data folder, a backup and agents' folders."""

import hmac
import json
import re
import zipfile
from types import SimpleNamespace

import httpx
import pytest

from tests.processes import get, until
from tests.upgrade import installation
from tests.upgrade.comparison import differences
from tests.upgrade.installation import AGENTS, FROZEN, sign_in
from tests.upgrade.intended import AFTER_RESTORING, AFTER_UPGRADING
from tests.upgrade.pages import open_every_page
from tests.upgrade.surroundings import surrounded_cluster

pytestmark = pytest.mark.database


@pytest.fixture(scope="module", params=["in place", "from a backup"])
def opened(request):
    """The current server on the release's data, and what it showed before any agent came."""
    restored, callers = request.param == "from a backup", installation.frozen_callers()
    with surrounded_cluster() as cluster:
        if restored:
            done = cluster.run("restore", FROZEN / "backup.zip", "--data", cluster.data)
            assert done.returncode == 0, done.stderr
        else:
            installation.place_server(cluster)
        cluster.up()
        if restored:  # a backup holds no sessions
            users = [name for name in callers if name.startswith("user ")]
            callers |= {name: sign_in(cluster, name.removeprefix("user ")) for name in users}
        else:
            until(lambda: not any(each["status"]["pending"] for each in cluster.list("services")))
        with httpx.Client() as client:
            found = [
                difference
                for (caller, route), before in installation.frozen_answers().items()
                for difference in differences(
                    route.partition("?")[0].rstrip("/"),
                    before,
                    installation.ask(client, cluster, callers[caller], route),
                )
            ]
        pages = open_every_page(cluster.url, callers["user admin"])
        yield SimpleNamespace(cluster=cluster, restored=restored, differences=found, pages=pages)
        assert "Traceback" not in cluster.log("server")


@pytest.fixture(scope="module")
def running(opened):
    """The same, once current agents have started in the release's folders."""
    cluster = opened.cluster
    installation.place_agents(cluster)
    cluster.agents(*AGENTS)
    if opened.restored:
        until(lambda: cluster.api.get("restore/").json()["differences"] == [])
        cluster.api.post("restore/resume/").raise_for_status()
    before = {each["name"]: each["port"] for each in frozen("instances")}
    until(
        lambda: all(  # a new port shows that the report is a new one
            each["ready"] and (not each["port"] or each["port"] != before.get(each["name"]))
            for each in cluster.list("instances")
        )
    )
    return cluster


def frozen(kind):
    return installation.frozen_answers()["token admin", f"{kind}/?limit=1000"]["results"]


def act(cluster, route):
    answer = cluster.api.post(route)
    assert answer.is_success, answer.text


def wait_for(cluster, service, outcome, project="default"):
    route = f"services/{service}/wait/?project={project}"
    until(lambda: cluster.api.get(route).json()["outcome"] == outcome)


def test_all_that_the_release_showed_is_still_there(opened):
    intended = AFTER_UPGRADING + (AFTER_RESTORING if opened.restored else [])

    unintended = [d for d in opened.differences if not any(each.covers(d) for each in intended)]
    unused = [each.paths for each in intended if not any(map(each.covers, opened.differences))]

    assert not unintended, "\n".join(map(repr, unintended))
    assert opened.restored or unused == []


def test_every_page_opens(opened):
    failed = {path: status for path, status in opened.pages.items() if status != 200}

    assert failed.pop("/services/default/deleted/", 404) == 404  # its history links to it
    assert failed == {}
    assert opened.pages.keys() >= {"/rollouts/15/?moment=1", "/services/shop/proxy/edit/"}


def test_applying_the_releases_documents_again_changes_nothing(opened):
    export = installation.frozen_answers()["token admin", "export/?instances=true"]
    documents = [each for each in export if each["kind"] != "Instance"]

    answer = opened.cluster.api.post("apply/", json=documents)

    assert answer.is_success, answer.text
    assert [each for each in answer.json()["results"] if each["outcome"] != "unchanged"] == []
    assert answer.json()["rollouts"] == []


def test_passwords_work_except_a_disabled_users(opened):
    assert [bool(sign_in(opened.cluster, name)) for name in ("olga", "dora")] == [True, False]


def test_the_data_is_backed_up_as_it_was_before_it_is_migrated(opened):
    def contents(path):
        with zipfile.ZipFile(path) as backup:
            lines = {name: backup.read(name).splitlines() for name in backup.namelist()}
        tables = {name: list(map(json.loads, rows)) for name, rows in lines.items()}
        tables["berth-backup.json"][0]["migrations"].sort()
        # Restoring into PostgreSQL changed these two when the data was frozen.
        del tables["placement_installation.jsonl"], tables["placement_agent.jsonl"]
        return tables

    made = [contents(path) for path in opened.cluster.data.glob("backups/*")]

    assert made == ([] if opened.restored else [contents(FROZEN / "backup.zip")])


def test_agents_start_the_same_instances_with_their_data(running):
    def placed(instances):
        stateful = [each for each in instances if each["service"] in ("db", "cache", "proxy")]
        return {each["name"]: (each["host"], each["revision"]) for each in stateful}

    def starts():
        files = running.folder.glob("*/data/**/starts")
        return {each.parent.name: each.read_text().splitlines() for each in files}

    until(lambda: sum(map(len, starts().values())) >= 10)

    assert placed(running.list("instances")) == placed(frozen("instances"))
    assert starts() == {
        "cache-1": ["cache-1 on alpha"] * 2,
        "cache-2": ["cache-2 on beta"] * 2,
        "db-1": ["db-1 on alpha"],  # it was scaled away
        "db-2": ["db-2 on beta"] * 2,
        "db-3": ["db-3 on alpha"] * 2,
        "deleted-1": ["deleted-1 on alpha"],
    }
    assert len(running.list("rollouts", project="default")) == len(
        [each for each in frozen("rollouts") if each["project"] == "default"]
    )
    logs = "".join(map(running.log, AGENTS))
    assert re.findall(r"(?:db|cache|proxy|unit|api)-\d+: stopped", logs) == []


def test_the_server_learns_of_every_folder_that_the_release_left(running):
    until(lambda: len([each for each in running.list("data") if each["size"]]) >= 6)

    listed = running.list("data", project="default")
    assert {each["instance"]: (each["host"], each["state"]) for each in listed}.items() >= {
        "cache-1": ("alpha", "in_use"),
        "cache-2": ("beta", "in_use"),
        "db-1": ("alpha", "found"),
        "db-2": ("beta", "in_use"),
        "db-3": ("alpha", "in_use"),
        "deleted-1": ("alpha", "found"),
    }.items()


def test_the_held_canary_can_be_promoted(running):
    def served(file):
        instances = running.list("instances", service="web")
        return sorted(get(f"http://127.0.0.1:{i['port']}/{file}").text for i in instances)

    def calls(path):
        return [each for each in running.outside if each.path == path]

    wait_for(running, "web", "approval")
    assert served("revision") == ["1", "1", "2"]
    assert running.api.get("discovery/traefik/").text.count("http://127.0.0.1:") == 3

    act(running, "services/web/promote/")

    wait_for(running, "web", "done")
    assert served("revision") == ["2"] * 3
    assert served("greeting") == ["grüezi\nsecond line"] * 3
    assert calls("/smoke"), "the gate is called with its login"
    call = until(lambda: calls("/hook/private"))[0]
    signed = call.headers["Berth-Timestamp"].encode() + b"." + call.body
    signature = hmac.digest(b"signing-key", signed, "sha256").hex()
    assert call.headers["Berth-Signature"] == f"sha256={signature}"


def test_the_paused_rollout_can_be_resumed(running):
    assert running.rollout("worker")["state"] == "paused"

    act(running, "services/worker/resume/")
    wait_for(running, "worker", "approval")
    act(running, "services/worker/promote/")

    wait_for(running, "worker", "done")
    assert [each["revision"] for each in running.list("instances", service="worker")] == [2, 2]


def test_a_new_instance_gets_the_artifact_with_its_login_and_the_rotated_secret(running):
    def log():
        return running.api.get("instances/api-3/logs/?project=shop").json().get("text")

    for artifact in (running.folder / "alpha/artifacts").iterdir():
        artifact.unlink()

    act(running, "services/api/adjustments/up/?project=shop")

    assert until(log).startswith("the key is ")
    assert "/api.sh" in [each.path for each in running.outside]
    (file,) = running.folder.glob("alpha/starts/shop.api-3.*/log")
    assert file.read_text() == "the key is second-key\n"
