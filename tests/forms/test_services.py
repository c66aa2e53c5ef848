import pytest

from placement import models
from placement.access.actors import BERTH
from placement.engine.state.values import Key
from placement.operations.scaling import scale
from tests.forms.filling import signed_in
from tests.harness import WEB, service

DEPLOY, EDIT, DELETE = (f"/services/default/web/{page}/" for page in ("deploy", "edit", "delete"))
AWKWARD = {
    "VERSION": "1",
    "LINES": "\none\n\ttwo \n\n",
    "WINDOWS": "a\r\nb\r\n",
    "MIXED": "a\rb\nc\r\n",
    "EMPTY": "",
    "SPACES": "  x  ",
    "MARKUP": '</textarea><b>&amp;"',
    "PASSWORD": {"secret": "db"},
}


def stored(berth):
    return berth.service().document().plain()


@pytest.fixture
def web(berth):
    berth.join("a", "b", "c", zone="x")
    berth.deploy(service(count=3, scaling={"min": 1, "max": 9}))


@pytest.fixture
def elaborate(berth):
    berth.join("a", zone="x")
    gate = {"prometheus": "http://metrics:9090", "query": "up\r\n== 1", "min": 0.5}
    berth.deploy(
        {"kind": "Secret", "name": "db", "value": "s3cret"},
        {"kind": "Origin", "name": "metrics", "url": "http://metrics:9090"},
        service(
            count=2,
            scaling={"min": 1, "adjustments": [{"name": "up", "by": "50%", "min_step": 1}]},
            resources={"cpu": "100m", "licences": 0},
            placement={
                "groups": ["all"],
                "selector": ["", "zone=x"],
                "prefer": [],
                "tolerations": [{"operator": "Exists"}],
                "waves": {},
            },
            rollout={"max_surge": 0, "steps": [{"to": 0, "gates": [gate], "approve": True}]},
            when_lost="wait",
            expose={"host": "shop.example.com"},
            run={
                "command": ["sh", "-c", "echo 'a'\r\necho \"${B}\"", ""],
                "env": AWKWARD,
                "files": {"etc/app.conf": "x = 1\n", "key": {"secret": "db"}},
                "health": {"tcp": True},
                "stop": {"delay": 0},
            },
        ),
    )


def test_a_deploy_is_previewed_and_lands_on_its_rollout(berth, web, operator):
    preview = operator(DEPLOY).fill({"run.env.0.value": "2"}).press("preview")

    assert "Environment / VERSION 1 2" in preview.text
    assert "start web-4" in preview.text
    assert berth.service().revision == 1

    done = preview.press("confirm")
    berth.settle()

    assert done.location == f"/rollouts/{berth.rollout().id}/"
    assert berth.revisions() == [2, 2, 2]
    assert berth.rollout().author == "operator-everywhere"


@pytest.mark.parametrize(
    ("run", "names"),
    [
        ({"command": ["app"]}, ["run.command", "run.env", "run.artifact.url"]),
        ({"image": "nginx"}, ["run.image", "run.env", "run.command"]),
    ],
)
def test_the_deploy_form_starts_with_what_the_service_runs(berth, operator, run, names):
    berth.apply({"kind": "Service", "name": "web", "count": 0, "run": run})

    assert [name for name in operator(DEPLOY).values if name.startswith("run.")][:3] == names


def test_confirming_twice_deploys_once(berth, web, operator):
    preview = operator(DEPLOY).fill({"run.env.0.value": "2"}).press("preview")

    assert [preview.press("confirm").status for _ in range(2)] == [302, 302]
    assert berth.service().last_revision == 2


@pytest.mark.parametrize("url", [DEPLOY, EDIT, f"{EDIT}?as=yaml"])
def test_an_untouched_form_changes_nothing(elaborate, operator, url):
    preview = operator(url).press("preview")

    assert "Nothing would change" in preview.text
    assert "confirm" not in preview.buttons


@pytest.mark.parametrize("url", [DEPLOY, EDIT])
def test_only_what_was_touched_changes(berth, elaborate, operator, url):
    expected = stored(berth)
    expected["run"]["env"]["VERSION"] = "2\n3"

    operator(url).fill({"run.env.6.value": "2\n3"}).store()

    assert stored(berth) == expected


def test_rows_keep_their_values_when_another_is_removed(berth, elaborate, operator):
    form = operator(DEPLOY)
    form.values["run.env"].remove("1")

    form.add_row("run.env", name="NEW", secret="db").add_row("run.env", name="").store()

    kept = {name: value for name, value in AWKWARD.items() if name != "LINES"}
    assert stored(berth)["run"]["env"] == kept | {"NEW": {"secret": "db"}}


