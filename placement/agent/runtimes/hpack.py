"""As much of HTTP/2's header compression (RFC 7541) as one gRPC call needs."""

from __future__ import annotations

import io

# Of the static table, only the entries for the status matter here. The others read as nameless.
_STATUSES = ("200", "204", "206", "304", "400", "404", "500")
_STATIC = {index: (":status", status) for index, status in enumerate(_STATUSES, 8)}
_STATIC_ENTRIES = 61

# The characters of the Huffman code, by the length of their codes. The longer codes stand for
# the backslash and for bytes that are not printable.
_BY_LENGTH = {
    5: "012aceiost",
    6: " %-./3456789=A_bdfghlmnpru",
    7: ":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz",
    8: "&*,;XZ",
    10: '!"()?',
    11: "'+|",
    12: "#>",
    13: "\0$@[]~",
    14: "^}",
    15: "<`{",
}


def _huffman_codes() -> dict[str, str]:
    """The code is canonical: each is the one before it plus 1, with zeros appended to fit."""
    codes, code = {}, 0
    for length in range(1, max(_BY_LENGTH) + 1):
        code <<= 1
        for character in _BY_LENGTH.get(length, ""):
            codes[f"{code:0{length}b}"] = character
            code += 1
    return codes


_CODES = _huffman_codes()


def varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. Protocol Buffers write numbers in the same way."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(source: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = read_exactly(source, 1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number is too long")


def read_exactly(source: io.BytesIO, size: int) -> bytes:
    if size > len(source.getvalue()) - source.tell():
        raise ValueError("a field is cut short")
    return source.read(size)


def encode(headers: dict[str, str]) -> bytes:
    """As plain literals, which need no table."""
    return b"".join(b"\0" + _literal(name) + _literal(value) for name, value in headers.items())


def _literal(text: str) -> bytes:
    size = len(data := text.encode())
    return (bytes([size]) if size < 127 else b"\x7f" + varint(size - 127)) + data


def decode(blocks: bytes) -> dict[str, str]:
    """The headers in all of a connection's blocks, joined, since they share a dynamic table."""
    source, headers = io.BytesIO(blocks), {}
    # Indexes count from the newest entry, so they stay right although nothing is evicted.
    dynamic: list[tuple[str, str]] = []
    while source.tell() < len(blocks):
        kind = blocks[source.tell()]
        if kind & 0x80:
            name, value = _entry(_read_number(source, 7), dynamic)
        elif kind & 0xE0 == 0x20:  # a new size for the table
            _read_number(source, 5)
            continue
        else:
            is_added = kind & 0x40
            index = _read_number(source, 6 if is_added else 4)
            name = _entry(index, dynamic)[0] if index else _read_text(source)
            value = _read_text(source)
            if is_added:
                dynamic.append((name, value))
        headers[name] = value
    return headers


def _entry(index: int, dynamic: list[tuple[str, str]]) -> tuple[str, str]:
    if not 0 < index <= _STATIC_ENTRIES + len(dynamic):
        raise ValueError("a header's index is in no table")
    if index > _STATIC_ENTRIES:
        return dynamic[_STATIC_ENTRIES - index]
    return _STATIC.get(index, ("", ""))


def _read_number(source: io.BytesIO, bits: int) -> int:
    """It starts in the low bits of a byte, and goes on in further bytes if those are all set."""
    full = (1 << bits) - 1
    number = read_exactly(source, 1)[0] & full
    return number + read_varint(source) if number == full else number


def _read_text(source: io.BytesIO) -> str:
    start = source.tell()
    data = read_exactly(source, _read_number(source, 7))
    return _from_huffman(data) if source.getvalue()[start] & 0x80 else data.decode("latin-1")


def _from_huffman(data: bytes) -> str:
    """The text ends in "..." at the first character that has one of the longer codes."""
    text, code, longest = [], "", max(_BY_LENGTH)
    for bit in "".join(f"{byte:08b}" for byte in data):
        code += bit
        if code in _CODES:
            text.append(_CODES[code])
            code = ""
        elif len(code) == longest:
            return "".join(text) + "..."
    return "".join(text)
