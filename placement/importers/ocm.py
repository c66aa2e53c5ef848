"""Open Cluster Management: clusters as hosts, sets as groups, and Placements as services."""

from placement.importers.batch import Plain, given
from placement.importers.defaults import ONE_PER_HOST
from placement.importers.fields import Fields
from placement.importers.kubernetes import objects
from placement.importers.kubernetes.objects import name_of, project_of, requirements

KINDS = (
    *("ManagedCluster", "ManagedClusterSet", "ManagedClusterSetBinding"),
    *("Placement", "AddOnPlacementScore"),
)
SET_LABEL = "cluster.open-cluster-management.io/clusterset"
DISABLED = "cluster.open-cluster-management.io/experimental-scheduling-disable"
CLAIM = "claim/"  # a cluster's claim is a label with this before its name
EFFECTS = {
    "NoSelect": "NoExecute",
    "NoSelectIfNew": "NoSchedule",
    "PreferNoSelect": "PreferNoSchedule",
}
# The sets that every hub creates. It puts a cluster that names no set into `default`.
BUILT_IN_SETS = {"global": "", "default": [f"!{SET_LABEL}", f"{SET_LABEL}=default"]}
PLACEMENT_DEFAULTS = {"placement.max_per_host": "count", **ONE_PER_HOST}
BUILT_IN = {
    "Balance": ("balance", None),
    "ResourceAllocatableCPU": ("largest", "cpu"),
    "ResourceAllocatableMemory": ("largest", "memory"),
}


def translate(items: list[Fields]) -> None:
    of_kind: dict[str, list[Fields]] = {kind: [] for kind in KINDS}
    for item in items:
        if item.part("metadata").has("deletionTimestamp"):
            item.note("metadata", why="Not imported: it is being deleted.")
        else:
            of_kind[item.required("kind")].append(item)
    bindings = of_kind["ManagedClusterSetBinding"]
    bound = sorted({_binding(item)["name"] for item in bindings if not project_of(item)})
    translations = {
        "ManagedCluster": _cluster,
        "AddOnPlacementScore": _scores,
        "ManagedClusterSet": _cluster_set,
        "ManagedClusterSetBinding": _binding,
        "Placement": lambda item: _service(item, bound),
    }
    for kind, translation in translations.items():
        for item in of_kind[kind]:
            defaults = PLACEMENT_DEFAULTS if kind == "Placement" else None
            item.batch.add(translation(item), item.source, defaults=defaults)
            objects.finish(item)
    _add_built_in_sets(of_kind)


def _add_built_in_sets(of_kind: dict[str, list[Fields]]) -> None:
    """Give a built-in set its members where the files use it and do not select others for it."""
    used = {_binding(item)["name"]: item for item in of_kind["ManagedClusterSetBinding"]}
    for item in of_kind["Placement"]:
        used |= dict.fromkeys(item.part("spec").texts("clusterSets"), item)
    for item in of_kind["ManagedClusterSet"]:
        used[name_of(item)] = item
        if "selector" in _cluster_set(item):
            del used[name_of(item)]
    for name, selector in BUILT_IN_SETS.items():
        if name in used:
            group = {"kind": "HostGroup", "name": name, "selector": selector}
            used[name].batch.add(group, used[name].source, defaults={"selector": "selector"})


def _cluster(item: Fields) -> Plain:
    spec, status = item.part("spec"), item.part("status")
    labels = item.part("metadata").pairs("labels")
    for claim in status.parts("clusterClaims"):
        labels[CLAIM + claim.required("name")] = claim.text("value") or ""
    if spec.flag("hubAcceptsClient") is False:
        spec.note("hubAcceptsClient", why="The hub has not accepted it, but Berth may use it.")
    taints = objects.taints(spec, EFFECTS)
    spec.note(*spec.unread())
    return given(
        kind="Host",
        name=name_of(item),
        group=labels.get(SET_LABEL) or None,
        labels=labels,
        taints=taints,
        capacity=objects.capacity(status),
    )


def _scores(item: Fields) -> Plain:
    status = item.part("status")
    status.note("validUntil", why="Not imported: a score stays until it is replaced.")
    scores = {
        f"{name_of(item)}/{each.required('name')}": each.integer("value") or 0
        for each in status.parts("scores")
    }
    return given(kind="Host", name=item.part("metadata").required("namespace"), scores=scores)


