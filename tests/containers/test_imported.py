"""Compose and Kubernetes files, imported and run in real containers."""

from pathlib import Path

import httpx

from tests.containers import images
from tests.containers.engines import ADDRESS
from tests.containers.test_needs import url_of
from tests.containers.test_stock_images import cluster
from tests.programs import need

__all__ = ["cluster"]

COMPOSE = """
services:
  web:
    image: shop:${VERSION}
    command: httpd -f -p 8000 -h /site
    ports: ["8080:8000"]
    environment: &settings
      DATABASE_URL: postgres://shop:${DB_PASSWORD}@shop-db/shop
    volumes: &site ["./site:/site:ro"]
    healthcheck: {test: "busybox wget -qO- http://web:8000/cgi-bin/versions", interval: 1s}
    depends_on:
      migrate: {condition: service_completed_successfully}
    deploy: {update_config: {monitor: 100ms}}
  migrate:
    image: shop:${VERSION}
    command: sh -c 'psql "$$DATABASE_URL" -c "$$0" -c "INSERT INTO versions VALUES ($${VERSION})"'
      "CREATE TABLE IF NOT EXISTS versions (number int)"
    environment: *settings
    volumes: *site
  db:
    image: postgres:1
    container_name: shop-db
    shm_size: 128m
    environment: [POSTGRES_USER=shop, "POSTGRES_PASSWORD=${DB_PASSWORD}"]
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      test: test "$$POSTGRES_PASSWORD" = 's3cret4shop' && pg_isready -h 127.0.0.1
      interval: 1s
    deploy: {update_config: {monitor: 100ms}}
volumes:
  data:
"""
VERSIONS = """#!/bin/sh
echo; echo "$VERSION:" $(psql "$DATABASE_URL" -Atc "SELECT * FROM versions")
"""


def test_it_finds_its_database_by_name_and_keeps_its_data_through_an_update(cluster):
    images.postgres("1")
    psql = images.Layer().programs(program := Path(need("pg_ctl")).resolve().with_name("psql"))
    (folder := cluster.folder / "shop").joinpath("site/cgi-bin").mkdir(parents=True)
    (folder / "site/cgi-bin/versions").write_text(VERSIONS)
    (folder / "compose.yaml").write_text(COMPOSE)

    def release(version):
        variables = {"VERSION": version, "PATH": f"{program.parent}:/bin"}
        images.push(f"library/shop:{version}", psql, Env=variables)
        (folder / ".env").write_text(f"VERSION={version}\nDB_PASSWORD=s3cret4shop\n")
        done = cluster.run("import", "shop", "--wait", "--yes", timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return httpx.get(f"http://{ADDRESS}:8080/cgi-bin/versions", timeout=30).text

    assert release("1") == "1: 1\n"
    assert release("2") == "2: 1 2\n"
    assert len(cluster.list("rollouts", service="db")) == 1
    assert "s3cret" not in str(cluster.list("services"))


WORKLOAD = """
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers:
        - name: main
          image: NAME:1
          ports: [{containerPort: 80}]
          readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
"""
CLIENT = """\
          workingDir: /srv
          securityContext: {readOnlyRootFilesystem: true}
          env: [{name: API_URL, value: "http://backend.default.svc.cluster.local/"}]
---
apiVersion: v1
kind: Service
metadata: {name: backend}
spec: {selector: {app: api}, ports: [{port: 80}]}
"""


def test_a_workload_reaches_another_through_its_services_name(cluster):
    cluster.agents("other", options=["--address", ADDRESS])
    images.website("library/api:1", "from the api")
    script = '#!/bin/sh\necho; busybox wget -qO- "$API_URL"\n'
    fetching = images.Layer().file("/srv/cgi-bin/fetch", script)
    images.push("library/web:1", fetching, Cmd=["httpd", "-f", "-p", "80"])
    workloads = "".join(WORKLOAD.replace("NAME", name) for name in ("api", "web"))
    (cluster.folder / "app.yaml").write_text(workloads + CLIENT)

    done = cluster.run("import", "app.yaml", "--wait", "--yes", timeout=300)

    assert done.returncode == 0, done.stdout + done.stderr
    assert len({each["host"] for each in cluster.list("instances")}) == 1
    assert httpx.get(f"{url_of(cluster, 'web')}/cgi-bin/fetch", timeout=30).text == "from the api"
