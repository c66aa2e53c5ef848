"""What a second import does to documents that were edited by hand, or that are someone else's."""

import copy
import json
import random

import pytest

from placement.importers.comparing import COMMAND_STAYS
from placement.importers.docker.containers import Choices
from placement.importers.files import import_files
from placement.importers.storing import PendingImport
from placement.spec.documents import parse_document
from placement.spec.errors import Invalid
from tests.importers.helpers import as_yaml, deployment, manifest


class Store:
    def __init__(self, *documents):
        self.documents = {}
        for document in documents:
            self.put(document)

    def put(self, document):
        parsed = parse_document(document)
        self.documents[parsed.kind, parsed.name] = parsed.plain()

    def import_(self, content, name="file.yaml", **choices):
        text = content if isinstance(content, str) else json.dumps(content)
        imported = import_files([(name, text.encode())], waive=["all"], choices=Choices(**choices))
        hosts = {n: d.get("address", "") for (k, n), d in self.documents.items() if k == "Host"}
        self.pending = PendingImport(imported, None, hosts)
        result = self.pending.documents(lambda kind, _, name: self.documents.get((kind, name)))
        for document in result:
            self.put(document)
        return result

    def edit(self, key, edits):
        """A list is added to, and None takes a field out."""
        document = copy.deepcopy(self.documents[key])
        for path, value in edits.items():
            *parents, name = path.split(".")
            holder = document
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[name] = holder.get(name, []) + value if isinstance(value, list) else value
        self.put(document)

    @property
    def web(self):
        return self.documents["Service", "web"]


def each(**fields):
    return [{name.replace("__", "."): value} for name, value in fields.items()]


def compose(**web):
    return as_yaml({"name": "shop", "services": {"web": {"image": "web:1"} | web}})


PROBE = {"httpGet": {"path": "/up", "port": 80}}
SERVER = {"ports": [{"containerPort": 80}, {"name": "stats", "containerPort": 81}]}
SERVER |= {"readinessProbe": PROBE, "livenessProbe": PROBE, "env": [{"name": "A", "value": "1"}]}
POD = deployment(container=SERVER)["spec"]["template"]
TASK = {"spec": {"template": deployment()["spec"]["template"]}}
ARGO = {"apiVersion": "argoproj.io/v1alpha1"}
CANARY = {"canary": {"steps": [{"setWeight": 20}]}}
SCALER = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9}
SCALED = [
    deployment(container={"resources": {"requests": {"cpu": "1"}}}),
    manifest("HorizontalPodAutoscaler", "web", spec=SCALER),
]
DISRUPTION = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}
KAMAL = {"service": "shop", "image": "a", "servers": ["10.0.0.1"], "proxy": {"host": "a.test"}}
GROUP = {"min_size": 1, "max_size": 9, "rolling_updates": {}}
HEAT = {"web": {"type": "OS::Heat::AutoScalingGroup", "properties": GROUP}}
CLUSTERS = {"apiVersion": "cluster.open-cluster-management.io/v1beta1"}

WORKLOAD = each(
    needs=["other"],
    priority=5,
    resources__memory="64Mi",
    placement__avoid=["other"],
    placement__tolerations=[{"key": "a"}],
    placement__spread=[{"key": "zone"}],
)
RUN = each(
    run__env__HAND="1",
    run__limits__memory="256Mi",
    run__entrypoint="/bin/hand",
    run__command=["--hand"],
    run__user="7",
    run__read_only=True,
    run__scratch=["/hand"],
    run__stop__timeout="7s",
)
BUDGETS = [{"rollout.max_surge": 2, "rollout.max_unavailable": 0}]
ROLLOUT = each(rollout__pause="3s", rollout__deadline="7m", rollout__on_failure="pause")
BATCHES = [{"rollout.batch_size": 4}]
PLACED = [*WORKLOAD, *ROLLOUT, *each(when_lost="wait", unmanaged=True)]
SERVED = [*PLACED, *RUN, *BUDGETS, {"expose.host": "a.test", "expose.aliases": ["b.test"]}]
SERVED += each(run__port=8080, run__publish="host", run__image_health="use")
SERVED += each(run__health__interval="7s", run__health__timeout="6s", run__health__restart_after=9)
COUNTED = each(count=0, scaling__max=20)
PODS = [*SERVED, *each(run__liveness__timeout="6s", run__ports__stats__port=81)]
PODS += each(run__health__headers__A="b", placement__selector="zone=a")
JOB = [*WORKLOAD, *RUN, *each(paused=True, timeout="2h", retries=1, count=3, time_zone="CET")]
HOST = each(address="10.9.9.9", labels__hand="1", capacity__gpu="1", state="cordoned")
WEB = "Service", "web"
HEALTHY = {"ports": ["80"], "healthcheck": {"test": "true"}}

