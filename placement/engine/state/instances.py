"""One service's instances as columns. An instance is known by its row; rows are in no order."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import Floats, Ints, Mask, mask_of, rows_of
from placement.engine.state.values import Instance

GOALS = ("run", "halt", "remove")
RUN, HALT, REMOVE = range(3)
GOAL_CODES = {goal: code for code, goal in enumerate(GOALS)}
NONE = {"ready_at": inf, "previous": 0}  # how these columns store None
COLUMNS = {
    "host": np.int64,
    "revision": np.int32,
    "order": np.int64,
    "ready_at": np.float64,
    "active": np.bool_,
    "goal": np.int8,
    "previous": np.int32,
    "refusing_until": np.float64,
    "restart": np.bool_,
    "replacement_revision": np.int32,
}
EMPTY: dict[str, NDArray[Any]] = {name: np.zeros(0, dtype) for name, dtype in COLUMNS.items()}


class InstanceTable:
    host: Ints  # the host's slot in the host table
    revision: NDArray[np.int32]
    order: Ints
    ready_at: Floats  # infinite: not ready
    active: Mask
    goal: NDArray[np.int8]
    previous: NDArray[np.int32]  # 0: none
    refusing_until: Floats
    restart: Mask
    replacement_revision: NDArray[np.int32]  # of the instance that retires it; 0: none

    def __init__(self) -> None:
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self._retires: dict[str, str] = {}
        self._replacements: dict[str, tuple[str, ...]] = {}
        # Longer than the columns, which are views of their beginnings, so that adding is cheap.
        self._storage = EMPTY
        vars(self).update(EMPTY)

    def __len__(self) -> int:
        return len(self.names)

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.names, other.rows = self.names.copy(), self.rows.copy()
        other._retires, other._replacements = self._retires.copy(), self._replacements.copy()
        other._storage = {name: getattr(self, name).copy() for name in COLUMNS}
        vars(other).update(other._storage)
        return other

    def find(self, names: Iterable[str]) -> Ints:
        return np.array([self.rows[name] for name in names if name in self.rows], np.int64)

    def names_of(self, rows: Ints) -> list[str]:
        return [self.names[row] for row in rows.tolist()]

    def reserves_like(self, instance: Instance, slots: Mapping[str, int]) -> bool:
        """Whether the table has it already, on the same host and with the same revisions."""
        return (
            (row := self.rows.get(instance.name)) is not None
            and self.previous.item(row) == (instance.previous or 0)
            and self.revision.item(row) == instance.revision
            and self.host.item(row) == slots[instance.host]
        )

    def put(self, instances: Mapping[str, Instance], slots: Mapping[str, int]) -> Ints:
        """Add or overwrite instances, and return their rows."""
        *columns, refusing, retires, restart = zip(*instances.values(), strict=True)
        names, hosts, revisions, orders, ready, active, goals, previous = columns
        rows = self._rows_for(names)
        self.host[rows] = [slots[host] for host in hosts]
        self.revision[rows] = revisions
        self.order[rows] = orders
        self.ready_at[rows] = [inf if at is None else at for at in ready]
        self.active[rows] = active
        self.goal[rows] = [GOAL_CODES[goal] for goal in goals]
        self.previous[rows] = [number or 0 for number in previous]
        self.refusing_until[rows] = refusing
        self.restart[rows] = restart
        if self._retires or any(retires):
            for instance in instances.values():
                self._link(instance)
        return rows

    def update(self, rows: Ints, fields: Mapping[str, Any]) -> None:
        """Give these rows the same values for some fields of `Instance`."""
        for field, value in fields.items():
            stored = NONE[field] if value is None else GOAL_CODES.get(value, value)
            getattr(self, field)[rows] = stored
        for name in self.names_of(rows):
            if (retired := self._retires.get(name, "")) in self._replacements:
                left = [n for n in self._replacements[retired] if self.goal[self.rows[n]] != REMOVE]
                self._set_replacements(retired, tuple(left))

    def drop(self, rows: Ints) -> None:
        """The last rows move into the gaps, so the work follows the number dropped."""
        for name in self.names_of(rows):
            self._unlink(name)
            self._replacements.pop(name, None)
            del self.rows[name]
        size = len(self) - len(rows)
        gaps = rows[rows < size]
        last = size + rows_of(~mask_of(rows[rows >= size] - size, len(rows)))
        for column in self._storage.values():
            column[gaps] = column[last]
        for gap, name in zip(gaps.tolist(), self.names_of(last), strict=True):
            self.names[gap], self.rows[name] = name, gap
        del self.names[size:]
        self._resize()

    def read(self, rows: Ints, hosts: Sequence[str]) -> list[Instance]:
        names = self.names_of(rows)
        columns = (
            names,
            [hosts[slot] for slot in self.host[rows].tolist()],
            self.revision[rows].tolist(),
            self.order[rows].tolist(),
            [None if at == inf else at for at in self.ready_at[rows].tolist()],
            self.active[rows].tolist(),
            [GOALS[goal] for goal in self.goal[rows].tolist()],
            [number or None for number in self.previous[rows].tolist()],
            self.refusing_until[rows].tolist(),
            [self._retires.get(name, "") for name in names],
            self.restart[rows].tolist(),
        )
        return list(map(Instance._make, zip(*columns, strict=True)))

    def _rows_for(self, names: Sequence[str]) -> Ints:
        first = len(self)
        if added := [name for name in names if name not in self.rows]:
            self.names += added
            self.rows.update(zip(added, range(first, len(self)), strict=True))
            self._resize()
            self.replacement_revision[first:] = 0
        return np.arange(first, len(self)) if len(added) == len(names) else self.find(names)

    def _resize(self) -> None:
        size, capacity = len(self), len(self._storage["host"])
        if size > capacity:
            known, longer = self._storage, size + capacity
            self._storage = {name: np.empty(longer, kind) for name, kind in COLUMNS.items()}
            for name, column in known.items() if capacity else ():
                self._storage[name][:capacity] = column
        vars(self).update({name: column[:size] for name, column in self._storage.items()})

    def _link(self, instance: Instance) -> None:
        self._unlink(instance.name)
        if instance.retires:
            self._retires[instance.name] = instance.retires
        if instance.retires in self.rows and instance.goal != "remove":
            others = self._replacements.get(instance.retires, ())
            self._set_replacements(instance.retires, (*others, instance.name))

    def _unlink(self, name: str) -> None:
        retired = self._retires.pop(name, "")
        if name in (replacements := self._replacements.get(retired, ())):
            self._set_replacements(retired, tuple(each for each in replacements if each != name))

    def _set_replacements(self, retired: str, replacements: tuple[str, ...]) -> None:
        """If several instances retire the same one, the youngest gives `replacement_revision`."""
        self._replacements[retired] = replacements
        rows = [self.rows[name] for name in replacements]
        revision = self.revision[max(rows, key=self.order.__getitem__)] if rows else 0
        self.replacement_revision[self.rows[retired]] = revision
