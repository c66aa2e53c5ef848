"""What forms say about each field, and which control it gets where its type does not tell."""

from typing import Any

from dashboard.forms.composites import (
    Folded,
    Limits,
    Members,
    PortRows,
    Resources,
    Settings,
    Weekly,
)
from dashboard.forms.controls import (
    Choice,
    Field,
    Flag,
    LongText,
    Pairs,
    Password,
    SecretName,
    SelectorLines,
    Text,
    Verbatim,
    WriteOnly,
)


def wording(
    label: str | None = None, help: str | None = None, example: str | None = None, **more: Any
) -> dict[str, Any]:
    given = {"label": label, "help": help, "placeholder": example}
    return {name: text for name, text in given.items() if text is not None} | more


def _settings(name: str, value: str, control: type[Text] = Verbatim) -> tuple[Field, ...]:
    return (
        Field("name", Text, name),
        Field("value", control, value),
        Field("secret", Text, "Or a secret", offers="Secret"),
    )


RESOURCES = (
    Field("cpu", Text, "CPU", "Cores, such as 2 or 250m."),
    Field("memory", Text, "Memory", "Such as 512Mi or 32Gi."),
    Field("others", Pairs, "Other resources", "One name=amount on each line, such as gpu=1."),
)
SELECTORS = "Such as tier=web,zone in (a,b),!legacy. With several lines, any of them may match."
MEMBERS = (
    Field("matching", SelectorLines, "Hosts whose labels match", SELECTORS),
    Field("every", Flag, "Every host"),
)