def test_edited_text_keeps_its_kind_of_line_end(berth, elaborate, operator):
    form = operator(DEPLOY).fill({"run.env.7.value": "a\nc\n"})

    form.fill({"run.command": form.values["run.command"][0] + " --flag 'two words'"}).store()

    run = stored(berth)["run"]
    assert run["env"]["WINDOWS"] == "a\r\nc\r\n"
    assert run["command"] == ["sh", "-c", "echo 'a'\r\necho \"${B}\"", "", "--flag", "two words"]


def test_a_count_that_moved_meanwhile_is_kept(berth, web, operator):
    form = operator(DEPLOY).fill({"run.env.0.value": "2"})
    scale(actor=BERTH, key=WEB, count=5)
    preview = form.press("preview")
    scale(actor=BERTH, key=WEB, count=6)

    again = preview.press("confirm")

    assert "Someone changed" not in preview.text
    assert "Review the new one" in again.text
    assert again.press("confirm").status == 302
    assert (berth.service().count, berth.service().revision) == (6, 2)


def test_a_stale_edit_is_refused_and_laid_over_the_newer_document(berth, web, operator):
    preview = operator(DEPLOY).fill({"run.env.0.value": "2"}).press("preview")
    berth.apply(service(run={"env": {"VERSION": "1", "THEIRS": "x"}}))

    refused = preview.press("confirm")

    assert "Someone changed this while you were editing" in refused.text
    assert stored(berth)["run"]["env"] == {"VERSION": "1", "THEIRS": "x"}
    refused.press("confirm")
    assert stored(berth)["run"]["env"] == {"VERSION": "2", "THEIRS": "x"}


def test_edits_that_do_not_go_together_show_both_the_error_and_the_other_change(
    berth, web, operator
):
    preview = operator(EDIT).fill({"run.health.http": "/"}).press("preview")
    berth.apply(service(scaling={"min": 1, "max": 9}, run={"port": None}))

    refused = preview.press("confirm")

    assert list(refused.errors) == ["run.health"]
    assert "They changed: Port auto" in refused.text


def test_warnings_come_before_the_diff(web, operator):
    preview = operator(EDIT).fill({"resources.cpu": "100"}).press("preview")

    assert preview.text.index("web: It cannot finish.") < preview.text.index("Resources / CPU 100")


def test_an_edit_after_the_preview_is_previewed_again(berth, web, operator):
    preview = operator(DEPLOY).fill({"run.env.0.value": "2"}).press("preview")

    again = preview.fill({"run.env.0.value": "3"}).press("confirm")

    assert "Environment / VERSION 1 3" in again.text
    assert berth.service().revision == 1


def test_a_new_service(berth, operator):
    berth.join("a")
    berth.apply({"kind": "RolloutPolicy", "name": "careful"})
    form = operator("/services/new/").fill(name=" web ", count="2", rollout="careful")
    form.fill({"run.command": "app --port ${PORT}", "run.port": "auto", "run.health.http": "/"})
    form.fill({"resources.memory": "64Mi"}).add_row("run.env", name="VERSION", value="007")
    preview = form.press("preview")

    assert [preview.press("confirm").status for _ in range(2)] == [302, 302]
    assert stored(berth) == {
        "kind": "Service",
        "name": "web",
        "count": 2,
        "rollout": "careful",
        "resources": {"memory": "64Mi"},
        "run": {
            "command": ["app", "--port", "${PORT}"],
            "env": {"VERSION": "007"},
            "port": "auto",
            "health": {"http": "/"},
        },
    }


def test_a_containers_limits_may_be_absent_or_none(berth, operator):
    berth.apply(service(count=0, run={"image": "nginx", "limits": {"cpu": 1}}))

    operator(EDIT).fill({"run.limits.cpu": "", "run.limits.none": ["", "on"]}).store()
    assert stored(berth)["run"]["limits"] == {}
    operator(EDIT).fill({"run.limits.none": ""}).store()
    assert "limits" not in stored(berth)["run"]


def test_a_new_service_cannot_overwrite_one(berth, web, operator):
    refused = operator("/services/new/").fill(name="web", count="1").press("preview")

    assert refused.errors == {"name": "Is already taken."}


@pytest.mark.parametrize(
    ("typed", "control", "message"),
    [
        ({"count": "many"}, "count", "Must be a whole number."),
        ({"per_host": "1"}, "per_host", "with a number of instances in all."),
        ({"run.command": "echo 'a"}, "run.command", "no closing quotation"),
        ({"run.env.0.name": "a b"}, "run.env.0", "a variable has letters"),
        ({"run.env.0.name": ""}, "run.env.0.name", "Is required."),
        ({"run.env.0.secret": "db"}, "run.env.0.secret", "not both"),
        ({"run.env.0.secret": "db", "run.env.0.value": ""}, "run.env.0", "db"),
        ({"run.health.interval": "1s"}, "run.health", "Choose one: an HTTP path"),
        (
            {"run.health.http": "/", "run.health.grpc_service": "cart"},
            "run.health.grpc_service",
            "Only used with a gRPC check.",
        ),
        ({"resources.others": "gpu=lots"}, "resources", 'gpu: "lots" is not a quantity'),
        ({"placement.selector": "a=b\n=="}, "placement.selector", "Cannot read the selector"),
        ({"run.root": ["", "on"]}, "run.root", 'Needs "root" in the grants'),
    ],
)
def test_an_error_stands_beside_its_control(web, operator, typed, control, message):
    refused = operator(EDIT).fill(typed).press("preview")

    assert list(refused.errors) == [control]
    assert message in refused.errors[control]
    assert {name: refused.values[name][-1] for name in typed} == {
        name: value[-1] if isinstance(value, list) else value for name, value in typed.items()
    }


