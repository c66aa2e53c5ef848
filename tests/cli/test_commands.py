import re
from pathlib import Path

import pytest

from dashboard.cli.commands import berth as tree
from dashboard.cli.kinds import KINDS
from placement import models
from placement.spec.writing import to_yaml
from tests.api.conftest import SAMPLES
from tests.harness import host, service

IMPORTS = Path(__file__).parents[1] / "importers" / "samples"
ESCAPE = "\x1b[2J\x1b]0;title\x07\x9b31m[red]\u202e"


def write(path, *documents):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(to_yaml(documents))


@pytest.fixture
def web(berth):
    berth.join("a", "b", zone="x")
    berth.join("c", zone="y")
    berth.deploy(service(count=3, scaling={"adjustments": [{"name": "up", "by": 2}]}))


def test_apply_reads_files_folders_and_standard_input(cli):
    write("fleet/a.yaml", host("a"))
    write("fleet/more/b.YML", host("b"))
    write("fleet/.github/ci.yaml", {"on": "push"})
    write("fleet/notes.txt", "words")
    write("c.yaml", host("c"))

    cli("apply -f fleet c.yaml -f -", stdin='[{"kind": "Host", "name": "d"}]')

    assert [each["name"] for each in cli("get hosts --json").json] == ["a", "b", "c", "d"]


@pytest.mark.parametrize("command", ["apply", "plan", "plan --state good.yaml"])
@pytest.mark.parametrize(
    ("document", "message"),
    [
        (service(count=1, cuont=1), 'cuont: Unknown field. Did you mean "count"?'),
        (service(count=1, placement={"hosts": ["nowhere"]}), "placement.hosts"),
    ],
)
def test_an_error_names_the_file_the_document_and_the_field(cli, command, document, message):
    write("good.yaml", host("a"))
    write("bad.yaml", host("b"), document)

    done = cli(f"{command} -f good.yaml -f bad.yaml --json", status=2)

    assert re.match(
        rf"bad.yaml, line \d+, column \d+ \(Service web\): {re.escape(message)}", done.err
    )
    assert (done.out, models.Host.objects.count()) == ("", 0)


def test_an_error_in_a_snapshot_names_the_snapshot(offline):
    write("state.yaml", {"kind": "Instance", "name": "web-1", "service": "web", "host": "a"})
    write("change.yaml", host("a"))

    assert offline("plan --state state.yaml -f change.yaml", status=2).err.startswith("state.yaml")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("apply", 2, "-f FILE"),
        ("apply -f missing.yaml", 2, "missing.yaml: No such file"),
        ("apply -f .", 2, "Holds no .yaml"),
        ("apply -f -", 2, "no documents"),
        ("aply", 2, "apply"),
        ("get hots", 2, 'Did you mean "hosts"?'),
        ("get host nowhere", 1, "Host nowhere does not exist."),
        ("get service shop/web", 2, "--project"),
        ("delete host ../tokens/1", 2, "is not a name"),
        ("delete instance web-1", 2, "cannot be deleted"),
        ("rollout status nothing", 1, "berth get services"),
        ("scale web up --timeout soon", 2, "--timeout"),
        ("host drain", 2, "Give hosts, or a selector."),
        ("get hosts --token wrong", 1, "Set BERTH_TOKEN"),
        ("--json up", 2, "after"),
    ],
)
def test_a_mistake_gets_advice(cli, line, status, message):
    assert message in cli(line, status=status).err


@pytest.mark.parametrize(
    ("setting", "run"),
    [
        ("web:run.env.VERSION=1.10", {"env": {"VERSION": "1.10"}}),
        ("Service/web:run.env.A\\.B=x=y:z", {"env": {"VERSION": "1", "A.B": "x=y:z"}}),
        ("web:run.command[0]=other", {"command": ["other"]}),
        ("web:run.command=[a, 007]", {"command": ["a", "007"]}),
        ("web:run.stop.signal=INT", {"stop": {"signal": "INT"}}),
    ],
)
def test_set_changes_one_field_of_one_document(cli, berth, setting, run):
    shared = "{command: [app], env: {VERSION: 1}}"
    Path("all.yaml").write_text(
        f"- {{kind: Service, name: web, count: 0, run: &run {shared}}}\n"
        "- {kind: Service, name: db, count: 0, run: *run}\n"
        "- {kind: RolloutPolicy, name: web}\n"
    )

    cli(["apply", "-f", "all.yaml", "--set", setting])

    untouched = {"command": ["app"], "env": {"VERSION": "1"}}
    assert berth.service("db").document().run.plain() == untouched
    assert berth.service().document().run.plain() == untouched | run


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("count=2", "Fits 2 documents"),
        ("wbe:count=2", 'Did you mean "web"?'),
        ("web:run.command[5]=x", "no such place"),
        ("web:count.deep=x", "no such place"),
        ("web:.=x", "no such place"),
        ("count", "Write it like"),
    ],
)
def test_set_refuses_to_guess(cli, setting, message):
    documents = service(count=0), service("db", count=0)

    assert message in cli.apply(*documents, options=f"--set {setting}", status=2).err


