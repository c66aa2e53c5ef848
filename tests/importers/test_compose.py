"""What the services of a Compose file become."""

import pytest

from placement.importers.docker.containers import Choices
from placement.importers.merging import merged
from placement.spec.errors import Invalid
from tests.importers.helpers import imported, problems_of, project, sample

DB = {"image": "postgres:16"}


def compose(web, more=(), **top):
    return {"compose.yaml": {"services": {"web": {"image": "web:1", **web}, **dict(more)}, **top}}


def test_a_web_app_with_a_migration_and_a_database():
    secret, web, db = imported(sample("compose.yaml")[1]).documents

    assert secret == {"kind": "Secret", "name": "shop.DB_PASSWORD", "value": "s3cret"}
    assert web == {
        "kind": "Service",
        "name": "web",
        "app": "shop",
        "needs": ["db"],
        "count": 1,
        "placement": {"beside": ["db"]},
        "rollout": {"max_surge": 0, "max_unavailable": 1},
        "resources": {"cpu": "500m", "memory": "512Mi"},
        "run": {
            "image": "ghcr.io/acme/shop:1.4",
            "command": ["bin/web", "--port", "8000"],
            "env": {"DATABASE_URL": "postgres://shop:${secret:shop.DB_PASSWORD}@db/shop"},
            "limits": {"cpu": "500m", "memory": "512Mi"},
            "port": 80,
            "container_port": 8000,
            "publish": "all",
            "release": {"command": ["bin/migrate"]},
        },
    }
    assert (db["stateful"], db["run"]["volumes"]) == (True, ["/var/lib/postgresql/data"])
    assert db["run"]["health"] == {
        "command": ["/bin/sh", "-c", "pg_isready"],
        "interval": "5s",
        "timeout": "30s",
        "restart_after": 3,
    }


RUNS = {
    "several ports leave PORT alone": (
        {"ports": ["9229:9229", "53:53/udp", "3000"]},
        {
            "ports": {
                "tcp-9229": {"port": 9229, "container_port": 9229},
                "udp-53": {"port": 53, "container_port": 53, "protocol": "udp"},
                "tcp-3000": {"container_port": 3000},
            },
            "port": None,
        },
    ),
    "PORT names the main port": (
        {"ports": ["9229:9229", "80:3000"], "environment": ["PORT=3000"]},
        {"port": 80, "container_port": 3000},
    ),
    "another PORT stays": ({"ports": ["80:80"], "environment": ["PORT=3000"]}, {"port": None}),
    "an entrypoint of several words": (
        {"entrypoint": "tini -- run", "command": ["a"]},
        {"entrypoint": "tini", "command": ["--", "run", "a"]},
    ),
    "no entrypoint": (
        {"entrypoint": "", "command": "a b"},
        {"entrypoint": "a", "command": ["b"]},
    ),
    "a port on loopback is never the main one": (
        {"ports": ["127.0.0.1:8080:80", "443:443"]},
        {"port": 443, "ports": {"tcp-80": {"port": 8080, "container_port": 80, "loopback": True}}},
    ),
    "a working folder and a read-only root": (
        {"working_dir": "/srv//app/", "read_only": True},
        {"working_dir": "/srv/app", "read_only": True},
    ),
    "no check": ({"healthcheck": {"disable": True}}, {"image_health": "ignore", "health": None}),
    "text that Berth would fill in": (
        {"command": ["echo", "$${HOME}"], "environment": {"A": "$${PORT} $${B} $$$${C}"}},
        {"command": ["echo", "$${HOME}"], "env": {"A": "$${PORT} ${B} $$${C}"}},
    ),
    "a secret that is not set": (
        {"command": "serve --key=${API_KEY}", "environment": ["SMTP_PASSWORD", "COLOR"]},
        {
            "command": ["serve", "--key=${SECRET_API_KEY}"],
            "env": {
                "SMTP_PASSWORD": {"secret": "shop.SMTP_PASSWORD"},
                "SECRET_API_KEY": {"secret": "shop.API_KEY"},
            },
        },
    ),
    "a password in a command": (
        {"command": "redis-server --requirepass hunter2"},
        {"command": ["redis-server", "--requirepass", "${SECRET_requirepass}"]},
    ),
    "settings about secrets": (
        {"environment": {"PASSWORD_FILE": "/run/a", "AUTH": "false"}},
        {"env": {"PASSWORD_FILE": "/run/a", "AUTH": "false"}},
    ),
    "mounts": (
        {"volumes": ["./pgdata:/srv/a", "/etc/b:/b:ro", "/c"], "tmpfs": "/t:size=1m"},
        {
            "volumes": ["/srv/a", "/c"],
            "mounts": [{"source": "/etc/b", "target": "/b", "read_only": True}],
            "scratch": ["/t"],
        },
    ),
    "source code that the image has": (
        {"build": ".", "volumes": [".:/app"]},
        {"volumes": None, "files": None},
    ),
    "a volume that uncovers the image's dependencies": (
        {"build": ".", "volumes": ["/app/node_modules", ".:/app", "/app/uploads"]},
        {"volumes": ["/app/uploads"]},
    ),
    "a database in a volume inside the source code": (
        {"build": ".", "volumes": [".:/app", "/app/db"], "environment": ["DB=file:db/a.sqlite"]},
        {"volumes": ["/app/db"]},
    ),
    "the host's gateway": (
        {
            "extra_hosts": ["host.docker.internal:host-gateway"],
            "environment": {"API": "http://host.docker.internal:81"},
            "command": "ping host.docker.internal",
        },
        {"env": {"API": "http://${BERTH_ADDRESS}:81"}, "command": ["ping", "${BERTH_ADDRESS}"]},
    ),
    "settings about tokens": (
        {"environment": {"JWT_EXPIRES_IN": "7d", "TOKEN_TTL_MINUTES": "60", "AUTH": "none"}},
        {"env": {"JWT_EXPIRES_IN": "7d", "TOKEN_TTL_MINUTES": "60", "AUTH": "none"}},
    ),
    "stopping": (
        {"stop_signal": "SIGINT", "stop_grace_period": "1m30s"},
        {"stop": {"signal": "INT", "timeout": "1m30s"}},
    ),
}


