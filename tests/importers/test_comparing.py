"""What an import says, and refuses, because of what is stored."""

import json
from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from placement import models
from placement.store.cache import fleet_now
from tests.api.conftest import Api
from tests.forms.filling import signed_in
from tests.harness import host
from tests.importers.helpers import as_yaml, deployment, manifest


@pytest.fixture
def send(berth):
    api = Api(berth.token("admin"))

    def send(content, status=200, filename="a.yaml", **query):
        """Gives the notes, or the refusal."""
        text = content if isinstance(content, str) else json.dumps(content)
        path = f"import/?{urlencode(query | {'filename': filename})}"
        answer = api.post(path, text.encode(), content_type="text/plain", status=status)
        return "\n".join(answer["notes"]) if status == 200 else answer["message"]

    return send


def compose(name="shop", **services):
    services = {name: {"image": "a:1"} | each for name, each in services.items()}
    return as_yaml({"name": name, "services": services})


def stored(name):
    return next(each for each in fleet_now().documents("Service") if each.name == name)


def test_what_is_gone_from_the_files_is_named(send):
    web = {"environment": {"A": "1", "B": "2"}, "volumes": ["a:/a", "b:/b"], "command": "serve"}
    first = compose(web=web | {"healthcheck": {"test": "true"}}, worker={}, seed={})
    send(compose("blog", ghost={}))
    send(first)
    assert "Keeps" not in send(first)

    notes = send(compose(web={"environment": {"A": "1"}, "volumes": ["a:/a"]}))

    assert "not give: the volume /b, the variable B, run.health and its command." in notes
    assert "App shop: Keeps what is not among the files: worker and seed." in notes


def test_a_volume_at_another_path_needs_a_waiver(berth, send):
    send(compose(db={"volumes": ["data:/old"]}))
    moved = compose(db={"volumes": ["data:/new"]})

    assert "/new would be a new folder, without the data in /old" in send(moved, 400)
    page = signed_in(berth.user("admin"))("/import/")
    files = [SimpleUploadedFile("compose.yaml", moved.encode())]
    assert 'name="waive" value="movedVolume"' in page.send(files=files).html
    assert list(stored("db").run.volumes) == ["/old"]
    send(moved, waive="movedVolume")
    assert list(stored("db").run.volumes) == ["/old", "/new"]
    assert "movedVolume" not in send(moved)


def with_secret(name, value):
    workload = deployment(container={"envFrom": [{"secretRef": {"name": "db"}}]})
    return [
        workload | {"metadata": {"name": name}},
        manifest("Secret", "db", stringData={"A": value}),
    ]


@pytest.mark.parametrize(
    ("files", "query", "status", "said", "versions"),
    [
        pytest.param(with_secret("crm", "2"), {"app": "crm"}, 400, "web would get", 1, id="other"),
        pytest.param(with_secret("crm", "1"), {"app": "crm"}, 200, "", 1, id="the same value"),
        pytest.param(with_secret("api", "2"), {"app": "shop"}, 200, "goes to web", 2, id="own app"),
        pytest.param(with_secret("web", "2")[1:], {}, 200, "", 2, id="the Secret alone"),
        pytest.param(
            with_secret("crm", "2"), {"waive": "sharedSecret"}, 200, "Waived", 2, id="waived"
        ),
    ],
)
def test_another_apps_secret_is_not_overwritten(send, files, query, status, said, versions):
    send(with_secret("web", "1"), app="shop")

    assert said in send(files, status, **query)
    assert fleet_now().secret_version("default", "db.A") == versions


@pytest.mark.parametrize("state", ["draining", "maintenance"])
def test_an_earlier_export_does_not_end_a_drain(berth, send, state):
    berth.apply(host("a") | {"state": state})

    notes = send("name,rack,host:state\na,7,active", filename="a.csv")

    assert "does not end a drain" in notes
    assert models.Host.objects.values_list("state", "labels").get() == (state, {"rack": "7"})


def test_starting_what_was_stopped_is_noted(send):
    def files(replicas, suspend):
        template = {"spec": {"template": deployment()["spec"]["template"]}}
        spec = {"schedule": "0 3 * * *", "suspend": suspend, "jobTemplate": template}
        return [deployment({"replicas": replicas}), manifest("CronJob", "report", spec=spec)]

    send(files(0, True))

    notes = send(files(3, False))

    assert "(Deployment web): Was scaled to 0, and the file gives 3." in notes
    assert "(CronJob report): Was paused" in notes


def test_all_namesakes_are_refused_together(send):
    send(compose(web={}, db={}))

    assert send(compose("blog", web={}, db={}), 400).count("of the app shop") == 2


@pytest.mark.parametrize("project", ["default", "staging"])
def test_a_refusal_says_which_secret_to_create(send, project):
    registry = {"username": "a", "password": ["TOKEN"]}
    kamal = {"service": "shop", "image": "a", "servers": ["10.0.0.1"], "registry": registry}

    message = send(as_yaml(kamal), 400, project=project)

    name = "shop.registry" if project == "default" else "staging/shop.registry"
    assert message.endswith(
        f"There is no Secret {name}. The files give no value for it, so create it first. "
        "It must hold user:password."
    )
