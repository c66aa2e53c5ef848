import pytest

from placement.engine.reconcile.budget import budget_of
from placement.importers.files import import_files
from placement.spec.documents import parse_document
from tests.importers.helpers import (
    deployment,
    imported,
    manifest,
    refusal,
    sample,
    values_of,
    waivers,
)


def test_nodes():
    assert import_files([sample("nodes.json")]).documents == [
        {
            "kind": "Host",
            "name": "node-1",
            "address": "10.0.0.1",
            "labels": {"zone": "a", "node-role.kubernetes.io/worker": ""},
            "taints": [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}],
            "capacity": {"cpu": "3920m", "memory": "15Gi", "instances": "110"},
            "state": "cordoned",
        }
    ]


def test_a_deployment_with_its_rollout_in_another_file_and_a_daemon_set():
    result = import_files([sample("rollout.yaml"), sample("workloads.yaml")])

    web, logs = result.documents
    spot = {"key": "spot", "operator": "Exists", "effect": "NoExecute", "seconds": 300}
    assert web == {
        "kind": "Service",
        "name": "web",
        "project": "shop",
        "count": 6,
        "placement": {
            "selector": ["tier=web,zone in (a,b)", "tier=web,gen>3"],
            "tolerations": [spot],
            "max_per_host": 1,
            "spread": [{"key": "zone", "max_skew": 2}],
            "beside": ["logs"],
            "prefer": [{"by": "selector", "of": "ssd", "weight": 50}],
        },
        "rollout": {
            "max_surge": 1,
            "max_unavailable": 0,
            "min_ready": "10s",
            "steps": [{"to": 1, "approve": True}, {"to": "50%", "wait": "1m"}, {"to": "100%"}],
        },
        "resources": {"cpu": "250m", "memory": "128Mi"},
        "run": {
            "image": "example.com/web:1.10",
            "entrypoint": "web",
            "command": ["--mode=${MODE}"],
            "limits": {"cpu": "1", "memory": "128Mi"},
            "env": {"MODE": "live", "VERSION": "1.10", "PASSWORD": {"secret": "db.password"}},
            "container_port": 8080,
            "port": "auto",
            "health": {"http": "/healthz", "interval": "2s", "timeout": "1s", "restart_after": 3},
            "image_health": "ignore",
            "stop": {"timeout": "1m"},
        },
    }
    assert (logs["per_host"], logs["rollout"]) == (1, {"max_surge": 0, "max_unavailable": 1})
    assert logs["run"]["mounts"] == [{"source": "/var/log", "target": "/logs", "read_only": True}]


def test_the_defaults_are_those_of_kubernetes():
    (web,) = imported(deployment()).documents

    assert (web["count"], web.get("scaling")) == (1, None)
    assert web["rollout"] == {"max_surge": "25%", "max_unavailable": "25%"}


def test_what_a_cluster_fills_in_stops_nothing():
    pod = {"restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {}}
    container = {"imagePullPolicy": "Always", "resources": {}, "terminationMessagePath": "/log"}
    item = deployment({"replicas": 2, "revisionHistoryLimit": 10}, pod, container)
    item |= {"status": {"replicas": 2}}

    result = imported({"apiVersion": "v1", "kind": "List", "items": [item]})

    assert result.documents[0]["count"] == 2
    assert len(result.notes) == 3


ZONE_RULE = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}


def with_volume(spec=(), **volume):
    mounts = {"volumeMounts": [{"name": "a", "mountPath": "/a"}]}
    return deployment(spec, {"volumes": [{"name": "a", **volume}]}, container=mounts)


def with_security(**context):
    return deployment(container={"securityContext": context})


def with_variable(**origin):
    return deployment(container={"env": [{"name": "A", "valueFrom": origin}]})


def test_a_working_folder_and_a_read_only_root():
    container = {"workingDir": "/app/", "securityContext": {"readOnlyRootFilesystem": True}}

    (web,) = imported(deployment(container=container)).documents

    assert (web["run"]["working_dir"], web["run"]["read_only"]) == ("/app", True)


