"""Users, scratch folders, volume claims and StatefulSets."""

import pytest

from placement.importers.merging import merged
from tests.importers.helpers import deployment, imported, manifest, refusal, waivers

DATA = {"volumeMounts": [{"name": "data", "mountPath": "/var/lib/db/"}]}
HOST_FOLDER = {"volumes": [{"name": "data", "hostPath": {"path": "/srv"}}]}
CLAIMED = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "disk"}}]}
CLAIM = manifest("PersistentVolumeClaim", "disk", spec={"accessModes": ["ReadWriteOnce"]})
HARDENED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def stateful_set(container=(), **spec):
    claims = [{"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": 9}}}}]
    spec = {"replicas": 3, "serviceName": "web", "volumeClaimTemplates": claims} | spec
    return deployment(spec, container=DATA | dict(container)) | {"kind": "StatefulSet"}


@pytest.mark.parametrize(
    ("pod", "own", "user"),
    [
        ({}, {}, None),
        ({"runAsUser": 1000, "runAsGroup": 3000, "fsGroup": 2000}, {}, "1000:3000"),
        ({"runAsUser": 1000}, {"runAsUser": 0}, "0"),
        ({"runAsUser": 65_535}, HARDENED, "65535"),
        ({}, HARDENED, None),
        ({}, {"capabilities": {"drop": ["NET_RAW"]}}, None),
    ],
)
def test_the_user_needs_no_grant(pod, own, user):
    container = {"securityContext": own, "ports": [{"containerPort": 80}]}

    run = imported(deployment(pod={"securityContext": pod}, container=container)).documents[0][
        "run"
    ]

    assert (run.get("user"), run.get("root")) == (user, None)


def test_run_as_non_root_without_a_user_is_noted_and_with_root_is_a_mistake():
    unchecked = imported(deployment(container={"securityContext": HARDENED}))
    as_root = deployment(container={"securityContext": HARDENED | {"runAsUser": 0}})

    assert "does not check that this is not root" in unchecked.notes[0]
    assert "Contradicts runAsUser: 0" in refusal(as_root)


def test_root_with_a_folder_of_the_host_is_the_hosts_root():
    item = deployment(pod=HOST_FOLDER, container=DATA | {"securityContext": {"runAsUser": 0}})

    assert imported(item).documents[0]["run"]["root"] is True


def test_an_empty_dir_is_a_scratch_folder():
    result = imported(
        deployment(pod={"volumes": [{"name": "data", "emptyDir": {}}]}, container=DATA)
    )

    assert result.documents[0]["run"]["scratch"] == ["/var/lib/db"]
    assert "in memory" in result.notes[0]


@pytest.mark.parametrize(
    ("objects", "count"),
    [
        ([stateful_set()], 3),
        ([deployment({"replicas": 1}, CLAIMED, DATA), CLAIM], 1),
        ([deployment({"replicas": 1}, CLAIMED, DATA)], 1),
        ([deployment({"strategy": {"type": "Recreate"}}, CLAIMED, DATA), CLAIM], 1),
    ],
)
def test_a_claim_of_one_instance_is_a_kept_folder(objects, count):
    (service,) = imported(objects).documents

    assert (service["stateful"], service.get("count")) == (True, count)
    assert service["run"]["volumes"] == ["/var/lib/db"]
    assert service["rollout"] == {"max_surge": 0, "max_unavailable": 1}


def test_a_partition_is_an_approval():
    item = stateful_set(updateStrategy={"rollingUpdate": {"partition": 2}})

    assert imported(item).documents[0]["rollout"]["steps"] == [{"to": 1, "approve": True}]


TWICE = {
    "volumeMounts": [*DATA["volumeMounts"], {"name": "data", "mountPath": "/a", "subPath": "a"}]
}
OTHER = deployment({}, CLAIMED, DATA) | {"metadata": {"name": "other"}}
SCALER = manifest(
    "HorizontalPodAutoscaler", "a", spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}}
)


@pytest.mark.parametrize(
    ("objects", "waiver"),
    [
        ([deployment({"replicas": 2}, CLAIMED, DATA), CLAIM], "persistentVolumeClaim"),
        ([deployment({}, CLAIMED, DATA), OTHER, CLAIM], "persistentVolumeClaim"),
        ([deployment({}, CLAIMED, DATA), SCALER, CLAIM], "persistentVolumeClaim"),
        ([deployment({}, CLAIMED, DATA), CLAIM | {"spec": {"volumeName": "a"}}], "existingData"),
        ([stateful_set(TWICE)], "mountedTwice"),
        ([stateful_set({"args": ["--join=web-0.web"]})], "podNames"),
        ([stateful_set({"command": ["sh", "-c", "run --id ${HOSTNAME##*-}"]})], "podNames"),
        ([deployment({}, HOST_FOLDER | {"securityContext": {"fsGroup": 5}}, DATA)], "fsGroup"),
    ],
)
def test_data_that_would_differ_needs_a_waiver(objects, waiver):
    assert set(waivers(objects)) == {waiver}


def test_volumes_end_the_project_user_of_a_stored_service():
    run = {"image": "web:0", "user": "project"}
    stored = {"kind": "Service", "name": "web", "count": 3, "run": run}

    (with_volumes,) = merged(imported(stateful_set()).documents, lambda *key: stored)
    (without,) = merged(imported(deployment()).documents, lambda *key: stored)

    assert (with_volumes["run"].get("user"), without["run"]["user"]) == (None, "project")
