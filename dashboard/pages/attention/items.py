"""One entry of the overview's list of what needs a person."""

import hashlib
from typing import NamedTuple

from placement.spec.fields import Ref
from placement.store.writing import INSTALLATION

LOOKED_AT = 50  # rows of each kind. That is more than are shown, since some may be acknowledged


class Item(NamedTuple):
    tone: str
    title: str
    detail: str
    url: str
    verb: str
    about: Ref | None = INSTALLATION  # None if it cannot be acknowledged
    occurrence: object = None  # differs when the same trouble ends and comes back

    @property
    def key(self) -> str:
        """Identifies it for an acknowledgement. `detail` may hold a changing figure, so it is used
        only where there is no `occurrence`."""
        identity = self.title, self.url, self.occurrence or self.detail
        return hashlib.sha256(repr(identity).encode()).hexdigest()