# A file, its name, one of its documents, and edits of the fields that the file does not give.
FORMATS = {
    "Deployment": (deployment(container=SERVER), "a.yaml", WEB, PODS + COUNTED),
    "StatefulSet": (manifest("StatefulSet", "web", spec={"template": POD}), "a.yaml", WEB, PODS),
    "DaemonSet": (
        manifest("DaemonSet", "web", spec={"template": POD}),
        "a.yaml",
        WEB,
        PODS + each(per_host=2),
    ),
    "Argo": (
        manifest("Rollout", "web", spec={"template": POD, "strategy": CANARY}) | ARGO,
        "a.yaml",
        WEB,
        PODS + COUNTED,
    ),
    "autoscaler": (SCALED, "a.yaml", WEB, each(count=4, scaling__min=3, scaling__target__cpu="9%")),
    "CronJob": (
        manifest("CronJob", "web", spec={"schedule": "0 3 * * *", "jobTemplate": TASK}),
        "a.yaml",
        ("Job", "web"),
        JOB,
    ),
    "PodDisruptionBudget": (
        [deployment(), manifest("PodDisruptionBudget", "web", spec=DISRUPTION)],
        "a.yaml",
        ("Budget", "web"),
        each(services=["other"], per="zone"),
    ),
    "Compose": (compose(**HEALTHY), "compose.yaml", WEB, SERVED + COUNTED),
    "Compose's job": (
        as_yaml({"name": "shop", "services": {"seed": {"image": "a"}}}),
        "compose.yaml",
        ("Job", "seed"),
        JOB,
    ),
    "Kamal": (
        as_yaml(KAMAL),
        "deploy.yml",
        ("Service", "shop-web"),
        SERVED + COUNTED + each(run__health__http="/hand", run__container_port=3000),
    ),
    "Kamal's host": (as_yaml(KAMAL), "deploy.yml", ("Host", "10.0.0.1"), HOST),
    "table": ("IP,Username\n10.0.0.1,root", "a.csv", ("Host", "10.0.0.1"), HOST),
    "Ansible": ("[web]\n10.0.0.1", "hosts", ("Host", "10.0.0.1"), HOST),
    "Node": (manifest("Node", "a"), "a.yaml", ("Host", "a"), HOST),
    "cephadm": (
        {"service_type": "mon"},
        "a.yaml",
        ("Service", "mon"),
        PLACED + COUNTED + BUDGETS + each(placement__max_per_host=2, placement__selector="a"),
    ),
    "Open Cluster Management": (
        manifest("Placement", "web", spec={"numberOfClusters": 2}) | CLUSTERS,
        "a.yaml",
        WEB,
        PLACED + BUDGETS + each(placement__max_per_host=2),
    ),
    "Heat": (
        {"heat_template_version": "2018-08-31", "resources": HEAT},
        "a.yaml",
        WEB,
        PLACED + BATCHES + each(count=4, scaling__cooldown="1m"),
    ),
    "Berth's freeze": (
        {"kind": "Freeze", "name": "a", "end": "2030-01-01T00:00:00Z"},
        "a.yaml",
        ("Freeze", "a"),
        each(reason="Sale", projects=["shop"]),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_hand_edits_of_what_the_file_does_not_give_stay(name):
    content, file_name, key, edits = FORMATS[name]
    rng = random.Random(name)
    mixed = [rng.sample(edits, rng.randint(2, len(edits))) for _ in range(10)]
    for chosen in [*([edit] for edit in edits), *mixed]:
        store = Store()
        store.import_(content, file_name)
        for edit in chosen:
            store.edit(key, edit)
        edited = copy.deepcopy(store.documents)

        store.import_(content, file_name)

        assert store.documents == edited, chosen


def test_what_the_file_gives_replaces_a_hand_edit():
    job = copy.deepcopy(TASK)
    job["spec"] |= {"completions": 1, "backoffLimit": 6}
    cron = {"schedule": "0 3 * * *", "suspend": False, "jobTemplate": job}
    files = [deployment({"replicas": 1, "strategy": {"rollingUpdate": {"maxSurge": "25%"}}})]
    files.append(manifest("CronJob", "report", spec=cron))
    store = Store()
    store.import_(files)
    first = copy.deepcopy(store.documents)
    store.edit(WEB, {"count": 5, "rollout.max_surge": 3})
    store.edit(("Job", "report"), {"paused": True, "count": 4, "retries": 0})

    store.import_(files)

    assert store.documents == first


def test_a_part_that_the_file_adds_gets_its_defaults():
    store, fresh = Store(), Store()
    store.import_(deployment())

    for one in (store, fresh):
        one.import_(deployment(container=SERVER))

    assert store.web == fresh.web


def test_a_new_fixed_port_ends_the_surge():
    store = Store()
    store.import_(compose(ports=["80"]), "compose.yaml")
    store.edit(WEB, BUDGETS[0])

    store.import_(compose(ports=["80:80"]), "compose.yaml")

    assert store.web["rollout"] == {"max_surge": 0, "max_unavailable": 1}


def test_a_volume_takes_the_path_of_a_scratch_folder():
    store = Store()
    store.import_(compose(tmpfs=["/a", "/b"]), "compose.yaml")

    store.import_(compose(volumes=["/a"]), "compose.yaml")

    assert (store.web["run"]["volumes"], store.web["run"]["scratch"]) == (["/a"], ["/b"])


@pytest.mark.parametrize(
    ("container", "expected", "is_noted"),
    [
        pytest.param({"command": ["/new"]}, ("/new", None), False, id="no args"),
        pytest.param({"args": ["serve"]}, (None, ["serve"]), False, id="no command"),
        pytest.param({}, ("/old", ["--debug"]), False, id="neither"),
        pytest.param({"image": "web:2"}, ("/old", ["--debug"]), True, id="only another image"),
    ],
)
def test_the_entrypoint_and_the_command_go_together(container, expected, is_noted):
    store = Store()
    store.import_(deployment(container={"command": ["/old"], "args": ["--debug"]}))

    store.import_(deployment(container=container))

    assert tuple(map(store.web["run"].get, ("entrypoint", "command"))) == expected
    assert (COMMAND_STAYS in str(store.pending.notes)) == is_noted


def test_a_workload_joins_an_apps_service_only_when_told_to():
    store = Store()
    store.import_(compose(), "compose.yaml")
    other = deployment(container={"image": "other:1"})

    with pytest.raises(Invalid, match="give --app shop"):
        store.import_(other)
    store.import_(other, app="shop")

    assert (store.web["app"], store.web["run"]["image"]) == ("shop", "other:1")


@pytest.mark.parametrize("written", ["web-1", "WEB-1", "deploy@web-1:22", "fd00::1"])
def test_kamal_leaves_a_stored_host_out(written):
    store = Store({"kind": "Host", "name": "web-1", "address": "fd00::1"})

    (service,) = store.import_(as_yaml(KAMAL | {"servers": [written]}), "deploy.yml")

    assert service["placement"]["hosts"] == ["web-1"]
    assert store.pending.sources == ["deploy.yml (Service shop-web)"]


def test_a_secret_is_asked_for_until_it_exists():
    store, file = Store(), as_yaml(KAMAL | {"env": {"secret": ["KEY"]}})

    store.import_(file, "deploy.yml")
    assert "shop.KEY" in str(store.pending.notes)
    store.put({"kind": "Secret", "name": "shop.KEY"})
    store.import_(file, "deploy.yml")
    assert "shop.KEY" not in str(store.pending.notes)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        pytest.param("a:4f2a9c1", "a:4f2a9c1", id="a tag"),
        pytest.param(f"a@sha256:{'0' * 64}", f"a@sha256:{'0' * 64}", id="a digest"),
        pytest.param("other:4f2a9c1", "a:latest", id="another repository"),
    ],
)
def test_kamals_latest_does_not_replace_a_chosen_build(stored, expected):
    store = Store()
    store.import_(as_yaml(KAMAL), "deploy.yml", images={"shop": stored})

    store.import_(as_yaml(KAMAL), "deploy.yml")

    assert store.documents["Service", "shop-web"]["run"]["image"] == expected