@pytest.mark.parametrize(("settings", "expected"), RUNS.values(), ids=RUNS)
def test_run(settings, expected):
    documents, _ = project(compose(settings))

    assert {name: documents["web"]["run"].get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("written", "value", "needs"),
    [
        ({"DB_HOST": "store"}, "db", ["db"]),
        ({"URL": "store://store@store/store"}, "store://store@db/store", ["db"]),
        ({"BROKERS": "a:1,store:9092"}, "a:1,db:9092", ["db"]),
        ({"DB_PASSWORD": "a@store:12"}, "a@store:12", None),
        ({"DB_USER": "store"}, "store", None),
        ({"URL": "http://store.example.com"}, "http://store.example.com", None),
    ],
)
def test_a_host_name_is_a_need(written, value, needs):
    db = {"image": "own", "container_name": "store"}

    documents, _ = project(compose({"environment": written}, {"db": db}))

    (setting,) = documents["web"]["run"]["env"].values()
    text = setting if isinstance(setting, str) else documents[setting["secret"]]["value"]
    assert (text, documents["web"].get("needs")) == (value, needs)


def test_a_group_joins_its_database_whose_port_stays_on_loopback():
    more = {"db": DB | {"ports": ["127.0.0.1:5432:5432"]}, "cache": {"image": "memcached"}}

    documents, _ = project(compose({"links": ["cache"]}, more))

    assert documents["web"]["needs"] == ["cache", "db"]
    assert [documents[name].get("placement") for name in ("web", "cache", "db")] == [
        {"beside": ["db"]},
        {"beside": ["db"]},
        None,
    ]
    assert (documents["db"]["stateful"], documents["db"]["run"].get("port")) == (True, None)
    assert documents["db"]["run"]["ports"]["tcp-5432"]["loopback"]


def test_a_kept_folder_inside_another_services_mount_is_noted():
    reader = {"reader": {"image": "a", "volumes": ["./logs:/var/log"]}}

    _, notes = project(compose({"build": ".", "volumes": [".:/app"]}, reader))

    assert "shop/logs is no longer shared with web" in notes


def test_replicas_never_open_a_port_that_was_on_loopback():
    files = compose({"ports": ["127.0.0.1:80:80"], "scale": 2})

    documents, _ = project(files, waive=["sharedPort"])

    assert not documents["web"]["run"].keys() & {"port", "ports"}


