"""A container's variables, command and files, with the ConfigMaps and Secrets that they use."""

import pytest

from placement.agent.runtimes.workspace import fill
from placement.importers.docker.containers import Choices
from tests.importers.helpers import deployment, imported, manifest, refusal, waivers

SECRET = manifest("Secret", "db", data={"user": "c2hvcA=="}, stringData={"pass": "hunter2"})
FROM_SECRET = {"name": "PASS", "valueFrom": {"secretKeyRef": {"name": "db", "key": "pass"}}}


def run_of(*others, pod=(), waive=(), **container):
    return imported([deployment(pod=pod, container=container), *others], waive=waive).documents[-1][
        "run"
    ]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize(
    ("script", "given_to_the_shell"),
    [
        ("echo $(date) $(MODE)", "echo $(date) live"),
        ("echo $$(MODE) $$", "echo $(MODE) $"),
        ("echo $(echo $(MODE))", "echo $(echo $(MODE))"),
        ('echo "${MODE}" ${MODE}_1 ${OTHER}', 'echo "$MODE" ${MODE:-}_1 ${OTHER}'),
    ],
)
def test_a_command_gets_only_the_variables_that_the_container_defines(script, given_to_the_shell):
    run = run_of(command=["sh", "-c"], args=[script], env=variables(MODE="live"))

    assert [fill(word, run["env"]) for word in run["command"]] == ["-c", given_to_the_shell]


def test_a_variable_is_filled_from_those_before_it():
    env = variables(A="$(B)", B="/opt", C="$(B)/app $$(B)")

    run = run_of(env=[*env, FROM_SECRET, *variables(COPY="$(PASS)")], command=["$(B)/run"])

    secret = {"secret": "db.pass"}
    assert run["env"] == {
        "A": "$(B)",
        "B": "/opt",
        "C": "/opt/app $(B)",
        "PASS": secret,
        "COPY": secret,
    }
    assert run["entrypoint"] == "/opt/run"


@pytest.mark.parametrize(
    ("container", "waiver"),
    [
        ({"env": variables(A="1"), "args": ["--a=${A}"]}, "literalReference"),
        ({"env": variables(A="1"), "args": ["--a=$${A}"]}, "literalReference"),
        ({"env": variables(A="${BERTH_HOST}")}, "literalReference"),
        ({"env": variables(PORT="3000"), "ports": [{"containerPort": 8080}]}, "PORT"),
        ({"env": variables(A="${secret:db.pass}")}, "literalReference"),
        ({"env": [FROM_SECRET, *variables(A="$$$(PASS)")]}, "secretInText"),
    ],
)
def test_what_berth_would_fill_in_differently_is_refused(container, waiver):
    assert waivers(deployment(container=container)) == [waiver]


@pytest.mark.parametrize(
    ("origin", "value"),
    [
        ({"fieldRef": {"fieldPath": "spec.nodeName", "apiVersion": "v1"}}, "${BERTH_HOST}"),
        ({"fieldRef": {"fieldPath": "metadata.name"}}, "${BERTH_INSTANCE}"),
        ({"fieldRef": {"fieldPath": "metadata.namespace"}}, "${BERTH_PROJECT}"),
        ({"fieldRef": {"fieldPath": "status.hostIP"}}, "${BERTH_ADDRESS}"),
        ({"fieldRef": {"fieldPath": "metadata.labels['app']"}}, "web"),
        ({"resourceFieldRef": {"resource": "limits.cpu"}}, "2"),
        ({"resourceFieldRef": {"resource": "requests.memory", "divisor": "1Mi"}}, "1024"),
    ],
)
def test_facts_about_the_pod(origin, value):
    limits = {"limits": {"cpu": "1500m", "memory": "1Gi"}}

    assert run_of(env=[{"name": "A", "valueFrom": origin}], resources=limits)["env"] == {"A": value}


def test_each_key_of_a_secret_is_a_secret():
    item = deployment(container={"envFrom": [{"secretRef": {"name": "db"}, "prefix": "DB_"}]})

    result = imported([item, SECRET])

    *secrets, web = result.documents
    assert {each["name"]: each["value"] for each in secrets} == {
        "db.user": "shop",
        "db.pass": "hunter2",
    }
    assert web["run"]["env"] == {"DB_user": {"secret": "db.user"}, "DB_pass": {"secret": "db.pass"}}
    assert "hunter2" not in str(result.notes)


