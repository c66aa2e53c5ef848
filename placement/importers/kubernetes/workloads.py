"""Kubernetes' and Argo's workloads as services, with the other objects of their namespace."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.importers.batch import Defaults, Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes import (
    autoscalers,
    containers,
    defaults,
    deployments,
    disruption_budgets,
    jobs,
    kruise,
    objects,
    priorities,
    service_names,
    stateful_sets,
)
from placement.importers.kubernetes.argo import analysis, strategies
from placement.importers.kubernetes.claims import Claims
from placement.importers.kubernetes.configuration import Configuration
from placement.importers.kubernetes.literal_secrets import LiteralSecrets
from placement.importers.kubernetes.objects import name_of, project_of
from placement.importers.kubernetes.pods import check_pod
from placement.importers.kubernetes.routing import Routing
from placement.importers.kubernetes.scheduling import Pods, placement

ARGO = "argoproj.io"
WORKLOADS = ("Deployment", "DaemonSet", "StatefulSet")
KINDS = (
    *WORKLOADS,
    *jobs.KINDS,
    *analysis.KINDS,
    *("Rollout", "HorizontalPodAutoscaler", "ConfigMap", "Secret", "PersistentVolumeClaim"),
    *("Service", "Ingress", disruption_budgets.KIND, priorities.KIND),
)
API_GROUPS = (
    *("", "apps", "extensions", "autoscaling", "networking.k8s.io", "rollouts.kruise.io", ARGO),
    *("batch", "policy", "scheduling.k8s.io"),
)


@dataclass(frozen=True)
class Workload:
    item: Fields
    template: Fields  # of its pods


@dataclass(frozen=True)
class Namespace:
    """The objects that the workloads of one namespace may use."""

    pod_labels: dict[str, dict[str, str]]
    autoscaled: set[str | None]
    configuration: Configuration
    claims: Claims
    routing: Routing
    templates: analysis.Templates
    classes: priorities.PriorityClasses


def is_workload(item: Fields) -> bool:
    return item.text("kind") in WORKLOADS or _is_argo_rollout(item)


def runs_pods(item: Fields) -> bool:
    return is_workload(item) or item.text("kind") in jobs.KINDS


def _is_argo_rollout(item: Fields) -> bool:
    """OpenKruise has a Rollout too, which only adds steps to another workload."""
    return item.text("kind") == "Rollout" and (item.text("apiVersion") or "").startswith(ARGO)


def choose_images(items: list[Fields], images: Mapping[str, str]) -> set[str]:
    """A manifest often has a placeholder that a pipeline replaces. Gives the workloads' names."""
    found = list(filter(runs_pods, items))
    for item in found:
        if image := images.get(name_of(item)):
            template = jobs.job_spec(item).part("template")
            for container in template.part("spec").parts("containers")[:1]:
                container.values = container.values | {"image": image}
    return set(map(name_of, found))


def translate(items: list[Fields]) -> None:
    templates = analysis.Templates([each for each in items if each.text("kind") in analysis.KINDS])
    classes = priorities.PriorityClasses([i for i in items if i.text("kind") == priorities.KIND])
    namespaces: dict[str | None, list[Fields]] = {}
    for item in items:
        namespaces.setdefault(project_of(item), []).append(item)
    for members in namespaces.values():
        _translate_namespace(members, templates, classes)
    templates.finish()


def _translate_namespace(
    items: list[Fields], templates: analysis.Templates, classes: priorities.PriorityClasses
) -> None:
    of_kind = {kind: [item for item in items if item.text("kind") == kind] for kind in KINDS}
    workloads = _workloads(list(filter(is_workload, items)))
    labels = {name_of(w.item): w.template.part("metadata").pairs("labels") for w in workloads}
    scalers = of_kind["HorizontalPodAutoscaler"]
    previews = {
        name
        for item in filter(_is_argo_rollout, of_kind["Rollout"])
        for name in strategies.preview_services(item)
    }
    namespace = Namespace(
        labels,
        {each.part("spec").part("scaleTargetRef").text("name") for each in scalers},
        Configuration(project_of(items[0]), of_kind["ConfigMap"], of_kind["Secret"]),
        Claims(of_kind["PersistentVolumeClaim"], [w.template.part("spec") for w in workloads]),
        Routing(of_kind["Service"], of_kind["Ingress"], labels, previews),
        templates,
        classes,
    )
    services = [(each.item, _service(each, namespace)) for each in workloads]
    by_reference = {(item.text("kind"), service["name"]): service for item, service in services}
    for item in of_kind["Rollout"]:
        if not _is_argo_rollout(item):
            kruise.translate(item, by_reference)
    of_scalers: dict[str, Defaults] = {}
    for item in scalers:
        of_scalers |= autoscalers.translate(item, by_reference)
    by_name = {service["name"]: service for _, service in services}
    for service in by_name.values():
        if not service.keys() & {"per_host", "scaling"}:
            service.setdefault("count", 1)
    for item in of_kind[disruption_budgets.KIND]:
        disruption_budgets.translate(item, Pods("", labels), by_name)
    services += [(item, _job(item, namespace)) for kind in jobs.KINDS for item in of_kind[kind]]
    service_names.connect(services, by_name, namespace.routing)
    namespace.configuration.finish()
    namespace.claims.finish()
    templates_of = {each.item: each.template for each in workloads}
    for item, document in services:
        template = templates_of[item] if is_workload(item) else jobs.job_spec(item).part("template")
        _add(item, template.part("spec").parts("containers")[0], document, of_scalers)