def _cluster_set(item: Fields) -> Plain:
    members = item.part("spec").part("clusterSelector")
    by_label = ("ExclusiveClusterSetLabel", "LegacyClusterSetLabel")
    selector = None
    if members.choice("selectorType", *by_label, "LabelSelector") == "LabelSelector":
        if members.values.get("labelSelector") is None:
            members.fail("labelSelector", "Is required. Write {} for every cluster.")
        selector = ",".join(requirements(members.part("labelSelector")))
    return given(kind="HostGroup", name=name_of(item), selector=selector)


def _binding(item: Fields) -> Plain:
    name = item.part("spec").required("clusterSet")
    return {"kind": "HostGroup", "name": name, "projects": [project_of(item) or "default"]}


def _service(item: Fields, bound_to_default: list[str]) -> Plain:
    spec, project = item.part("spec"), project_of(item)
    count, groups = spec.integer("numberOfClusters"), spec.texts("clusterSets")
    # The project `default` may use every host, which no namespace may.
    if not groups and not project:
        groups = bound_to_default
        if not groups:
            why = "With no set and no binding among the files, Berth would use every host."
            spec.refuse("clusterSets", why)
    selector = [
        _selector(each.part("requiredClusterSelector")) for each in spec.parts("predicates")
    ]
    placement = given(
        groups=groups,
        selector=selector if all(selector) else [""],
        tolerations=objects.tolerations(spec, EFFECTS),
        max_per_host=None if count is None else 1,
        spread=_spread(spec.part("spreadPolicy")),
        waves=_waves(spec.part("decisionStrategy").part("groupStrategy")),
    )
    if policy := spec.part("prioritizerPolicy"):
        placement["prefer"] = _preferences(policy)
    disabled = item.part("metadata").pairs("annotations").get(DISABLED)
    return given(
        kind="Service",
        name=name_of(item),
        project=project,
        count=count,
        per_host=1 if count is None else None,
        placement=placement,
        unmanaged=None if disabled is None else disabled.lower() == "true",
    )


def _selector(clusters: Fields) -> str:
    labels = requirements(clusters.part("labelSelector"))
    return ",".join(labels + requirements(clusters.part("claimSelector"), CLAIM))


def _spread(policy: Fields) -> list[Plain]:
    found = []
    for rule in policy.parts("spreadConstraints"):
        prefix = CLAIM if rule.choice("topologyKeyType", "Label", "Claim") == "Claim" else ""
        spread = given(key=prefix + rule.required("topologyKey"), max_skew=rule.integer("maxSkew"))
        if rule.choice("whenUnsatisfiable", "ScheduleAnyway", "DoNotSchedule") == "DoNotSchedule":
            found.append(spread)
        else:
            rule.batch.note(
                rule.source, rule.path, "Not imported: Berth's spread is never optional."
            )
    return found


def _waves(strategy: Fields) -> Plain:
    size = strategy.text("clustersPerDecisionGroup") or "0"
    first = [
        {
            "name": each.required("groupName"),
            "selector": _selector(each.part("groupClusterSelector")),
        }
        for each in strategy.parts("decisionGroups")
    ]
    uncut = size in ("0", "0%", "100%") or size.startswith("-")
    return given(first=first, size=None if uncut else size)


def _preferences(policy: Fields) -> list[Plain]:
    mode = policy.text("mode") or "Additive"
    if mode not in ("Additive", "Exact"):
        policy.fail("mode", f"incorrect prioritizer policy mode: {mode[:80]}")
    weights = {BUILT_IN["Balance"]: 1} if mode == "Additive" else {}
    for each in policy.parts("configurations"):
        score, weight = each.part("scoreCoordinate"), each.integer("weight")
        weight = 1 if weight is None else weight
        if score.choice("type", "BuiltIn", "AddOn") == "AddOn":
            names = map(score.part("addOn").required, ("resourceName", "scoreName"))
            weights["score", "/".join(names)] = weight
        elif (name := score.required("builtIn")) == "Steady":
            score.note("builtIn", why="Steady has no weight: an instance stays where it may.")
        elif name in BUILT_IN:
            weights[BUILT_IN[name]] = weight
        else:
            score.fail("builtIn", f"incorrect builtin prioritizer: {name[:80]}")
    return [
        given(by=by, of=of, weight=None if weight == 1 else weight)
        for (by, of), weight in weights.items()
        if weight
    ]
