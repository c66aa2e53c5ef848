"""A HorizontalPodAutoscaler as its workload's `scaling`."""

from placement.importers.batch import Defaults, Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes import objects
from placement.importers.kubernetes.objects import Services
from placement.spec.units import parse_quantity

DEFAULT_CPU = 80  # percent, which Kubernetes aims for if an autoscaler names no metric
OTHER_METRIC = "Not imported: only cpu is. For another metric, give scaling.target a query."


def translate(item: Fields, services: Services) -> dict[str, Defaults]:
    """Gives the defaults that it filled in, by the name of its service."""
    spec = item.part("spec")
    service = objects.referenced(spec.part("scaleTargetRef"), services)
    if service is None:
        item.note("spec", why="Not imported: its workload is not among the files.")
        return {}
    least, most = spec.integer("minReplicas"), spec.integer("maxReplicas")
    scaling = service["scaling"] = given(min=1 if least is None else least, max=most)
    if not (reserved := _reserved_cpu(service)) or most is None or least == 0:
        why = "No target is imported: it needs a cpu request, maxReplicas, and minReplicas above 0."
        spec.batch.note(spec.source, spec.at("metrics"), why)
        spec.skip("metrics", "targetCPUUtilizationPercentage", "behavior")
    elif (percent := _cpu_percentage(spec, reserved)) is not None:
        scaling["target"] = {"cpu": f"{percent}%"} | _behavior(spec.part("behavior"))
    spec.note(*spec.unread())
    defaults = {}
    if not (spec.has("metrics") or spec.has("targetCPUUtilizationPercentage")):
        defaults["scaling.target.cpu"] = "scaling.target"
    if least is None:  # a new target needs an instance to measure
        defaults["scaling.min"] = "scaling.target" if "target" in scaling else "scaling"
    return {service["name"]: defaults}


def _reserved_cpu(service: Plain) -> int:
    try:
        return parse_quantity("cpu", str(service.get("resources", {}).get("cpu", 0)))
    except ValueError:  # the service's own check reports it
        return 0


def _cpu_percentage(spec: Fields, reserved: int) -> int | None:
    """Kubernetes follows the metric that asks for the most instances, so the lowest target wins."""
    if not (metrics := spec.parts("metrics")):
        percent = spec.integer("targetCPUUtilizationPercentage")  # autoscaling/v1
        return DEFAULT_CPU if percent is None else percent
    found = []
    for metric in metrics:
        # A pod that Berth imports has one container, so the two kinds mean the same.
        source = metric.part("containerResource" if metric.has("containerResource") else "resource")
        if source.text("name") == "cpu":
            found.append(_percentage(source, reserved))
        else:
            metric.batch.note(metric.source, metric.path, OTHER_METRIC)
        metric.skip()
    return min(found, default=None)


def _percentage(source: Fields, reserved: int) -> int:
    """autoscaling/v2beta1 has the same fields beside the name, with "target" before each."""
    holder, share, amount = source.part("target"), "averageUtilization", "averageValue"
    if not holder:
        holder, share, amount = source, "targetAverageUtilization", "targetAverageValue"
    if (percent := holder.integer(share)) is not None:
        return percent
    if (text := holder.text(amount)) is None:
        holder.fail("", f"Needs {share} or {amount}.")
    try:
        return max(1, round(100 * parse_quantity("cpu", text) / reserved))
    except ValueError as error:
        holder.fail(amount, str(error))


def _behavior(behavior: Fields) -> Plain:
    down = behavior.part("scaleDown")
    disabled = down.text("selectPolicy") == "Disabled"
    found = given(shrink_after=down.integer("stabilizationWindowSeconds"))
    pace = "Not imported: Berth has its own pace."
    down.note(*down.unread(), why=pace)
    behavior.note(*behavior.unread(), why=pace)
    return found | ({"shrink": False} if disabled else {})
