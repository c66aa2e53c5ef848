"""Builds Berth's steps from Argo's, which each do one thing.

A Berth step has a size, then a wait, then gates, then an approval. What comes in another order
begins a further step of the same size.
"""

import math
from collections import defaultdict

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes.argo.analysis import Metric
from placement.spec.limits import LIST_ITEMS

ORDER = ("wait", "gates", "approve")
MOST_CHECKS_IN_A_PAUSE = 12  # of a background analysis, since each takes a step


class Steps:
    def __init__(self, strategy: Fields) -> None:
        self.strategy = strategy
        self.steps: list[Plain] = []
        self.size: Plain = {"to": 0}
        self.background: list[Metric] = []
        self.background_seconds = 0.0  # waited since the background analysis began

    def resize(self, to: int | str, traffic: int | None) -> None:
        size = given(to=to, traffic=None if traffic is None else f"{traffic}%")
        if size != self.size:
            self.finish_size()
            self.size = size
            self._begin_step()

    def finish_size(self) -> None:
        """The background analysis must pass at each size, even one without a pause."""
        if self.steps and not self._has_background_gates():
            self._check_background()

    def start_background(self, metrics: list[Metric]) -> None:
        self.background, self.background_seconds = metrics, 0.0

    def pause(self, seconds: float) -> None:
        """A pause of 10m with a metric every 5m becomes two waits of 5m, each with its gate."""
        interval = min((each.interval for each in self.background if each.interval), default=0)
        checks = min(math.ceil(seconds / interval), MOST_CHECKS_IN_A_PAUSE) if interval else 1
        for _ in range(checks):
            self._wait(seconds / checks)
            self._check_background()

    def approve(self) -> None:
        self.finish_size()
        self._step_for("approve")["approve"] = True
        self._check_background()  # again, since the approval may come hours later

    def analyse(self, metrics: list[Metric]) -> float:
        """Take each measurement in turn. Returns how long that takes."""
        gates_at: dict[float, list[Plain]] = defaultdict(list)
        for metric in metrics:
            if metric.count is None:
                metric.declared_by.fail("count", "Is required with an interval, or it never ends.")
            if metric.count > LIST_ITEMS:
                metric.declared_by.fail("count", f"Must be at most {LIST_ITEMS:,}.")
            self.strategy.batch.count_values(metric.count, self.strategy.source)
            for number in range(metric.count):
                gates_at[metric.delay + number * metric.interval].append(metric.gate)
        elapsed = 0.0
        for moment in sorted(gates_at):
            self._wait(moment - elapsed)
            self._check(gates_at[moment])
            elapsed = moment
        return elapsed

    def _has_background_gates(self) -> bool:
        return all(each.gate in self.steps[-1].get("gates", []) for each in self.background)

    def _check_background(self) -> None:
        """No request reaches a revision that has no instances, so there is nothing to measure."""
        if self.background and self.size["to"] not in (0, "0%"):
            self._wait(max(each.delay for each in self.background) - self.background_seconds)
            self._check([each.gate for each in self.background])

    def _wait(self, seconds: float) -> None:
        if seconds >= 0.001:
            step = self._step_for("wait")
            step["wait"] = round(step.get("wait", 0) + seconds, 3)
            self.background_seconds += seconds

    def _check(self, gates: list[Plain]) -> None:
        present = self._step_for("gates").setdefault("gates", [])
        size = sum(50 + len(present) + len(gate["query"]) // 10 for gate in gates)
        self.strategy.batch.count_values(size, self.strategy.source)
        present += [gate for gate in gates if gate not in present]

    def _step_for(self, field: str) -> Plain:
        later = {*ORDER[ORDER.index(field) + 1 :], "approve"}
        if not self.steps or later & self.steps[-1].keys():
            self._begin_step()
        return self.steps[-1]

    def _begin_step(self) -> None:
        if len(self.steps) == LIST_ITEMS:
            self.strategy.fail("", f"Comes to more than {LIST_ITEMS:,} steps.")
        self.steps.append(dict(self.size))
