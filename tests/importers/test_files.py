"""Telling formats apart, and damaged files of each: a clear refusal, never a crash."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.importers.files import import_files
from placement.importers.merging import merged
from placement.spec.documents import parse_documents
from placement.spec.errors import Invalid
from tests.importers.helpers import SAMPLES, as_yaml, imported, refusal, sample, sheet_of, values_of

FILES = dict(sample(path.name) for path in sorted(SAMPLES.iterdir()))
STRUCTURED = [name for name in FILES if name.endswith((".yaml", ".json"))]
FILES["hosts.xlsx"] = sheet_of([["name", "cpu"], ["a", 2]])
FUZZ = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ODD = [None, "", "x", "-1", "9" * 30, "50%", "\ud800", '"', True, 0, [], [None], ["x"], [[]], {}]
ODD += [{"x": "y"}, [{}], {"Ref": []}, {"!FindInMap": []}]


@pytest.mark.parametrize("name", FILES)
def test_the_format_is_told_without_a_file_name(name):
    assert imported(FILES[name], "-").documents == imported(FILES[name], name).documents


def test_berths_own_documents_pass_through():
    text = "kind: Host\nname: a\nlabels: {v: 1.10}\n---\nkind: Service\nname: web\ncount: 2"

    result = imported(text, "a.yaml")

    assert result.documents == [
        {"kind": "Host", "name": "a", "labels": {"v": "1.10"}},
        {"kind": "Service", "name": "web", "count": 2},
    ]
    assert result.sources == ["a.yaml, document 1", "a.yaml, document 2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind: Host\nname: a\nlables: {}", 'lables: Unknown field. Did you mean "labels"?'),
        (
            "kind: HostGroup\nname: a\nselector: !legacy",
            "line 3, column 11: YAML reads a leading ! as",
        ),
        ("recipes:\n  soup: {salt: 1}", "Not a format that Berth imports"),
        ("apiVersion: v1", "kind: Is required."),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV"),
        (b" " * (32 * 2**20 + 1), "Larger than 32 MiB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_refusals(content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(
    ("name", "text", "waiver"),
    [
        ("web.nomad", '# The shop\njob "web" {\n  type = "service"\n}\n', "Nomad"),
        ("web.json", '{"Job": {"ID": "web", "TaskGroups": []}}', "Nomad"),
        ("web.service", "[Unit]\nDescription=Web\n[Service]\nExecStart=/bin/web\n", "systemd"),
    ],
)
def test_a_format_that_berth_does_not_read_is_named(name, text, waiver):
    files = [(name, text.encode()), ("a.csv", b"name\na")]

    assert f"This is a {waiver} " in refusal(text, name)
    assert import_files(files, waive=[waiver]).documents == [{"kind": "Host", "name": "a"}]


@pytest.mark.parametrize(
    "text", ["services:\n  hosts:\n    server: {image: a}", "[Service]\nserver", "server\n"]
)
def test_an_inventory_is_not_mistaken_for_another_format(text):
    assert imported(text, "inventory").documents[-1]["name"] == "server"


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
@pytest.mark.parametrize(
    "text", ["name,site\na,Köln", "a site=Köln", "all: {hosts: {a: {site: Köln}}}"]
)
def test_another_encoding_is_read_when_it_is_given(text, encoding):
    data = text.encode(encoding)

    assert "Not UTF-8 text. Give its encoding" in refusal(data, "hosts")
    assert imported(data, "hosts", encoding=encoding).documents[0]["labels"] == {"site": "Köln"}


@pytest.mark.parametrize("encoding", ["klingon", "punycode", "zlib", "\0"])
def test_an_unknown_encoding_is_refused(encoding):
    assert refusal("name\na", "a.csv", encoding=encoding).startswith("encoding: ")


def test_an_empty_file_imports_nothing_and_says_so():
    result = imported("\n", "hosts.csv")

    assert (result.documents, result.notes) == ([], ["The files hold nothing to import."])


def check(name, data):
    try:
        result = import_files([(name, data)], waive=["all"])
    except Invalid as error:
        lines = [str(problem) for problem in error.problems]
        assert all(line.startswith((name, "That leaves")) and line.isprintable() for line in lines)
    else:
        assert len(result.sources) == len(result.documents)
        parse_documents(merged(result.documents, lambda *ref: None))


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("name", STRUCTURED)
def test_any_value_in_any_place(name):
    values = values_of(name)
    for holder, key in list(places(values)):
        original = holder[key]
        for odd in ODD:
            holder[key] = copy.deepcopy(odd)
            is_app = name in ("compose.yaml", "kamal.yaml") and isinstance(values[0], dict)
            check(name, (as_yaml(values[0]) if is_app else json.dumps(values)).encode())
        holder[key] = original


EDIT = st.tuples(
    st.integers(0, 10_000),
    st.integers(0, 8),
    st.binary(max_size=3) | st.text("[]{}:=,;\"'#!&*- \n\t09a", max_size=4).map(str.encode),
)


@pytest.mark.parametrize("name", FILES)
@FUZZ
@given(st.lists(EDIT, min_size=1, max_size=3))
def test_damaged_bytes(name, edits):
    data = FILES[name]
    for position, length, text in edits:
        position %= len(data)
        data = data[:position] + text + data[position + length :]
    check(name, data)