@pytest.mark.parametrize(
    ("worker", "needs"),
    [({"image": "web:1"}, ["db"]), ({"image": "b", "build": "."}, ["db"]), ({"image": "b"}, None)],
)
def test_the_same_code_needs_the_same_database(worker, needs):
    files = compose({"build": ".", "depends_on": ["db"]}, {"worker": worker, "db": DB})

    documents, notes = project(files)

    assert documents["worker"].get("needs") == needs
    assert ("do not reach each other by name" in notes) == (needs is None)


@pytest.mark.parametrize(
    ("mount", "files"),
    [
        ("./src:/app/src", None),
        ("./certs:/certs:ro", {"/certs/a": "a"}),
        ("./src:/plugins", {"/plugins/a": "a"}),
        ("./db/a:/docker-entrypoint-initdb.d", {"/docker-entrypoint-initdb.d/a": "a"}),
        ("./db/migrations:/steps", {"/steps/a": "a"}),
    ],
)
def test_a_folder_that_is_neither_source_code_nor_data_is_copied(mount, files):
    folders = {"src/a": "a", "certs/a": "a", "db/a/a": "a", "db/migrations/a": "a"}

    documents, _ = project(compose({"build": ".", "volumes": [mount]}) | folders)

    assert documents["web"]["run"].get("files") == files


@pytest.mark.parametrize(
    ("settings", "waiver"),
    [
        ({"environment": ["DB=sqlite:///./a.db"], "volumes": [".:/app"]}, "writableFile"),
        ({"extra_hosts": ["own.host:host-gateway"]}, "extra_hosts"),
        (
            {"extra_hosts": ["own.host:host-gateway"], "environment": ["A=pg://a:b@own.host"]},
            "extra_hosts",
        ),
    ],
    ids=["a database among the source code", "a name in the image", "a name in a secret"],
)
def test_what_the_image_cannot_make_up_for(settings, waiver):
    assert [each.waiver for each in problems_of(compose({"build": "."} | settings))] == [waiver]


@pytest.mark.parametrize(
    ("settings", "waiver"),
    [({"volumes": [".:/site"]}, "missingFolder"), ({"command": "--seeds=web"}, "ownName")],
    ids=["the project's whole folder", "its own name as a seed"],
)
def test_what_a_stock_image_would_lack(settings, waiver):
    assert [each.waiver for each in problems_of(compose(settings))] == [waiver]


def test_a_database_that_is_built_keeps_its_data_and_other_images_are_noted():
    documents, notes = project(compose({}, {"shop-db": {"build": "sql", "image": "own"}}))

    assert [documents[name].get("stateful") for name in ("web", "shop-db")] == [None, True]
    assert "an update empties its image's VOLUME" in notes


@pytest.mark.parametrize(("path", "placement"), [("/srv", {"beside": ["web"]}), ("/dev", None)])
def test_a_shared_folder_of_the_host_keeps_services_together(path, placement):
    mount = {"volumes": [f"{path}:/a"]}

    documents, _ = project(compose(mount, {"other": {"image": "a", **mount}}))

    assert documents["other"].get("placement") == placement


def test_a_database_that_names_itself_is_noted():
    _, notes = project(compose({}, {"db": DB | {"command": "--seeds=db"}}))

    assert "services.db.command: Names db, which this service cannot reach by name." in notes


def test_restarts_and_external_networks_are_noted():
    _, notes = project(compose({"networks": ["a"]}, networks={"a": {"external": True}}))

    assert "also one that Compose would not" in notes
    assert "networks.a: Containers outside this app" in notes


def test_files_configs_and_secrets():
    settings = {
        "volumes": ["./conf:/etc/web:ro", "./a.txt:/a.txt"],
        "secrets": ["login", {"source": "outside", "target": "other"}],
        "configs": [{"source": "motd", "target": "/etc/motd"}],
    }
    secrets = {"login": {"file": "login.txt"}, "outside": {"external": True}}
    files = compose(settings, secrets=secrets, configs={"motd": {"content": "hi"}})

    documents, notes = project(files | {"conf/b/c": "c", "a.txt": "a", "login.txt": "pw\n"})

    assert documents["web"]["run"]["files"] == {
        "/run/secrets/login": {"secret": "shop.login"},
        "/run/secrets/other": {"secret": "shop.outside"},
        "/etc/motd": "hi",
        "/etc/web/b/c": "c",
        "/a.txt": "a",
    }
    assert documents["web"]["run"]["scratch"] == ["/etc/web"]
    assert (list(documents), documents["shop.login"]["value"]) == (["shop.login", "web"], "pw\n")
    assert "shop.outside: The files give no value" in notes


