"""Measurements that are kept for a short time, outside the database.

They are in Redis if the installation has it, and otherwise in the memory of its only process.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from placement.store import broker


class Samples:
    """Records of one shape for each service, in windows of time that expire as a whole.

    Writers only append, so any number of processes can write at once.
    """

    def __init__(self, name: str, shape: np.dtype[np.void], *, window: int, keep: int) -> None:
        self.name, self.shape, self.window, self.keep = name, shape, window, keep
        self._memory: dict[int, dict[int, bytearray]] = {}  # by window, then by service
        self._lock = threading.Lock()

    def append(self, now: float, records: Mapping[int, list[tuple[float, ...]]]) -> None:
        packed = {id_: np.array(rows, self.shape).tobytes() for id_, rows in records.items()}
        windows = self._windows(now)
        if settings.BROKER_URL:
            pipeline = broker.redis().pipeline()
            for service_id, data in packed.items():
                key = self._key(windows[-1], service_id)
                pipeline.append(key, data)
                pipeline.expire(key, self.keep + self.window)
            with suppress(broker.Unreachable), broker.reaching():
                pipeline.execute()
            return
        with self._lock:
            self._memory = {n: self._memory.get(n, defaultdict(bytearray)) for n in windows}
            for service_id, data in packed.items():
                self._memory[windows[-1]][service_id] += data

    def read(self, now: float, service_ids: Collection[int]) -> dict[int, NDArray[np.void]]:
        """Oldest first. Some may be up to one window older than `keep`."""
        wanted = [(number, id_) for id_ in service_ids for number in self._windows(now)]
        parts = defaultdict(list)
        for (_, service_id), data in zip(wanted, self._fetch(wanted), strict=False):
            parts[service_id].append(data or b"")
        return {id_: np.frombuffer(b"".join(parts[id_]), self.shape) for id_ in service_ids}

    def _fetch(self, wanted: list[tuple[int, int]]) -> list[bytes | None]:
        if not settings.BROKER_URL:
            with self._lock:
                return [bytes(self._memory.get(n, {}).get(id_, b"")) for n, id_ in wanted]
        with suppress(broker.Unreachable), broker.reaching():
            keys = [self._key(*each) for each in wanted]
            return broker.redis().mget(keys) if keys else []  # type: ignore[return-value]
        return []

    def _windows(self, now: float) -> range:
        return range(int(now - self.keep) // self.window, int(now) // self.window + 1)

    def _key(self, window: int, service_id: int) -> str:
        return f"berth.{self.name}.{window}.{service_id}"
