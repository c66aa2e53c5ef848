import pytest

from placement.spec import limits
from placement.spec.documents import parse_documents
from placement.spec.errors import Invalid
from placement.spec.reading import read_documents
from placement.spec.writing import to_yaml

TWO = "kind: Host\nname: a\n---\nkind: Host\nname: b\n"
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefgh", "bcdefghi", strict=True)
)


def read(text):
    return parse_documents(
        read_documents(text.encode() if isinstance(text, str) else text, "f.yaml")
    )


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(TWO, id="documents"),
        pytest.param(f"# hosts\n---\n{TWO}---\n\n", id="empty documents"),
        pytest.param(TWO.replace("\n", "\r\n").encode("utf-8-sig"), id="Windows"),
        pytest.param(TWO.encode("utf-16"), id="PowerShell"),
        pytest.param("- &a {kind: Host, name: a}\n- {<<: *a, name: b}", id="a list, with a merge"),
        pytest.param(
            '[{"kind": "Host", "name": "a"},\n\t{"kind": "Host", "name": "b"}]', id="JSON"
        ),
    ],
)
def test_forms(text):
    assert [each.name for each in read(text)] == ["a", "b"]


@pytest.mark.parametrize(
    "value", ["1.10", "007", "no", "null", "~", "1e3", "0x1F", "2027-01-01", "1:30"]
)
def test_labels_stay_as_typed(value):
    [host] = read(f"kind: Host\nname: a\nlabels:\n  key: {value}")

    assert host.labels == {"key": value}
    assert read(to_yaml([host.plain()])) == [host]


def test_json_numbers_stay_as_typed():
    [host] = read('{"kind": "Host", "name": "a", "labels": {"v": 1.10}}')

    assert host.labels == {"v": "1.10"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a: [b\nc: d", "f.yaml, line 2", id="syntax"),
        pytest.param(
            TWO.replace("---\n", ""), 'line 3, column 1: "kind" is given twice', id="no separator"
        ),
        pytest.param("selector: !legacy", 'Put the text in "quotes"', id="a tag"),
        pytest.param("pattern: *web", "What follows . names no anchor", id="an alias"),
        pytest.param(b"name: caf\xe9 x", "Not UTF-8 text", id="Latin-1"),
        pytest.param("[" * 40 + "]" * 40, "Nested more than", id="deep"),
        pytest.param("[" * 100_000, "(?i)nest", id="very deep"),
        pytest.param('{"a":' * 100_000, "(?i)nest", id="deep JSON"),
        pytest.param(BOMB, "Aliases add more than", id="a billion laughs"),
        pytest.param(b" " * (limits.INPUT_BYTES + 1), "Larger than 32 MiB", id="large"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(Invalid, match=message):
        read(text)
