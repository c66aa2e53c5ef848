"""Kubernetes' PriorityClass as the `priority` of the services and jobs that name it."""

from placement.importers.fields import Fields
from placement.importers.kubernetes import objects

KIND = "PriorityClass"
BUILT_IN = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
POLICIES = ("PreemptLowerPriority", "Never")


class PriorityClasses:
    def __init__(self, items: list[Fields]) -> None:
        self.values, self.never_preempt = dict(BUILT_IN), set[str]()
        defaults = []
        for item in items:
            name, value = objects.name_of(item), item.integer("value")
            self.values[name] = item.fail("value", "Is required.") if value is None else value
            if item.choice("preemptionPolicy", *POLICIES) == "Never":
                self.never_preempt.add(name)
            if item.flag("globalDefault"):
                defaults.append(name)
            item.skip("description")
            objects.finish(item)
            why = "Gives only its value, as the priority of the workloads that use it."
            item.batch.note(item.source, KIND, why)
        self.default = min(defaults, key=self.values.__getitem__, default="")

    def priority(self, pod: Fields) -> int | None:
        name, own = pod.text("priorityClassName") or self.default, pod.integer("priority")
        if name and name not in self.values and own is None:
            harm = "Its PriorityClass is not among the files, so it would have priority 0."
            pod.refuse("priorityClassName", harm)
        value = self.values.get(name, 0) if own is None else own
        if pod.choice("preemptionPolicy", *POLICIES) == "Never" or name in self.never_preempt:
            pod.refuse("preemptionPolicy", "It would evict instances of lower priority.")
        if value > 0:
            why = "An administrator must raise the project's max_priority to allow it."
            pod.batch.note(pod.source, "priority", why)
        return value if name in self.values or own is not None else None