def test_deploy_and_traefiks_labels():
    deploy = {
        "replicas": 4,
        "placement": {"constraints": ["node.labels.zone == a", "node.labels.tier != db"]},
        "update_config": {"order": "start-first", "parallelism": 2, "delay": "10s"},
        "labels": [
            "traefik.http.routers.a.rule=(Host(`a.example`) || Host(`b.example`))"
            " && PathPrefix(`/x`)",
            "traefik.http.routers.a.tls.certresolver=le",
            "traefik.http.services.a.loadbalancer.server.port=8000",
        ],
    }

    web = project(compose({"deploy": deploy}))[0]["web"]

    assert (web["count"], web["placement"]) == (4, {"selector": "zone=a,tier!=db"})
    assert web["rollout"] == {"max_surge": 2, "max_unavailable": 0, "pause": "10s"}
    assert (web["run"]["port"], web["run"]["container_port"]) == ("auto", 8000)
    assert web["expose"] == {
        "host": "a.example",
        "aliases": ["b.example"],
        "path": "/x",
        "certificate": True,
    }


AWAITS = {"depends_on": {"task": {"condition": "service_completed_successfully"}}}
WAIVERS = {
    "build": compose({}, {"api": {"build": "."}}),
    "missingEnvFile": compose({"env_file": "a.env"}),
    "missingFile": compose({"volumes": ["./a.conf:/a.conf"]}),
    "missingFolder": compose({"volumes": ["./html:/html"]}),
    "writableFile": compose({"volumes": ["./a.json:/a.json"]}) | {"a.json": ""},
    "existingData": compose({"volumes": ["a:/a"]}, volumes={"a": {"external": True}}),
    "volumeDriver": compose({"volumes": ["a:/a"]}, volumes={"a": {"driver": "nfs"}}),
    "sharedVolume": compose({"volumes": ["a:/a"]}, {"b": {"image": "b", "volumes": ["a:/b"]}}),
    "loopbackPort": compose({"ports": ["127.0.0.1::80"]}),
    "host_ip": compose({"ports": ["[::1]:80:80"]}),
    "sharedPort": compose({"ports": ["80:80"], "scale": 2}),
    "unsetVariable": compose({"user": "${WHO}"}),
    "ownName": compose({"environment": {"ADVERTISED": "tcp://web:9092"}}),
    "mutualNames": compose(
        {"depends_on": ["api"]}, {"api": {"image": "a", "environment": {"U": "http://web"}}}
    ),
    "service_completed_successfully": compose(AWAITS, {"task": {"image": "other"}}),
    "dockerSocket": compose({"volumes": ["/var/run/docker.sock:/var/run/docker.sock"]}),
    "middlewares": compose({"labels": {"traefik.http.routers.a.middlewares": "auth"}}),
    "routes": compose({"labels": {"traefik.http.routers.a.rule": "Host(`a`) && Method(`GET`)"}}),
    "internal": compose({"networks": ["a"]}, networks={"a": {"internal": True}}),
    "node.role": compose({"deploy": {"placement": {"constraints": ["node.role==manager"]}}}),
    "working_dir": compose({"working_dir": "${PWD}"}),
    "privileged": compose({"privileged": True}),
    "network_mode": compose({"network_mode": "host"}),
    "enviroment": compose({"enviroment": ["A=1"]}),
}


@pytest.mark.parametrize(("waiver", "files"), WAIVERS.items(), ids=WAIVERS)
def test_each_harm_has_its_own_waiver(waiver, files):
    assert [problem.waiver for problem in problems_of(files)] == [waiver]
    assert "Waived." in project(files, waive=[waiver])[1]


def test_a_task_is_a_job_and_is_not_restarted_for_ever():
    documents, _ = project(compose({}, {"seed": {"image": "s", "depends_on": ["db"]}, "db": DB}))

    assert (documents["seed"]["kind"], documents["seed"]["needs"]) == ("Job", ["db"])