REFUSED = {
    "initContainers": deployment(pod={"initContainers": [{"image": "a"}]}),
    "containers": deployment(pod={"containers": [{"image": "a"}, {"image": "b"}]}),
    "nfs": with_volume(nfs={"server": "a"}),
    "persistentVolumeClaim": with_volume({"replicas": 2}, persistentVolumeClaim={"claimName": "a"}),
    "missingConfigMap": with_volume(configMap={"name": "a"}),
    "missingSecret": deployment(container={"envFrom": [{"secretRef": {"name": "a"}}]}),
    "hostNetwork": deployment(pod={"hostNetwork": True}),
    "priorityClassName": deployment(pod={"priorityClassName": "high"}),
    "podAntiAffinity": deployment(pod={"affinity": {"podAntiAffinity": ZONE_RULE}}),
    "nodeSelecter": deployment(pod={"nodeSelecter": {"a": "b"}}),
    "runAsGroup": with_security(runAsGroup=1000),
    "highId": deployment(pod={"securityContext": {"runAsUser": 65_536}}),
    "privileged": with_security(privileged=True),
    "capabilities.add": with_security(capabilities={"add": ["NET_ADMIN"]}),
    "capabilities.drop": with_security(capabilities={"drop": ["ALL"]}),
    "allowPrivilegeEscalation": with_security(allowPrivilegeEscalation=True),
    "seLinuxOptions": with_security(seLinuxOptions={"level": "s0"}),
    "SCTP": deployment(container={"ports": [{"containerPort": 5353, "protocol": "SCTP"}]}),
    "probePort": deployment(container={"readinessProbe": {"tcpSocket": {"port": "other"}}}),
    "podIP": with_variable(fieldRef={"fieldPath": "status.podIP"}),
    "preStop": deployment(container={"lifecycle": {"preStop": {"exec": {"command": ["drain"]}}}}),
    "paused": deployment({"paused": True}),
    "Recreate": deployment({"strategy": {"type": "Recreate"}}),
    "deploymnet": deployment() | {"kind": "deploymnet"},
    "Pod": manifest("Pod", "a"),
    "PodDisruptionBudget": manifest("PodDisruptionBudget", "a"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_waiver_covers_one_harm(name):
    files = [REFUSED[name], manifest("Node", "a")]

    assert waivers(files, waive=REFUSED.keys() - {name}) == [name]
    for waiver in (name, "all"):
        assert str(imported(files, waive=[waiver]).notes).count("Waived.") == 1


def test_a_waiver_that_leaves_nothing_to_import_is_refused():
    said = refusal(REFUSED["Pod"], waive=["Pod"])

    assert "Pod of Kubernetes" in said
    assert said.endswith("That leaves nothing to import.")


@pytest.mark.parametrize(
    ("probes", "more"),
    [
        ({}, {}),
        ({"startupProbe": {"failureThreshold": 60}}, {"start_period": "10m"}),
        ({"startupProbe": {"initialDelaySeconds": 330}}, {"start_period": "6m"}),
    ],
)
def test_a_probe_keeps_the_defaults_of_kubernetes_and_its_time_to_start(probes, more):
    item = deployment(container={"readinessProbe": {"tcpSocket": {"port": 8080}}} | probes)

    health = imported(item).documents[0]["run"]["health"]

    assert health == {"tcp": True, "interval": "10s", "timeout": "1s", "restart_after": 3} | more


def test_readiness_and_liveness_are_two_checks():
    request = {"port": 443, "scheme": "HTTPS", "httpHeaders": [{"name": "Host", "value": "a"}]}
    liveness = {"exec": {"command": ["alive"]}, "failureThreshold": 5}
    item = deployment(container={"readinessProbe": {"httpGet": request}, "livenessProbe": liveness})

    run = imported(item).documents[0]["run"]

    usual = {"interval": "10s", "timeout": "1s", "restart_after": 3}
    assert run["health"] == usual | {"http": "/", "tls": True, "headers": {"Host": "a"}}
    assert run["liveness"] == usual | {"command": ["alive"], "restart_after": 5}


@pytest.mark.parametrize(
    "hook", [{"exec": {"command": ["sh", "-c", "sleep 15"]}}, {"sleep": {"seconds": 15}}]
)
def test_a_hook_that_sleeps_is_the_stop_delay(hook):
    item = deployment(container={"lifecycle": {"preStop": hook}})

    assert imported(item).documents[0]["run"]["stop"] == {"delay": "15s"}


@pytest.mark.parametrize(
    ("kind", "strategy", "unavailable"),
    [("DaemonSet", "updateStrategy", 3), ("Deployment", "strategy", 2)],
)
def test_a_percentage_of_ten_rounds_as_in_kubernetes(kind, strategy, unavailable):
    rolling = {"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": 0}}
    (service,) = imported(deployment({strategy: rolling}) | {"kind": kind}).documents

    budget = budget_of(parse_document(service).rollout, 10, stateful=False)

    assert (budget.surge, budget.unavailable) == (0, unavailable)


def test_every_refusal_is_reported_at_once():
    item = deployment({"paused": True}, {"hostNetwork": True})

    assert len(refusal(item).splitlines()) == 2


def test_a_label_value_cannot_add_to_a_selector():
    (web,) = imported(deployment(pod={"nodeSelector": {"a": "b,c", "d": ""}})).documents

    assert web["placement"]["selector"] == 'a="b,c",d=""'


def test_an_autoscaler_gives_the_bounds():
    target = {"kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}

    assert imported([scaler, deployment()]).documents[0]["scaling"] == {"min": 2, "max": 9}


def test_a_rollout_alone_is_a_policy_with_its_weights():
    (rollout,) = values_of("rollout.yaml")
    rollout["spec"]["strategy"]["canary"]["steps"] = [{"replicas": "20%", "traffic": "5%"}]

    (policy,) = imported(rollout).documents

    assert policy["kind"] == "RolloutPolicy"
    assert policy["steps"] == [{"to": "20%", "traffic": "5%", "approve": True}]


def test_the_older_rollout_api():
    spec = {
        "objectRef": {"workloadRef": {"kind": "Deployment", "name": "web"}},
        "strategy": {"canary": {"steps": [{"weight": 20, "pause": {"duration": 0}}]}},
    }
    rollout = {"apiVersion": "rollouts.kruise.io/v1alpha1", "kind": "Rollout", "spec": spec}

    assert imported([deployment(), rollout]).documents[0]["rollout"]["steps"] == [{"to": "20%"}]
