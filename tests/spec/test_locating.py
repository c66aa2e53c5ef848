"""Every error in a YAML text names its line and column."""

import pytest

from dashboard.cli.files import read_batch
from placement.spec.documents import parse_documents
from placement.spec.errors import Invalid

WEB = "kind: Service\nname: web\n"
CASES = {
    "a tab": (f"{WEB}run:\n\tport: 80", "line 4, column 1: This is a tab."),
    "a fence": (f"```yaml\n{WEB}```", "line 1, column 1: This is a Markdown fence."),
    "a last fence": (f"{WEB}```", "line 3, column 1: This is a Markdown fence."),
    "an indenting no-break space": (
        f"{WEB}run:\n\xa0\xa0port: 80",
        "line 4, column 1: This is a no-break",
    ),
    "a no-break space after a key": (
        f"{WEB}count:\xa03\nstateful: true",
        "line 3, column 7: This is a no-break",
    ),
    "a no-break space first": (
        "kind:\xa0Service\nname: web",
        "line 1, column 6: This is a no-break",
    ),
    "a control character": (f"{WEB}count: \x01", "line 3, column 8: Not UTF-8"),
    "an open bracket": (f"{WEB}run: [a\ncount: 1", "line 4, column 6: while parsing"),
    "a wrong value": (
        f"{WEB}run:\n  command: [a]\n  port: x",
        "line 5, column 3 (Service web): run.port",
    ),
    "a missing field": (f"{WEB}run:\n  port: 80", "line 3, column 1 (Service web): run.command"),
    "an item": (f"{WEB}rollout:\n  steps:\n  - to: 1\n  - to: x", "line 6, column 5 (Service web)"),
    "a later document": (
        f"{WEB}---\n---\nkind: Host\nname: a\nstate: x",
        "line 7, column 1 (Host a)",
    ),
    "a list": ("- {kind: Host, name: a}\n- {kind: Hots, name: b}", "line 2, column 4: kind"),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_an_error_names_its_place(tmp_path, text, expected):
    (tmp_path / "a.yaml").write_text("kind: Project\nname: first")
    (tmp_path / "b.yaml").write_text(text)

    def check():
        batch = read_batch([str(tmp_path)])
        with batch.locating_errors():
            parse_documents(batch.documents)

    with pytest.raises(Invalid) as raised:
        check()

    assert f"b.yaml, {expected}" in str(raised.value)
