"""Quotes text for a spreadsheet's cell, so that it is no formula and reads back unchanged."""

import json
import re

# Empty or padded text would not survive. The rest could run as a formula, also where a
# spreadsheet splits lines at another separator than ours.
UNSAFE = re.compile(r"\A\Z|\A\s|\s\Z|(\A|[,;|])[\s\"]*[=+\-@＝＋－＠]")


def to_cell(text: str) -> str:
    """The text itself or, where that is unsafe, a JSON string."""
    if UNSAFE.search(text) or not text.isprintable() or text.startswith('"'):
        return re.sub("[,;|]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(text))
    return text


def from_cell(cell: str) -> str:
    """Undoes `to_cell`. Any other quoted text stays as typed."""
    if not cell.startswith('"'):
        return cell
    try:
        text = json.loads(cell)
    except ValueError:
        return cell
    return text if to_cell(text) == cell else cell