# By Type.field, or by field alone for every type that has it.
WORDING: dict[str, dict[str, Any]] = {
    "project": wording(control=Choice, offers="Project", default="default"),
    "projects": wording(offers="Project"),
    "group": wording("Home group", example="None", control=Choice, offers="HostGroup"),
    "url": wording("URL", control=LongText),
    "reason": wording(control=LongText),
    # Artifacts and gates
    "auth": wording("Authentication", "", control=Folded),
    "Auth.login": wording(
        "Secret with user:password", "", control=SecretName, offers="Secret", fields=()
    ),
    "Auth.bearer_token": wording(
        "Or secret with a token", "", control=SecretName, offers="Secret", fields=()
    ),
    "Auth.headers": wording(
        control=Settings, fields=_settings("Name", "Value", Text), item="header"
    ),
    # Hosts and groups
    "Host.address": wording(
        help="Where others reach it, as behind NAT. Empty: the one that its agent reports."
    ),
    "Host.group": wording(
        "Home group", example="None", control=Choice, offers="HostGroup", help=""
    ),
    "Host.labels": wording(help="One key=value on each line, such as zone=a."),
    "Host.taints": wording(item="taint"),
    "Host.capacity": wording(control=Resources, fields=RESOURCES),
    "Host.scores": wording(help="One name=score on each line, from -100 to 100."),
    "Host.state": wording(default="active", help=""),
    "Taint.effect": wording(example="Choose…"),
    "HostGroup.selector": wording(
        "Members",
        "With neither, its members are the hosts that have it as their home group.",
        control=Members,
        fields=MEMBERS,
    ),
    "HostGroup.projects": wording("Projects that may use it", offers="Project"),
    # Services
    "Service.count": wording("Instances", "In all."),
    "Service.per_host": wording("Or on each host", "On every host that its placement allows."),
    "Service.resources": wording(control=Resources, fields=RESOURCES),
    "Service.placement": wording(
        "Placement policy", example="Its own rules", offers="PlacementPolicy", help=""
    ),
    "Service.rollout": wording(
        "Rollout policy", example="Its own rules", offers="RolloutPolicy", help=""
    ),
    "Service.when_lost": wording("Instances on an unreachable host", example="replace"),
    "Scaling.min": wording("At least"),
    "Scaling.max": wording("At most", example="No limit"),
    "Scaling.cooldown": wording(help="After an adjustment."),
    "Scaling.adjustments": wording(
        help="Named changes of the count, for alarms to trigger: by 2, -1 or 50%, or to a number.",
        item="adjustment",
    ),
    "Scaling.target": wording("Scale to a target", control=Folded),
    "ScalingTarget.cpu": wording("Cpu in use", "As a share of what is reserved, such as 70%."),
    "ScalingTarget.prometheus": wording("Or a Prometheus URL", control=LongText),
    "ScalingTarget.query": wording(control=Verbatim),
    "ScalingTarget.per_instance": wording("For each instance"),
    "ScalingTarget.interval": wording("Measure every", ""),
    "ScalingTarget.shrink": wording("Also shrink", ""),
    "Adjustment.to": wording("Or to"),
    "Adjustment.min_step": wording("Minimum step"),
    "Expose.host": wording("Host name", "Such as shop.example.com."),
    "Run.command": wording(
        help="Quote words as for a shell, though none runs. ${PORT} and other variables are "
        "filled in."
    ),
    "Run.image": wording("Container image", "Such as nginx:1.27.", control=LongText),
    "Run.artifact": wording(help="An archive or a file, put into the working folder."),
    "Artifact.upload": wording(
        "Or upload", "Set by berth apply, which uploads an artifact's path. Clear it to use a URL."
    ),
    "Artifact.sha256": wording("SHA-256", control=LongText),
    "Run.port": wording(help="auto, or a number. Instances get it as PORT."),
    "Run.env": wording(
        "Environment",
        "Shift+Enter starts a second line in a value.",
        control=Settings,
        fields=_settings("Name", "Value"),
        item="variable",
    ),
    "Run.files": wording(control=Settings, fields=_settings("Path", "Content"), item="file"),
    "Run.reload": wording(
        help="Follows each change of ${NAME.addresses} or ${each:NAME.address} in these files.",
        control=Folded,
    ),
    "Reload.command": wording("Or command"),
    "Run.limits": wording(
        help="Empty: the resources of each instance.",
        control=Limits,
        fields=(*RESOURCES[:2], Field("none", Flag, "No limits")),
    ),
    "Run.ports": wording(
        help="",
        control=PortRows,
        fields=(
            Field("name", Text, "Name"),
            Field("port", Text, "Port", placeholder="auto"),
            Field("container_port", Text, "Container port"),
            Field("protocol", Choice, "Protocol", options=PortRows.PROTOCOLS, default="tcp"),
        ),
        item="port",
    ),
    "Run.registry_login": wording(
        "Secret with the registry's user:password",
        "",
        control=SecretName,
        offers="Secret",
        fields=(),
    ),
    "Run.volumes": wording(help="Folders that a stateful instance keeps, such as /var/lib/app."),
    "Run.working_dir": wording("Working folder", "Leave it empty for the image's WORKDIR."),
    "Run.read_only": wording(
        "Read-only root file system", "Volumes and scratch folders stay writable."
    ),
    "Run.scratch": wording("Scratch folders"),
    "Run.publish": wording("Publish ports on", "The host's own address, or all of its addresses."),
    "Run.image_health": wording("The image's HEALTHCHECK", "Used if there is no health check."),
    "Run.mounts": wording(item="mount"),
    "Run.root": wording("Run as the agent's own user", "The project needs the grant root."),
    "Run.hooks": wording(help="In place of a command, for what the agent does not supervise."),
    "Run.active": wording("Leader check", "Passes on the leader, which is then updated last."),
    "Run.ok_to_stop": wording("Command that may refuse a stop", "It refuses by failing."),
    "Check.http": wording("HTTP path", "Such as /healthz. Passes on 2xx."),
    "Check.tls": wording("Use TLS", "For HTTP or gRPC. The certificate is not verified."),
    "Check.mode": wording(help="With local, loopback will do, and any redirect passes."),
    "Run.liveness": wording("Liveness check", "If given, only this check restarts an instance."),
    "Stop.send_to": wording("Send the signal to"),
    "Check.tcp": wording("Or the port accepts connections"),
    "Check.grpc": wording("Or gRPC reports SERVING", "Asks the standard health service."),
    "Check.grpc_service": wording("gRPC service", "Such as shop.v1.Cart. Empty: the whole server."),
    "Check.command": wording("Or a command that succeeds"),
    # Jobs
    "Job.from": wording("Service", "", "None", control=Choice, offers="Service"),
    "Job.command": wording(help="Quote words as for a shell, though none runs."),
    "Job.env": wording(
        "More variables", "", control=Settings, fields=_settings("Name", "Value"), item="variable"
    ),
    "Job.schedule": wording(
        help="Minute, hour, day, month and weekday, as in cron: 30 2 * * * is 02:30 every day. "
        "Empty: only by hand."
    ),
    "Job.time_zone": wording(help="Such as Europe/Berlin."),
    "Job.count": wording("Tasks", "Side by side. Empty: one."),
    "Job.per_host": wording("Or on each host", "On every host that its placement allows."),
    "Job.resources": wording(help="Empty: the service's.", control=Resources, fields=RESOURCES),
    "Job.placement": wording(
        "Placement policy",
        "With no rules: the service's.",
        "Its own rules",
        offers="PlacementPolicy",
    ),
    # Placement
    "Placement.groups": wording(help="With none, every group of the project.", offers="BoundGroup"),
    "Placement.hosts": wording("Only these hosts", "Names, separated by commas or lines."),
    "Placement.pattern": wording("Name pattern", "Such as web-* or regex:web-[0-9]+."),
    "Placement.selector": wording("Label selector", SELECTORS, control=SelectorLines),
    "Placement.tolerations": wording(help="The taints that it accepts.", item="toleration"),
    "Toleration.effect": wording(example="Any"),
    "Placement.max_per_host": wording("Maximum on one host", example="No limit"),
    "Placement.spread": wording(
        help="Even over the values of a label, such as zone.", item="spread"
    ),
    "Spread.key": wording("Label", offers="Label"),
    "Placement.beside": wording("Beside these services", "Only on hosts that run them all."),
    "Placement.avoid": wording("Away from these services", "Never on a host that runs one."),
    "Placement.prefer": wording(
        "Preferences",
        "With none: balance, the emptiest CPU and memory, and no stranded GPUs.",
        item="preference",
    ),
    "Preference.by": wording(example="Choose…"),
    "Preference.of": wording("Of resource, score or selector"),
    "Placement.disabled_filters": wording(
        "Ignore", "The project needs the grant disabled_filters."
    ),
    "Placement.waves": wording(help="Updates reach the hosts one wave at a time."),
    "Waves.first": wording("First waves", item="wave"),
    "Waves.per": wording("One wave for each value of", "A label, such as zone.", offers="Label"),
    "Waves.size": wording("Hosts in a wave", "A number or a percentage.", "No limit"),
    # Rollouts
    "RolloutStrategy.max_surge": wording(
        "Extra instances", "A number or a percentage (max_surge)."
    ),
    "RolloutStrategy.max_unavailable": wording(
        "Unavailable instances", "A number or a percentage (max_unavailable)."
    ),
    "RolloutStrategy.batch_size": wording("Or a batch size", "In place of the first two."),
    "RolloutStrategy.min_in_service": wording("Minimum in service", "Goes with a batch size."),
    "RolloutStrategy.steps": wording(
        help="Each lets a number or a percentage of the instances run the new revision.",
        item="step",
    ),
    "RolloutStrategy.min_ready": wording("Healthy for", "Before it counts as available."),
    "RolloutStrategy.max_failures": wording("Failures allowed"),
    "Step.to": wording("Update up to"),
    "Step.wait": wording("Then wait"),
    "Step.approve": wording("Needs approval"),
    "Step.gates": wording(item="gate"),
    "Gate.prometheus": wording("Prometheus URL", control=LongText),
    "Gate.query": wording(control=Verbatim),
    "Gate.min": wording("At least"),
    "Gate.max": wording("At most"),
    "Gate.http": wording("Or an HTTP check", control=LongText),
    "Gate.interval": wording("Retry every"),
    "RolloutStrategy.watch": wording("Watch after success", "Compare gates go on for this long."),
    "Step.traffic": wording("Traffic", "", "As instances"),
    "Gate.compare": wording("Compare with the old revision", control=Folded),
    "Compare.traefik": wording("Traefik's metrics", "The address of each proxy's, one on a line."),
    "Compare.prometheus": wording("Or a Prometheus URL", control=LongText),
    "Compare.bad": wording("Bad requests", control=Verbatim),
    "Compare.total": wording("All requests", control=Verbatim),
    "Budget.services": wording(help="Names, separated by commas."),
    "Budget.max_unavailable": wording(
        "Unavailable at once", "A number or a percentage: of instances, or else of zones."
    ),
    "Budget.per": wording(
        "Count by label", "Such as zone, for one zone at a time.", offers="Label"
    ),
    # The installation
    "Secret.value": wording(
        help="Stored encrypted, and never shown again. Shift+Enter starts a second line.",
        control=WriteOnly,
    ),
    "Freeze.projects": wording(help="With none, every project.", offers="Project"),
    "Freeze.start": wording(help="Empty: at once."),
    "Freeze.weekly": wording(control=Weekly),
    "Weekly.duration": wording("Lasts", "Such as 8h or 2d."),
    "Origin.url": wording("URL", "Such as https://prometheus.example.com.", control=LongText),
    "Webhook.url": wording("URL", "Its server must be listed as an origin.", control=WriteOnly),
    "Webhook.secret": wording(control=WriteOnly),
    "Webhook.projects": wording(help="With none, every project.", offers="Project"),
    "TokenRequest.role": wording(example="Choose…"),
    "TokenRequest.project": wording(
        example="Every project", control=Choice, offers="Administered", help=""
    ),
    "TokenRequest.expires": wording(
        "Expires after", "Such as 12h, 30d or never. Empty: 90d, or never if it is shared."
    ),
    "TokenRequest.max_uses": wording("Most hosts", "How many may join with it.", "No limit"),
    "Project.max_priority": wording("Highest priority"),
    "Project.quota": wording(control=Resources, fields=RESOURCES),
    "Project.grants": wording(
        help="Its services may then run as the agent's own user (root), bring their own start "
        "and stop commands (hooks), mount the host's folders (host_mounts), or ignore taints and "
        "resources (disabled_filters)."
    ),
    "Account.password": wording(control=Password),
    "Account.roles": wording(item="role"),
    "Assignment.role": wording(example="Choose…"),
    "Assignment.project": wording(example="Everywhere", control=Choice, offers="Project"),
    "Tainting.add": wording("Taints to add", item="taint"),
    "Tainting.remove": wording("Taints to remove"),
    "Labelling.set": wording("Labels to set"),
    "Labelling.remove": wording("Labels to remove"),
    "Maintaining.stop": wording("Stop their instances in place"),
}