def test_a_secret_that_is_not_base64_is_refused_without_its_value():
    said = refusal(manifest("Secret", "db", data={"pass": "hunter2!"}))

    assert (
        said == "file.yaml (Secret db): data.pass: Is not base64. Plain text goes under stringData."
    )


def test_a_secret_inside_a_variable_is_filled_in_by_the_server():
    run = run_of(env=[FROM_SECRET, *variables(URL="pg://shop:$(PASS)@db")])

    assert run["env"]["URL"] == "pg://shop:${secret:db.pass}@db"


@pytest.mark.parametrize(
    ("mount", "paths", "hidden"),
    [
        ({"mountPath": "/etc/app/"}, ["/etc/app/app.toml", "/etc/app/log.toml"], ["/etc/app"]),
        ({"mountPath": "/etc/main.toml", "subPath": "app.toml"}, ["/etc/main.toml"], None),
        ({"mountPath": "/berth/files"}, ["app.toml", "log.toml"], None),
    ],
)
def test_files_are_at_their_own_paths_and_a_folder_hides_the_images(mount, paths, hidden):
    config = manifest("ConfigMap", "app", data={"app.toml": "workers = 4", "log.toml": "level = 1"})
    volumes = {"volumes": [{"name": "config", "configMap": {"name": "app"}}]}

    run = run_of(config, pod=volumes, volumeMounts=[{"name": "config", "readOnly": True} | mount])

    assert (list(run["files"]), run.get("scratch")) == (paths, hidden)
    assert run["files"][paths[0]] == "workers = 4"


def test_a_mounted_secret_is_a_secret_file():
    source = {"secretName": "db", "items": [{"key": "pass", "path": "password"}]}

    run = run_of(
        pod={"volumes": [{"name": "db", "secret": source}]},
        volumeMounts=[{"name": "db", "mountPath": "/run/db"}],
        env=variables(PASSWORD_FILE="/run/db/password"),
    )

    assert run["files"] == {"/run/db/password": {"secret": "db.pass"}}
    assert run["env"] == {"PASSWORD_FILE": "/run/db/password"}


def test_a_chosen_image_takes_the_place_of_a_placeholder():
    item = deployment(container={"image": "${IMAGE}"})

    (service,) = imported(item, choices=Choices(images={"web": "web:2"})).documents

    assert service["run"]["image"] == "web:2"


@pytest.mark.parametrize("waive", [[], ["grpcProbe"]], ids=["no waiver", "an unused waiver"])
def test_grpc_probes_become_grpc_checks(waive):
    probes = {
        "readinessProbe": {"grpc": {"port": 9000, "service": "cart"}},
        "livenessProbe": {"grpc": {"port": 9000, "service": ""}},
    }

    run = imported(deployment(container=probes), waive=waive).documents[0]["run"]

    check = {"grpc": True, "interval": "10s", "timeout": "1s", "restart_after": 3}
    assert run["container_port"] == 9000
    assert (run["health"], run["liveness"]) == (check | {"grpc_service": "cart"}, check)


def test_a_grpc_probe_of_another_port_needs_a_waiver():
    probes = {"readinessProbe": {"tcpSocket": {"port": 80}}, "livenessProbe": {"grpc": {"port": 9}}}

    assert waivers(deployment(container=probes)) == ["probePort"]


def test_one_mounted_key_of_a_missing_secret_is_for_the_user_to_create():
    mount = {"name": "a", "mountPath": "/etc/db.cnf", "subPath": "cnf"}
    volume = {"name": "a", "secret": {"secretName": "db"}}

    result = imported(deployment(pod={"volumes": [volume]}, container={"volumeMounts": [mount]}))

    assert result.documents[0]["run"]["files"] == {"/etc/db.cnf": {"secret": "db.cnf"}}
    assert 'Needs a Secret named "db.cnf"' in str(result.notes)


@pytest.mark.parametrize(
    ("name", "value", "is_noted"),
    [
        ("QUEUE", "amqp://guest:guest@other:5672/", True),
        ("QUEUE", "amqp://other.default.svc.cluster.local", True),
        ("BROKERS", "other:9092", True),
        ("MAIL", "ops@other", False),
        ("FILES", "s3://other/a", False),
    ],
)
def test_a_host_name_that_no_service_has_is_noted(name, value, is_noted):
    result = imported(deployment(container={"env": [{"name": name, "value": value}]}))

    assert ("No Service among the files" in str(result.notes)) == is_noted