def test_a_loss_needs_yes_or_its_plan(web, cli, berth):
    write("typo.yaml", service(placement={"selector": "zone=y", "max_per_host": 1}))
    plan = cli("plan -f typo.yaml --json").json

    assert cli("apply -f typo.yaml --json", status=3).json == plan
    assert "--yes" in cli("apply -f typo.yaml", status=3).err
    cli("apply -f typo.yaml --plan other --yes", status=3)
    cli("delete service web", status=3)
    assert berth.service().document().placement.max_per_host is None

    cli(f"apply -f typo.yaml --plan {plan['id']} --wait", status=1)  # two stay unplaced
    assert berth.hosts() == ["c"]


def test_a_plan_is_stale_once_someone_else_has_changed_the_service(web, cli, berth):
    write("web.yaml", service(version=2))
    plan = cli("plan -f web.yaml --json").json
    berth.apply(service(version=3))

    cli(f"apply -f web.yaml --plan {plan['id']}", status=3)


def test_a_plan_reads_at_a_glance(web, cli):
    write("web.yaml", service(version=2, count=2, rollout={"max_unavailable": 2, "max_surge": 0}))

    lines = cli("plan -f web.yaml").out.splitlines()

    assert lines[0] == "~ Service web"
    assert {"    count: 3 -> 2", "    run.env.VERSION: 1 -> 2"} <= set(lines)
    assert any(line.startswith("  step 1  ") and "replace web-" in line for line in lines)
    assert lines[-1].startswith("Plan ")


def test_a_plan_shows_the_line_that_changes_in_a_long_file(cli, berth):
    text = "".join(f"setting {n}\n" for n in range(200))
    berth.apply(service(count=0, run={"files": {"conf": text}}))
    write("web.yaml", service(run={"files": {"conf": text.replace("150", "other")}}))

    assert "      - setting 150\n      + setting other\n" in cli("plan -f web.yaml").out


def test_an_exported_snapshot_plans_as_the_server_does(web, cli):
    write("web.yaml", service(version=2, count=4))
    Path("state.yaml").write_text(cli("export --instances").out)

    offline = cli("plan --state state.yaml -f web.yaml --explain --json").json

    assert offline["services"] == cli("plan -f web.yaml --explain --json").json["services"]


@pytest.mark.parametrize(
    ("out", "back"),
    [
        ("export", "apply -f -"),
        ("export --json", "apply -f -"),
        ("export hosts", "apply -f -"),
        ("export --csv", "import -"),
        ("get hosts --json", "apply -f -"),
        ("get services --yaml", "apply -f -"),
    ],
)
def test_what_comes_out_goes_back_in_and_changes_nothing(web, cli, berth, out, back):
    labels = {"a": "007", "b": "1.10", "c": "no", "d": "null", "e": "=1", "f": "é\x1b"}
    berth.deploy(*(e for kind, e in SAMPLES.items() if kind != "Service"))
    berth.deploy(host("odd", labels=labels, state="cordoned"))
    before = models.Installation.objects.get().version

    done = cli(f"{back} --json", stdin=cli(out).out)

    assert {each["outcome"] for each in done.json["results"]} == {"unchanged"}
    assert models.Installation.objects.get().version == before


def test_a_projects_operator_can_apply_their_own_export(cli, berth, monkeypatch):
    berth.apply({"kind": "Project", "name": "shop"}, host("a"))
    monkeypatch.setenv("BERTH_TOKEN", cli("token create --role operator -p shop").out)

    cli.apply(service(count=0), options="", status=1)
    cli.apply(service(count=0), options="--project shop")

    assert cli("apply -f -", stdin=cli("export").out).out == "Service shop/web unchanged\n"
    assert cli("--project shop --json get service web").json[0]["project"] == "shop"


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.route)
def test_get_lists_every_kind_by_any_spelling(web, cli, berth, kind):
    berth.apply(*(each for name, each in SAMPLES.items() if name != "Service"))
    berth.deploy(
        service("db", count=1, stateful=True, app="shop"), service("api", count=1, app="shop")
    )
    cli("job run backup")
    listed = cli(f"get {kind.route} --json").json
    singular = kind.route.replace("ies", "y").removesuffix("s")

    assert len(cli(f"get {kind.route}").out.splitlines()) == 1 + len(listed) > 1
    for spelling in (singular, kind.route.replace("-", ""), kind.document or singular):
        assert cli(f"get {spelling} --json").json == listed


