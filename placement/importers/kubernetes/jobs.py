"""Kubernetes' Job and CronJob as jobs."""

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes import containers
from placement.importers.kubernetes.configuration import Configuration
from placement.importers.kubernetes.objects import name_of, project_of
from placement.importers.kubernetes.scheduling import Pods, placement
from placement.spec import limits
from placement.spec.jobs import ONLY_FOR_SERVICES

KINDS = ("Job", "CronJob")
BACKOFF_LIMIT = 6  # Kubernetes' default
TIMEOUT = "1d"  # for a job without a deadline


def job_spec(item: Fields) -> Fields:
    spec = item.part("spec")
    return spec.part("jobTemplate").part("spec") if item.text("kind") == "CronJob" else spec


def translate(item: Fields, configuration: Configuration, pods: Pods) -> Plain:
    spec = job_spec(item)
    template = spec.part("template")
    container = containers.translate(template, configuration, [], ())
    run = {name: value for name, value in container.run.items() if name not in ONLY_FOR_SERVICES}
    if container.run.keys() - run.keys() - {"image_health"}:
        item.batch.note(item.source, template.path, "A job publishes no ports, and has no probes.")
    job = given(
        kind="Job",
        name=name_of(item),
        project=project_of(item),
        **(_schedule(item) if item.text("kind") == "CronJob" else _by_hand(item)),
        count=_count(spec),
        timeout=_timeout(spec),
        retries=_retries(spec),
        placement=placement(template.part("spec"), pods),
        resources=container.resources,
        run=run,
    )
    template.part("spec").choice("restartPolicy", "Never", "OnFailure")
    spec.skip("selector", "manualSelector", "suspend")
    spec.note("ttlSecondsAfterFinished", "podReplacementPolicy")
    if spec.choice("completionMode", "NonIndexed", "Indexed") == "Indexed":
        harm = "Each task would get its index as BERTH_TASK, and not as JOB_COMPLETION_INDEX."
        spec.refuse("completionMode", harm)
    return job


def _by_hand(item: Fields) -> Plain:
    why = f"It does not start when it is stored. Start it with `berth job run {name_of(item)}`."
    item.batch.note(item.source, "Job", why)
    return {}


def _schedule(item: Fields) -> Plain:
    spec = item.part("spec")
    spec.part("jobTemplate").part("metadata").skip()
    spec.note("successfulJobsHistoryLimit", "failedJobsHistoryLimit")
    if spec.choice("concurrencyPolicy", "Allow", "Forbid", "Replace") != "Forbid":
        why = "A job never overlaps itself: a run that is due waits for the one before to end."
        item.batch.note(item.source, spec.at("concurrencyPolicy"), why)
    if spec.text("concurrencyPolicy") == "Replace":
        spec.refuse("concurrencyPolicy", "The earlier run would not be stopped.")
    if spec.has("startingDeadlineSeconds"):
        spec.refuse("startingDeadlineSeconds", "A run that is overdue would start however late.")
    if not spec.text("timeZone"):
        item.batch.note(item.source, spec.at("timeZone"), "Absent, so the schedule is in UTC.")
    return {
        "schedule": spec.required("schedule").replace("?", "*"),  # they mean the same there
        "time_zone": spec.text("timeZone"),
        "paused": spec.flag("suspend"),
    }


def _count(spec: Fields) -> int | None:
    """Without `completions`, as many pods start as `parallelism` says."""
    parallelism = spec.integer("parallelism")
    at_once = 1 if parallelism is None else parallelism
    count = spec.integer("completions") or at_once or 1
    if at_once < count:
        spec.refuse("parallelism", f"All {count:,} would run at once, as far as hosts have room.")
    return count if spec.has("completions") or spec.has("parallelism") else None


def _timeout(spec: Fields) -> int | str:
    deadline = spec.integer("activeDeadlineSeconds")
    why = "Becomes the timeout of each attempt." if deadline else f"Absent, so it gets {TIMEOUT}."
    spec.batch.note(spec.source, spec.at("activeDeadlineSeconds"), why)
    return deadline or TIMEOUT


def _retries(spec: Fields) -> int:
    limit = spec.integer("backoffLimit")
    if limit is not None and limit > limits.RETRIES:
        spec.note("backoffLimit", why=f"Becomes {limits.RETRIES}, the most that a job may have.")
    return BACKOFF_LIMIT if limit is None else min(limit, limits.RETRIES)
