"""What Kubernetes objects share: names, selectors, taints and capacity."""

import re
from collections.abc import Mapping

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.spec import limits, selectors

EFFECTS = {effect: effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}
CORDON = "node.kubernetes.io/unschedulable"
CONDITIONS = ("node.kubernetes.io/", "cluster.open-cluster-management.io/")

Services = dict[tuple[str | None, str], Plain]  # by the kind and name of their workloads


def name_of(item: Fields) -> str:
    return item.part("metadata").required("name")


def project_of(item: Fields) -> str | None:
    namespace = item.part("metadata").text("namespace")
    return None if namespace in ("", "default") else namespace


def referenced(reference: Fields, services: Services) -> Plain | None:
    reference.skip()
    return services.get((reference.text("kind"), reference.required("name")))


def finish(item: Fields) -> None:
    item.skip("apiVersion", "kind", "metadata", "status")
    item.part("metadata").skip()
    item.part("status").skip()
    item.finish()


def requirement(fields: Fields, key: str, operator: str, values: list[str]) -> str:
    """One requirement in a selector's own syntax. No key or value can add another."""
    if len(values) + sum(map(len, values[: limits.EXPRESSION])) > limits.EXPRESSION:
        fields.fail("", f"A selector has at most {limits.EXPRESSION:,} characters.")
    if not re.fullmatch(selectors.KEY, key) or any('"' in value for value in values):
        fields.fail("", f'"{key[:80]}" or one of its values cannot be a label.')
    words = [
        each if each and re.fullmatch(selectors.VALUE, each) else f'"{each}"' for each in values
    ]
    if operator in ("Exists", "DoesNotExist"):
        if values:
            fields.fail("values", f"Must be empty with {operator}.")
        return key if operator == "Exists" else f"!{key}"
    if operator in ("Gt", "Lt"):
        if len(values) != 1 or not re.fullmatch("-?[0-9]+", values[0]):
            fields.fail("values", f"Must be one whole number with {operator}.")
        return f"{key}{'>' if operator == 'Gt' else '<'}{values[0]}"
    if not values:
        fields.fail("values", f"Cannot be empty with {operator}.")
    if len(words) == 1:
        return f"{key}{'=' if operator == 'In' else '!='}{words[0]}"
    return f"{key} {operator.lower()} ({','.join(words)})"


def equalities(fields: Fields, name: str, prefix: str = "") -> list[str]:
    pairs = fields.pairs(name).items()
    return [requirement(fields, prefix + key, "In", [value]) for key, value in pairs]


def requirements(selector: Fields, prefix: str = "") -> list[str]:
    found = equalities(selector, "matchLabels", prefix)
    for each in selector.parts("matchExpressions"):
        each.required("operator")
        operator = each.choice("operator", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
        key = prefix + each.required("key")
        found.append(requirement(each, key, operator, each.texts("values")))
    return found


def tolerations(spec: Fields, effects: Mapping[str, str]) -> list[Plain]:
    found = []
    for each in spec.parts("tolerations"):
        key, value = each.text("key") or None, each.text("value") or None
        exists = each.choice("operator", "Equal", "Exists") == "Exists"
        if not key and not exists:
            each.fail("operator", "If the key is empty, operator must be Exists.")
        if value and exists:
            each.fail("value", "If the operator is Exists, the value should be empty.")
        toleration = given(
            key=key,
            operator="Exists" if exists else None,
            value=value,
            effect=effects.get(each.choice("effect", "", *effects)),
            seconds=each.integer("tolerationSeconds"),
        )
        found.append(toleration)
    return found


def taints(spec: Fields, effects: Mapping[str, str]) -> list[Plain]:
    found = []
    for each in spec.parts("taints"):
        key, _ = each.required("key"), each.required("effect")
        effect = effects[each.choice("effect", *effects)]
        if key != CORDON:
            found.append(given(key=key, value=each.text("value") or None, effect=effect))
        if key != CORDON and key.startswith(CONDITIONS):
            message = "Marks a temporary condition, but in Berth it stays until someone removes it."
            spec.batch.note(spec.source, f"taint {key}", message)
        each.skip()
    return found


def capacity(status: Fields) -> dict[str, str]:
    return {
        "instances" if name == "pods" else name: quantity
        for name, quantity in (status.pairs("allocatable") or status.pairs("capacity")).items()
        if not (quantity == "0" and name.startswith("hugepages-"))
    }
