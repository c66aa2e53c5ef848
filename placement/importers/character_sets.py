"""Which character set a text file is read in."""

import codecs

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}


def is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


def encoding_of(data: bytes, chosen: str) -> str:
    """A byte-order mark wins over the user's choice, which is one for all files of an import."""
    for encoding, marks in MARKS.items():
        if data.startswith(marks):
            return encoding
    # In UTF-16 and UTF-32, every line break and every ASCII letter has a zero byte.
    return "utf-8" if is_wide(chosen) and b"\0" not in data else chosen
