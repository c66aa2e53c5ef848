"""The scaling groups of Heat and CloudFormation templates, with their policies."""

import re
from typing import Any

from placement.importers.batch import Batch, Plain, fail, given
from placement.importers.defaults import BUDGET, DOCUMENT
from placement.importers.fields import Fields
from placement.importers.kubernetes.objects import requirement
from placement.spec import limits, units

GROUPS = ("OS::Heat::AutoScalingGroup", "AWS::AutoScaling::AutoScalingGroup")
POLICIES = ("OS::Heat::ScalingPolicy", "AWS::AutoScaling::ScalingPolicy")
ACT_ON_GROUPS = (
    *("AWS::AutoScaling::ScheduledAction", "AWS::AutoScaling::LifecycleHook"),
    *("OS::Heat::InstanceGroup", "OS::Heat::ResourceGroup"),
)
ADJUSTMENTS = ("changeincapacity", "exactcapacity", "percentchangeincapacity")
MEMBERS = "Not imported: Berth places the group's members, but does not create machines."
ABOUT_MEMBERS = (
    *("LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy", "InstanceId", "Tags"),
    *("LoadBalancerNames", "TargetGroupARNs", "HealthCheckType", "HealthCheckGracePeriod"),
    *("AutoScalingGroupName", "MetricsCollection", "ServiceLinkedRoleARN"),
    *("NotificationConfiguration", "NotificationConfigurations", "DefaultInstanceWarmup"),
)


HARMS = {
    "VPCZoneIdentifier": "Berth would use hosts outside these subnets too.",
    "LifecycleHookSpecificationList": "Instances would start and stop without these hooks.",
    **dict.fromkeys(("Condition", "condition"), "It would be imported even if this is false."),
}


class Properties(Fields):
    """Fields whose names Heat writes as min_size, and CloudFormation as MinSize."""

    def key(self, name: str) -> str:
        camel = name.title().replace("_", "")
        return camel if camel in self.values else name

    def section(self, name: str) -> "Properties":
        part = self.part(self.key(name))
        assert isinstance(part, Properties)
        return part

    def number(self, name: str) -> int | None:
        return self.integer(self.key(name))

    def as_text(self, name: str, value: Any) -> str:
        if isinstance(value, dict) and len(value) == 1:
            if parameter := _reference(value):
                self.fail(name, f'Needs a value: give the parameter "{parameter[:80]}" a default.')
            self.fail(name, f"Berth does not compute {next(iter(value))[:40]}. Write the value.")
        return super().as_text(name, value)


def is_template(value: Plain) -> bool:
    marks = ("heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion")
    return "Resources" in value or any(mark in value for mark in marks)


def translate(value: Plain, source: str, batch: Batch) -> None:
    template = Properties(value, source, batch)
    resolver = _Resolver(template)
    groups, policies = {}, []
    defaults: dict[str, dict[str, str]] = {}
    for name, body in template.section("resources").values.items():
        resource = Properties(body, f"{source}, resource {name[:100]}", batch)
        kind = resource.text(resource.key("type")) or "resource"
        if kind in (*GROUPS, *POLICIES):
            resource.values = resolver.resolved(resource.values, resource.source)
        if kind in GROUPS:
            groups[name] = resource.source, _service(name, resource, defaults.setdefault(name, {}))
        elif kind in POLICIES:
            policies.append((name, resource))
        elif kind in ACT_ON_GROUPS:
            resource.refuse(kind, "Berth does not import this type, which changes what runs.")
        else:
            batch.note(resource.source, kind, "Not imported: not a scaling group or its policy.")
    if not groups:
        fail(source, f"Holds no scaling group ({' or '.join(GROUPS)}).")
    for name, resource in policies:
        _add_policy(name, resource, groups)
    for place, service in groups.values():
        batch.add(service, place, defaults=defaults[service["name"]])


def _reference(value: Any) -> str | None:
    """The parameter or resource that a value names."""
    if isinstance(value, dict) and len(value) == 1:
        ((function, name),) = value.items()
        if function in ("Ref", "!Ref", "get_param", "get_resource") and isinstance(name, str):
            return name
    return None


