"""What a change can cost. One that has any loss is stored only once it is confirmed."""

from enum import Enum, auto
from typing import NamedTuple

from placement.engine.state.values import Key


class LossKind(Enum):
    INSTANCES = auto()  # they stop or move unasked
    DOWNTIME = auto()  # an update stops the only instance before its successor starts
    DATA = auto()
    TASKS = auto()
    NEED = auto()  # a service or an address that an earlier revision still uses
    DOCUMENT = auto()  # it is pruned
    ACCESS = auto()  # tokens and roles


class Loss(NamedTuple):
    """A service can have several, and confirming the change accepts them all."""

    key: Key
    kind: LossKind
    message: str