def test_a_grpc_check_can_be_chosen(berth, web, operator):
    typed = {"run.health.grpc": ["", "on"], "run.health.grpc_service": "shop.v1.Cart"}

    preview = operator(EDIT).fill(typed).press("preview")
    assert "Health / gRPC service" in preview.text
    preview.press("confirm")

    assert stored(berth)["run"]["health"] == {"grpc": True, "grpc_service": "shop.v1.Cart"}
    assert "Health check gRPC shop.v1.Cart" in operator("/services/default/web/").text


def test_an_error_in_a_field_that_is_not_shown_is_still_told(berth, operator):
    berth.apply(service(count=0, run={"health": {"tcp": True}}))

    refused = operator(DEPLOY).send(**{"run.port": ""})

    assert "run.health: This check needs a port" in refused.text


def test_unsaved_edits_follow_between_the_form_and_yaml(berth, elaborate, operator):
    expected = stored(berth) | {"count": 3, "stateful": True}
    as_yaml = operator(EDIT).fill(count="3").press("switch")

    as_form = as_yaml.fill(yaml=as_yaml.values["yaml"][0] + "stateful: true\n").press("switch")

    assert as_form.values["count"] == ["3"]
    as_form.store()
    assert stored(berth) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: Service\nname: other\ncount: 1", 'name: Must stay "web"'),
        ("kind: Host\nname: web", 'kind: Must stay "Service"'),
        ("kind: Service\nname: web\ncont: 1", 'Did you mean "count"?'),
        ("kind: Service\nname: [", "YAML, line"),
        ("- 1\n- 2", "Give one document"),
    ],
)
@pytest.mark.parametrize("button", ["preview", "switch"])
def test_bad_yaml_stays_on_the_page(web, operator, text, message, button):
    refused = operator(f"{EDIT}?as=yaml").fill(yaml=text).press(button)

    assert message in refused.text
    assert refused.values["yaml"] == [text]


def test_deleting_shows_what_stops(berth, web, operator):
    preview = operator(DELETE)

    assert "web: Deleting it stops 3 instances." in preview.text
    assert preview.send().status == 200
    assert not berth.service().deleted
    assert preview.press("confirm").location == "/services/"
    berth.settle()
    assert not models.Service.objects.exists()


@pytest.mark.parametrize(
    ("role", "project", "status"),
    [("viewer", None, 403), ("operator", "shop", 404), ("operator", "default", 200)],
)
@pytest.mark.parametrize("url", [DEPLOY, EDIT, DELETE])
def test_roles(berth, web, operator, role, project, status, url):
    berth.apply({"kind": "Project", "name": "shop"})
    form = operator(url)
    preview = form if url == DELETE else form.fill({"run.env.0.value": "2"}).press("preview")
    theirs = signed_in(berth.user(role, project))(url)

    preview.client = theirs.client

    assert theirs.status == status
    assert preview.press("confirm").status == (302 if status == 200 else status)
    assert (berth.service().deleted or berth.service().revision == 2) == (status == 200)


def test_a_new_service_is_offered_and_allowed_only_its_operators_projects(berth):
    berth.apply({"kind": "Project", "name": "shop"})
    form = signed_in(berth.user("operator", "shop"))("/services/new/").fill(name="web", count="0")

    assert '<option value="default"' not in form.html
    assert form.send(project="default").status == 403
    form.store()
    assert berth.service().key == Key("shop", "web")
    assert signed_in(berth.user("viewer"))("/services/new/").status == 403


def test_on_a_large_fleet_the_page_that_deletes_comes_before_its_forecast(
    berth, client, monkeypatch
):
    monkeypatch.setattr("dashboard.forms.pages.LARGE_FLEET", 1)
    berth.join("large")
    berth.deploy(service("many", count=2))
    client.force_login(berth.user("admin"))

    page = client.get("/services/default/many/delete/").text
    forecast = client.get("/services/default/many/delete/", headers={"HX-Request": "true"}).text

    assert ['hx-select="#forecast"' in page, 'name="confirm"' in page] == [True, False]
    assert ['<form id="forecast"' in forecast, 'name="confirm"' in forecast] == [True, True]