class _Resolver:
    """Fills in the defaults of parameters and the entries of mappings. Other functions stay."""

    def __init__(self, template: Properties) -> None:
        self.mappings = template.section("mappings").values
        self.defaults = {}
        parameters = template.section("parameters")
        for name, body in parameters.values.items():
            parameter = Properties(body, template.source, template.batch, parameters.at(name))
            default = parameter.raw(parameter.key("default"))
            kind = parameter.text(parameter.key("type")) or ""
            if isinstance(default, str) and "list" in kind.lower():
                default = [item.strip() for item in default.split(",") if item.strip()]
            # The default of such a parameter is the name of a value kept in AWS, not the value.
            if default is not None and not kind.startswith("AWS::SSM::Parameter::Value"):
                self.defaults[name] = default
        self.defaults["AWS::NoValue"] = None

    def resolved(self, value: Any, source: str, depth: int = 0) -> Any:
        if depth > limits.NESTING:
            fail(source, f"Nested more than {limits.NESTING} deep.")
        if isinstance(value, list):
            return [self.resolved(item, source, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        value = {name: self.resolved(item, source, depth + 1) for name, item in value.items()}
        if (name := _reference(value)) in self.defaults and "get_resource" not in value:
            return self.defaults[name]
        keys = value.get("Fn::FindInMap") or value.get("!FindInMap")
        found: Any = self.mappings if isinstance(keys, list) else None
        for key in keys if isinstance(keys, list) else []:
            found = found.get(key) if isinstance(found, dict) and isinstance(key, str) else None
        return value if found is None else found


def _service(name: str, resource: Properties, defaults: dict[str, str]) -> Plain:
    """Adds to `defaults` what it fills in."""
    group = resource.section("properties")
    least, most, desired = map(group.number, ("min_size", "max_size", "desired_capacity"))
    if least is None or most is None:
        group.fail("", "A scaling group needs its minimum and its maximum size.")
    if least > most:
        group.fail(group.key("min_size"), "MinSize can not be greater than MaxSize")
    if least < 0:
        message = "The size of AutoScalingGroup can not be less than zero"
        group.fail(group.key("min_size"), message)
    if desired and not least <= desired <= most:
        message = "DesiredCapacity must be between MinSize and MaxSize"
        group.fail(group.key("desired_capacity"), message)
    service = given(
        kind="Service",
        name=name,
        count=desired or None,
        scaling=given(min=least, max=most, cooldown=group.number("cooldown")),
        placement=given(selector=_zones(group)),
        rollout=_rollout(resource, group, defaults),
    )
    group.note("resource", *ABOUT_MEMBERS, why=MEMBERS)
    _finish(resource)
    return service


def _finish(resource: Properties) -> None:
    bookkeeping = ("depends_on", "metadata", "deletion_policy", "creation_policy")
    resource.note(*map(resource.key, bookkeeping), "UpdateReplacePolicy")
    for part in (resource, resource.section("properties")):
        for name in filter(part.has, HARMS):
            part.refuse(name, HARMS[name])
    resource.finish()


def _zones(group: Properties) -> str | None:
    member = Properties(group.values.get("resource"), group.source, group.batch, "resource")
    server = member.section("properties")
    if server.has("scheduler_hints"):
        server.refuse("scheduler_hints", "Berth would place instances without these hints.")
    holder, name = (server, "availability_zone") if member else (group, "AvailabilityZones")
    zones = holder.raw(name)
    if not zones or (isinstance(zones, dict) and ("Fn::GetAZs" in zones or "!GetAZs" in zones)):
        return None
    zones = [zones] if isinstance(zones, str) else zones
    holder.batch.count_values(len(zones) if isinstance(zones, list) else 0, holder.source)
    if isinstance(zones, list) and all(isinstance(zone, str) for zone in zones):
        return requirement(holder, "zone", "In", zones)
    holder.refuse(name, "The template does not say which zones these are, and Berth would use any.")
    return None


def _rollout(resource: Properties, group: Properties, defaults: dict[str, str]) -> Plain:
    update = resource.section("update_policy")
    update.note("AutoScalingScheduledAction")
    if "AutoScalingRollingUpdate" in update.values:
        policy = update.section("AutoScalingRollingUpdate")
        least, pause = policy.number("min_instances_in_service"), _pause(policy)
    elif "rolling_updates" in group.values:
        policy = group.section("rolling_updates")
        least, pause = policy.number("min_in_service"), policy.text("pause_time")
    else:
        return {}
    size = policy.number("max_batch_size")
    if size is not None and size < 1:
        policy.fail(policy.key("max_batch_size"), "Must be at least 1.")
    policy.note("SuspendProcesses")
    policy.note("MinSuccessfulInstancesPercent", why="Not imported: see rollout.max_failures.")
    if size is None and least is None:
        defaults |= BUDGET
    if not pause:
        defaults["rollout.deadline"] = DOCUMENT
    # With signals, PauseTime is how long to wait for them: five minutes, unless it is given.
    if policy.flag("WaitOnResourceSignals"):
        return given(batch_size=size or 1, min_in_service=least, deadline=pause or "5m")
    return given(batch_size=size or 1, min_in_service=least, pause=pause)


def _pause(policy: Properties) -> str | None:
    text = policy.text("PauseTime")
    if text is None:
        return None
    if not re.fullmatch(r"PT(?=.)([0-9]{1,3}H)?([0-9]{1,5}M)?([0-9]{1,7}S)?", text):
        message = "Only ISO 8601 duration format of the form PT#H#M#S is supported."
        policy.fail("PauseTime", message)
    if units.parse_duration(text) > 3600:
        policy.fail("PauseTime", "Maximum PauseTime is 1 hour.")
    return text


def _add_policy(name: str, resource: Properties, groups: dict[str, tuple[str, Plain]]) -> None:
    policy = resource.section("properties")
    if (style := policy.text("PolicyType")) not in (None, "SimpleScaling", "TargetTrackingScaling"):
        policy.refuse("PolicyType", "Berth imports only simple and target-tracking policies.")
        return
    link = "AutoScalingGroupName" if policy.has("AutoScalingGroupName") else "auto_scaling_group_id"
    target = _reference(policy.raw(link))
    if target not in groups:
        policy.refuse(link, "Names no scaling group of this template.")
        return
    if style == "TargetTrackingScaling":
        _add_target(policy, groups[target][1])
    else:
        _add_adjustment(name, policy, groups[target][1])
    _finish(resource)


def _add_adjustment(name: str, policy: Properties, service: Plain) -> None:
    field, amount = policy.key("adjustment_type"), policy.number("scaling_adjustment")
    kind = policy.required(field).replace("_", "").lower()
    if kind not in ADJUSTMENTS:
        policy.fail(field, "One of ChangeInCapacity, ExactCapacity, PercentChangeInCapacity.")
    if amount is None:
        policy.fail("", "A scaling policy needs its adjustment.")
    by = {"changeincapacity": amount, "percentchangeincapacity": f"{amount}%"}.get(kind)
    step = policy.number("min_adjustment_step") or policy.number("min_adjustment_magnitude")
    adjustment = given(
        name=name,
        by=by,
        to=amount if by is None else None,
        min_step=step or None,
        cooldown=policy.number("cooldown"),
    )
    service["scaling"].setdefault("adjustments", []).append(adjustment)


def _add_target(policy: Properties, service: Plain) -> None:
    tracking, scaling = policy.section("TargetTrackingConfiguration"), service["scaling"]
    metric = tracking.section("PredefinedMetricSpecification").text("PredefinedMetricType")
    if metric != "ASGAverageCPUUtilization" or "target" in scaling:
        harm = "Berth imports one cpu target. For another metric, give scaling.target a query."
        policy.refuse("TargetTrackingConfiguration", harm)
        policy.skip()
        return
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]*)?", value := tracking.required("TargetValue")):
        tracking.fail("TargetValue", "Must be a percentage, such as 50.")
    scaling["target"] = given(
        cpu=f"{round(float(value))}%", warmup=policy.integer("EstimatedInstanceWarmup")
    ) | ({"shrink": False} if tracking.flag("DisableScaleIn") else {})
    policy.note("Cooldown", why="Not imported: it applies only to simple scaling policies.")
    if not scaling.get("min"):
        scaling["min"] = 1
        why = "The group's minimum becomes 1, so that there is an instance to measure."
        policy.batch.note(policy.source, tracking.path, why)
