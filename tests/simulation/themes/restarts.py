"""Restarts of single instances, in the middle of everything else."""

from placement.operations.instances import restart_instance
from tests.simulation.themes.theme import Theme


class Restarts(Theme):
    def on_deploy(self, service):
        if self.time.chance(0.6):
            self.later(self.pick(0.5, 2, 5, 20), self.restart)

    def changes(self):
        return {self.restart: 30, self.cancel: 4}

    def restart(self):
        for _ in range(self.pick(1, 1, 3)):
            if self.stored.instances:
                self._ask(self.pick(*self.stored.instances), cancel=False)

    def cancel(self):
        if waiting := self._waiting():
            self._ask(self.pick(*waiting), cancel=True)

    def remove_obstacles(self):
        """A budget may forbid a restart for good."""
        for name in self._waiting():
            self._ask(name, cancel=True)

    def _waiting(self):
        return [name for name, each in self.stored.instances.items() if each.restart]

    def _ask(self, name, cancel):
        what = f"{'cancel the restart of' if cancel else 'restart'} {name}"
        self.operators.do(what, restart_instance, project="default", name=name, cancel=cancel)