def test_images_and_profiles_are_chosen():
    files = compose({}, {"api": {"build": "."}, "mail": {"image": "${X:?}", "profiles": ["m"]}})

    assert project(files, images={"api": "api:2"})[0]["api"]["run"]["image"] == "api:2"
    (problem,) = problems_of(files, images={"api": "api:2", "mail": "m"}, profiles=["m"])
    assert problem.message == "X is not set in .env, and the file requires it."
    assert 'Did you mean "api"?' in str(
        problems_of(files, images={"apii": "a"}, waive=["build"])[0]
    )


def test_the_servers_environment_is_not_read(monkeypatch):
    monkeypatch.setenv("COLOR", "red")

    documents, _ = project(compose({"environment": ["COLOR", "A=${COLOR}"]}))

    assert documents["web"]["run"]["env"] == {"A": ""}


@pytest.mark.parametrize("stored", [{"app": "blog"}, {"run": {"image": "a"}}])
def test_another_apps_service_is_not_replaced(stored):
    old = {"kind": "Service", "name": "web", "count": 1} | stored

    with pytest.raises(Invalid, match="Import into another project"):
        merged(list(project(compose({}))[0].values()), lambda *_: old)


def test_a_port_is_not_kept_twice_when_another_joins_it():
    one, two = (project(compose({"ports": ports}))[0]["web"] for ports in (["1:1"], ["1:1", "2:2"]))
    (stored,) = merged([one], lambda *_: None)

    (both,) = merged([two], lambda *_: stored)
    (back,) = merged([one], lambda *_: both)

    assert (both["run"].get("port"), list(both["run"]["ports"])) == (None, ["tcp-1", "tcp-2"])
    assert (back["run"]["port"], list(back["run"]["ports"])) == (1, ["tcp-2"])


def test_a_read_only_mount_of_a_folder_that_another_service_writes_is_shared():
    reader = {"image": "b", "volumes": ["./logs:/logs:ro"]}
    files = compose({"volumes": ["./logs:/logs"]}, {"b": reader}) | {"logs/a": "a"}

    assert [problem.waiver for problem in problems_of(files)] == ["sharedVolume"]


def test_a_later_yaml_document_overrides_an_earlier_one():
    documents = [
        "version: '2'",
        "services: {web: {image: 'web:1', environment: [A=1, B=1]}}",
        "services: {web: {environment: {B: 2}}}",
    ]

    found, _ = project({"compose.yaml": "\n---\n".join(documents)})

    assert found["web"]["run"]["env"] == {"A": "1", "B": "2"}


@pytest.mark.parametrize("name", ["results", "output", "notebooks"])
def test_what_a_program_produces_is_kept_even_inside_its_build_context(name):
    found, _ = project(compose({"build": ".", "volumes": [f"./{name}:/app/{name}"]}))

    assert found["web"]["run"]["volumes"] == [f"/app/{name}"]


@pytest.mark.parametrize(
    ("web", "worker", "expected"),
    [
        pytest.param({"build": "."}, {"build": {"context": "."}}, "new:2", id="the same build"),
        pytest.param({"build": ".", "image": "a"}, {"image": "a"}, "new:2", id="what web builds"),
        pytest.param({"image": "a"}, {"image": "a"}, "a", id="nothing is built"),
        pytest.param({"build": "."}, {"build": ".", "image": "b"}, "b", id="its own image"),
        pytest.param(
            {"build": "."}, {"build": {"context": ".", "target": "b"}}, None, id="another target"
        ),
    ],
)
def test_a_chosen_image_covers_the_same_build(web, worker, expected):
    files = {"compose.yaml": {"services": {"web": web, "worker": worker}}}

    documents, _ = project(files, waive=["build"], images={"web": "new:2"})

    assert documents.get("worker", {}).get("run", {}).get("image") == expected


def test_a_misspelt_profile_is_noted():
    files = compose({}, {"mail": {"image": "a", "profiles": ["mail"]}})

    assert 'profile "mial". Did you mean "mail"?' in project(files, profiles=["mial"])[1]


def test_a_bad_name_for_the_app_is_one_problem():
    with pytest.raises(Invalid, match=r"^app: Use up to 100 letters[^\n]*$"):
        Choices.parse("My Shop", [], [])