def _add(
    item: Fields, container: Fields, document: Plain, of_scalers: Mapping[str, Defaults]
) -> None:
    if document["kind"] == "Job":
        filled_in = defaults.of_job(item, container, document)
    else:
        of_scaler = of_scalers.get(document["name"], {})
        filled_in = {**defaults.of_service(item, container, document), **of_scaler}
    item.batch.add(document, item.source, defaults=filled_in)
    LiteralSecrets(container, document).extract()


def _workloads(items: list[Fields]) -> list[Workload]:
    """An Argo Rollout with a workloadRef takes the place of the Deployment that it names."""
    by_reference = {(item.text("kind"), name_of(item)): item for item in items}
    found, replaced = [], []
    for item in items:
        spec = owner = item.part("spec")
        if _is_argo_rollout(item) and (reference := spec.part("workloadRef")):
            target = by_reference.get((reference.text("kind"), reference.required("name")))
            reference.skip()
            if target is None or target.text("kind") != "Deployment":
                harm = "Its Deployment is not among the files, so it would not run."
                spec.refuse("workloadRef", harm, "missingWorkload")
                continue
            why = f"Gives only its pod template, to the Rollout {name_of(item)[:100]}."
            target.batch.note(target.source, "Deployment", why)
            replaced.append(target)
            owner = target.part("spec")
        found.append(Workload(item, owner.part("template")))
    return [each for each in found if each.item not in replaced]


def _service(workload: Workload, namespace: Namespace) -> Plain:
    item, template = workload.item, workload.template
    kind, name, spec = item.text("kind"), name_of(item), item.part("spec")
    on_every_host = kind == "DaemonSet"
    count = None if on_every_host else spec.integer("replicas")
    is_single = kind in ("Deployment", "StatefulSet") and count in (None, 1)
    kept = namespace.claims.kept_volumes(
        spec, template.part("spec"), is_single=is_single and name not in namespace.autoscaled
    )
    service_ports = namespace.routing.ports_of(name)
    container = containers.translate(template, namespace.configuration, service_ports, kept)
    expose = namespace.routing.expose(name, container.port)
    is_stateful = kind == "StatefulSet" or "volumes" in container.run
    if kind == "Rollout":
        rollout = strategies.rollout(item, namespace.templates, is_exposed=bool(expose))
    elif kind == "StatefulSet":
        rollout = stateful_sets.rollout(spec)
        stateful_sets.check_numbering(name, spec, container.run)
    else:
        rollout = deployments.rollout(spec, on_every_host, is_stateful)
    service = given(
        kind="Service",
        name=name,
        project=project_of(item),
        count=count,
        per_host=1 if on_every_host else None,
        priority=namespace.classes.priority(template.part("spec")),
        stateful=is_stateful or None,
        placement=placement(template.part("spec"), Pods(name, namespace.pod_labels)),
        rollout=rollout,
        resources=container.resources,
        run=container.run,
        expose=expose,
    )
    spec.skip("selector")
    spec.note("revisionHistoryLimit")
    if spec.flag("paused"):
        spec.refuse("paused", "Berth would not hold the next rollout.")
    template.part("metadata").skip()
    check_pod(template.part("spec"))
    template.finish()
    objects.finish(item)
    return service


def _job(item: Fields, namespace: Namespace) -> Plain:
    job = jobs.translate(item, namespace.configuration, Pods(name_of(item), namespace.pod_labels))
    template = jobs.job_spec(item).part("template")
    template.part("metadata").skip()
    job |= given(priority=namespace.classes.priority(template.part("spec")))
    check_pod(template.part("spec"), restarts=False)
    objects.finish(item)
    return job
