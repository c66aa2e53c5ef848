"""The fields of a translated workload that hold Kubernetes' defaults, and not the file's values."""

from placement.importers.batch import Defaults, Plain
from placement.importers.defaults import BUDGET, DOCUMENT, ONE_PER_HOST, defaults_of
from placement.importers.fields import Fields
from placement.importers.kubernetes import jobs
from placement.importers.kubernetes.probes import PROBES


def of_service(item: Fields, container: Fields, service: Plain) -> Defaults:
    spec = item.part("spec")
    return {
        **defaults_of(DOCUMENT, count=not spec.has("replicas")),
        **ONE_PER_HOST,
        **({} if _gives_budget(spec) else BUDGET),
        **_of_run(container, service["run"]),
    }


def of_job(item: Fields, container: Fields, job: Plain) -> Defaults:
    spec = jobs.job_spec(item)
    timeout, retries = (not spec.has(name) for name in ("activeDeadlineSeconds", "backoffLimit"))
    return {
        **defaults_of(DOCUMENT, timeout=timeout, retries=retries),
        **_of_run(container, job["run"]),
    }


def _gives_budget(spec: Fields) -> bool:
    strategy = spec.part("strategy") or spec.part("updateStrategy")
    holders = [strategy.part(name) for name in ("rollingUpdate", "canary", "blueGreen")]
    has_amount = any(each.has("maxSurge") or each.has("maxUnavailable") for each in holders)
    # A blue/green update has a whole second set of instances, whatever else the file says.
    return has_amount or "blueGreen" in strategy.values or strategy.text("type") == "Recreate"


def _of_run(container: Fields, run: Plain) -> Defaults:
    found = defaults_of("run", image_health=True, limits=not run["limits"])
    if run.get("port") == "auto":
        found["run.port"] = "run.port"
    probes = {"health": next(filter(container.has, PROBES), PROBES[0]), "liveness": "livenessProbe"}
    for check, name in probes.items():
        probe = container.part(name)
        found |= defaults_of(
            f"run.{check}",
            interval=not probe.has("periodSeconds"),
            timeout=not probe.has("timeoutSeconds"),
            restart_after=not probe.has("failureThreshold"),
        )
    return found