def test_get_filters_and_follows_pages(web, cli, berth):
    berth.apply(*(host(f"h{n}") for n in range(1_100)))

    assert len(cli("get hosts --json").json) == 1_103
    assert [each["name"] for each in cli("get hosts -l zone=x --json").json] == ["a", "b"]
    assert [each["name"] for each in cli("get instances --host c --json").json] == ["web-3"]
    assert [each["revision"] for each in cli("get rollouts web --json").json] == [1]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("scale web up", "Scaled from 3 to 5."),
        ("rollout history web", "succeeded"),
        ("rollout status web", "3 updated"),
        ("rebalance web --dry-run", "Nothing was changed."),
        ("why web", "3 hosts, 3 in its groups"),
        ("why web c", "fits (balance"),
        ("what-if lose -l zone=y", "add web-4"),
        ("what-if drain c", "remove web-3 on c"),
        ("capacity --like a", "No instance lacks a host."),
        ("resilience", "web: Losing host"),
        ("host cordon -l zone=x", "a, b: cordoned."),
        ("host dismiss a --yes", "without an agent"),
        ("host stop-strays a", "nothing"),
        ("logs web-1", "hello\n"),
        ("token list", "admin"),
        ("scheduling", "running"),
        ("plan", "1 service with nothing to do."),
    ],
)
def test_a_command_speaks_to_people_and_to_scripts(web, cli, line, text):
    assert text in cli(line).out
    assert cli(f"{line} --json").json


def test_why_sums_up_a_large_fleet(web, cli, berth):
    berth.apply(*(host(f"h{n}", state="cordoned") for n in range(40)))

    assert "Host is cordoned  40 " in cli("why web").out


def test_logs_are_followed_until_the_instance_is_gone(web, cli, berth):
    reads = iter(range(100))
    cli.meanwhile = lambda: berth.deploy(service(count=0)) if next(reads) == 3 else berth.settle()

    assert cli("logs web-1 -f").out == "hello\n"


def test_a_token_is_printed_alone_and_can_be_revoked_by_name(cli):
    (token,) = cli("token create --role viewer --name ci --expires 30d").out.splitlines()

    cli(f"get hosts --token {token}")
    assert "role admin" in cli(f"token list --token {token}", status=1).err
    cli("token revoke ci")
    cli(f"get hosts --token {token}", status=1)


def test_import_without_a_server(offline):
    documents = offline(["import", str(IMPORTS / "inventory.ini"), "--dry-run", "--json"]).json

    assert {each["kind"] for each in documents} == {"Host", "HostGroup"}


def test_import_previews_waives_and_names_the_row(cli):
    write("all.yaml", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}})
    Path("hosts.csv").write_text("name,cpu\na,4\n")
    Path("bad.csv").write_text("name,cpu\na,4\nb,many\n")

    assert "bad.csv, row 3" in cli("import bad.csv", status=2).err
    assert "+ Host a" in cli("import hosts.csv --preview").out
    assert 'waive "Pod"' in cli("import hosts.csv all.yaml", status=2).err
    assert not models.Host.objects.exists()
    assert "Pod: Waived." in cli("import hosts.csv all.yaml --waive Pod").err
    assert cli("import hosts.csv").out == "Host a unchanged\n"


def test_users_text_never_acts_on_the_terminal(web, cli, berth, monkeypatch):
    monkeypatch.setattr("dashboard.cli.terminal.is_terminal", lambda: True)
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *_: False)
    taint = {"key": "k", "value": ESCAPE, "effect": "NoSchedule"}
    berth.deploy(host("a", labels={"note": ESCAPE}, taints=[taint]), service(version="crash"))
    models.Failure.objects.update(output=ESCAPE, instance="web-9")
    models.Service.objects.update(last_instance=9)
    write("web.yaml", service(version=ESCAPE))
    write("bad.yaml", host("b") | {ESCAPE: 1})
    lines = ["get hosts", "get hosts --json", "export", "export --csv", "why web", "logs web-9"]
    lines += ["plan -f web.yaml --explain", "rollout status web"]

    for done in [*map(cli, lines), cli("apply -f bad.yaml", status=2)]:
        assert "[red]" in done.out + done.err
        assert not {"\x07", "\x9b", "\u202e"} & set(done.out + done.err)
        assert "\x1b[2J" not in done.out + done.err


def test_help_lists_every_command(offline):
    listed = offline("--help").out

    for name in ("up", "web", "worker", "backup", "restore", "agent", "simulate", *tree.commands):
        assert f"\n  {name} " in listed
    assert "...\n" not in listed.partition("Commands:")[2]


def test_a_refusal_numbers_only_documents_that_were_sent(cli, berth):
    berth.apply({"kind": "Project", "name": "default", "quota": {"instances": 2}}, service(count=1))

    assert cli("scale web 3", status=2).err.startswith("Service web: Project default would ask")
    assert "standard input, line 1" in cli.apply(service(count=3), status=2).err
