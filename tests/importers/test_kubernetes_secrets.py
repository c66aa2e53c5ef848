"""Secrets that a manifest spells out."""

import json

import pytest

from tests.importers.helpers import deployment, imported, manifest


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


HOST = {"name": "HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}
HEADER = {"name": "Authorization", "value": "Bearer hunter2"}
SETTINGS = manifest("ConfigMap", "a", data={"API_TOKEN": "hunter2"})
VOLUMES = {"volumes": [{"name": "a", "configMap": {"name": "a"}}]}
CONTAINERS = {
    "by its name": env(DB_PASSWORD="hunter2"),
    "by its value": env(DATABASE="postgres://u:hunter2@db.test/x"),
    "inside another": env(DB_PASSWORD="hunter2", LOGIN="u $(DB_PASSWORD)"),
    "beside a reference": {"env": [HOST, *env(A="x://u:hunter2@$(HOST)")["env"]]},
    "inside another, beside a reference": {
        "env": [HOST, *env(DB_PASSWORD="hunter2", A="$(HOST) $(DB_PASSWORD)")["env"]]
    },
    "from a ConfigMap": {"envFrom": [{"configMapRef": {"name": "a"}}]},
    "a file": {"volumeMounts": [{"name": "a", "mountPath": "/etc/my app"}]},
    "a header": {"readinessProbe": {"httpGet": {"port": 80, "httpHeaders": [HEADER]}}},
    "an option": {"args": ["--password=hunter2", "--password", "hunter2b"]},
    "a URL among the arguments": {"args": ["redis://:hunter2@cache.test"]},
}


@pytest.mark.parametrize("kind", ["Deployment", "Rollout", "Job"])
@pytest.mark.parametrize("case", CONTAINERS)
def test_only_secrets_hold_them(case, kind):
    workload = deployment(pod=VOLUMES, container=CONTAINERS[case]) | {"kind": kind}
    if kind == "Rollout":
        workload["apiVersion"] = "argoproj.io/v1alpha1"
        workload["spec"]["strategy"] = {"canary": {}}

    result = imported([workload, SETTINGS])

    first, *secrets = result.documents
    assert "hunter2" not in json.dumps([first, result.notes])
    assert secrets or (case, kind) == ("a header", "Job")  # a job has no probes
    for secret in secrets:
        assert "hunter2" in secret["value"]
        assert secret["name"] in json.dumps(first)


def test_other_variables_stay_readable():
    values = {"LOG_LEVEL": "info", "PASSWORD_FILE": "/a", "USE_TOKEN": "true"}

    (web,) = imported(deployment(container=env(**values))).documents

    assert web["run"]["env"] == values
