"""Hiding secrets in what instances print."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterable, Iterator

from .secret_forms import forms_of

OUTPUT_BYTES = 4 * 2**10
_LONGEST_PATTERN = 256
_FEW_PATTERNS = 500
_KEY_BYTES = 12


class Masker:
    """Replaces secrets with as many stars, so that positions in a log stay as they are."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = list(secrets)
        self.longest = _LONGEST_PATTERN if self._secrets else 0

    @functools.cached_property
    def _patterns(self) -> list[bytes]:
        """Sorted. They are made on first use, since most logs are never read."""
        forms = {form for secret in self._secrets for form in forms_of(secret)}
        return sorted({pattern for form in forms for pattern in _split(form)})

    def mask(self, data: bytes) -> bytes:
        masked = bytearray(data)
        for start, end in self._matches(data):
            masked[start:end] = b"*" * (end - start)
        return bytes(masked)

    def text(self, data: bytes | str) -> str:
        """The masked end of some output, short enough to be reported."""
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        masked = self.mask(raw[-OUTPUT_BYTES - self.longest :])
        return printable(masked[-OUTPUT_BYTES:].decode(errors="replace"))

    def unfinished(self, data: bytes) -> int:
        """How many bytes at the end may be a secret that is still being written."""
        patterns = self._patterns
        for length in range(min(len(data), self.longest), 0, -1):
            end = data[-length:]
            following = bisect.bisect_right(patterns, end)
            if end.strip() and following < len(patterns) and patterns[following].startswith(end):
                masked = self.mask(data[-2 * self.longest :])
                # What is masked already can be shown, whatever follows it.
                return len(masked[-length:].lstrip(b"*"))
        return 0

    def _matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Each pattern's places, overlapping ones included."""
        patterns = self._patterns
        if len(patterns) > _FEW_PATTERNS:
            # A search for each would take seconds, so first find those that can occur at all.
            present = {data[at : at + _KEY_BYTES] for at in range(len(data))}
            patterns = [p for p in patterns if len(p) < _KEY_BYTES or p[:_KEY_BYTES] in present]
        for pattern in patterns:
            at = data.find(pattern)
            while at >= 0:
                yield at, at + len(pattern)
                at = data.find(pattern, at + 1)


def _split(form: bytes) -> list[bytes]:
    """A long form is masked in parts, so that a log never has to be read far back."""
    if len(form) <= _LONGEST_PATTERN:
        return [form]
    last = len(form) - _LONGEST_PATTERN  # the last part is whole, and overlaps the one before
    starts = [*range(0, last, _LONGEST_PATTERN), last]
    return [form[start : start + _LONGEST_PATTERN] for start in starts]


def printable(text: str) -> str:
    return text.replace("\0", "\ufffd")  # PostgreSQL stores no NUL
