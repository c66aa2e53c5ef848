"""Kubernetes' nodes as hosts."""

from placement.importers.batch import given
from placement.importers.fields import Fields
from placement.importers.kubernetes.objects import EFFECTS, capacity, name_of, taints

NODE_FIELDS = {"capacity": "status.allocatable", "taints": "spec.taints"}


def translate(node: Fields) -> None:
    spec, status = node.part("spec"), node.part("status")
    addresses = {
        each.text("type"): each.text("address") for each in status.parts("addresses")[::-1]
    }
    host = given(
        kind="Host",
        name=name_of(node),
        address=addresses.get("InternalIP") or addresses.get("ExternalIP"),
        labels=node.part("metadata").pairs("labels"),
        taints=taints(spec, EFFECTS),
        capacity=capacity(status),
        state="cordoned" if spec.flag("unschedulable") else None,
    )
    spec.note(*spec.unread())
    node.batch.add(host, node.source, NODE_FIELDS)
