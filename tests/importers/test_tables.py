import csv
import io
import zipfile
from datetime import date

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from placement.importers.export import hosts_to_csv
from placement.importers.files import import_files
from placement.spec.documents import parse_document
from tests.importers.helpers import imported, refusal, sample, sheet_of, workbook

CLEAN = "name,ip,group,cpu,memory,rack\nweb-1,10.0.0.1,eu,0.5,32Gi,007\nweb-2,,,,,1.10\n"
HOSTS = [
    {
        "kind": "Host",
        "name": "web-1",
        "address": "10.0.0.1",
        "group": "eu",
        "labels": {"rack": "007"},
        "capacity": {"cpu": "500m", "memory": "32Gi"},
    },
    {"kind": "Host", "name": "web-2", "labels": {"rack": "1.10"}},
]
SAVED = {
    "clean": CLEAN,
    "semicolons and a decimal comma": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Our hosts, by name\n\n" + CLEAN,
    "title that starts like a header": "Name,Fleet list\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "other headings": CLEAN.replace("name,ip", "Host Name,IP Address").replace("rack", "RACK"),
    "spaces": CLEAN.replace(",", " , "),
    "unit in words": CLEAN.replace("32Gi", "32 GiB"),
    "unit in the heading": CLEAN.replace("memory", "Memory (GiB)").replace("32Gi", "32"),
    "pasted twice": CLEAN * 2,
    "comment": CLEAN + "# checked in May\n",
}


@pytest.mark.parametrize("name", ["hosts.csv", "hosts.txt"])
@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_hosts_however_it_was_saved(way, name):
    assert imported(SAVED[way], name).documents == HOSTS


def test_sources_are_the_rows_that_a_spreadsheet_shows():
    assert imported("Title\n\n" + CLEAN, "a.csv").sources == ["a.csv, row 4", "a.csv, row 5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,memory\na,32", 'row 2: column B (memory): "32" needs a unit'),
        ("name,memory\na,512m", 'row 2: column B (memory): "512m" needs a unit'),
        ("name;cpu\na;1,500", 'row 2: column B (cpu): "1,500" could be 1500 or 1.500'),
        ("name,cpu\na,many", 'row 2 (Host a): column B (cpu): "many" is not a quantity'),
        ("name,ip\n\na b,1", 'row 3 (Host a b): column A (name): "a b" is not valid'),
        ("name,Name\na,b", "row 1: column B (Name): Says the same as column A (name)"),
        ("name,Zone,zone\na,b,c", "row 1: column C (zone): Says the same as column B (Zone)"),
        ("name,zone\na,b,c", "row 2: column C: Has a value but no heading"),
        ("name,zone\n,b", "row 2: column A (name): Is empty"),
        ("name,cpu\na,1\nTotal,1", "row 3: column A (name): Looks like a row of totals"),
        ("name,IP-Adresse\na,10.0.0.1\nSumme:,", "Looks like a row of totals"),
        (
            "name,z\na,b\na,c",
            "row 3: column B (z): Host a has another value for this in a.csv, row 2",
        ),
        ('name,zone\na,"b\nc,d', "row 2: A quote is open"),
        ("asset,type\na,Server\nb,Switch", "No header"),
        ("name\ncafé".encode("cp1252"), "line 2: Not UTF-8 text"),
        ("name\n\x1b[2Ja", '"?[2Ja" is not valid'),
        ("name" + "," * 20_000, "More than 16,384 columns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_ambiguous_table_is_refused_with_its_place(text, message):
    assert message in refusal(text, "a.csv")


def test_passwords_in_a_table_do_not_become_labels():
    result = imported("name,Root Password,db\na,hunter2,postgres://u:hunter2@db/x", "a.csv")

    assert result.documents == [{"kind": "Host", "name": "a"}]
    assert len(result.notes) == 2
    assert "hunter2" not in str(result.notes)


def test_files_add_up():
    files = [("a.csv", b"name,zone\nweb-01,a"), sample("hosts.csv")]

    labels = import_files(files).documents[0]["labels"]

    assert labels == {"zone": "a", "rack": "007", "os_version": "1.10"}


def test_a_workbook_gives_the_same_hosts():
    rows = [["Fleet"], [], *csv.reader(io.StringIO(CLEAN))]
    rows[3][3] = 0.5

    assert imported(sheet_of(rows), "a.xlsx").documents == HOSTS


def test_cells_are_read_as_they_show():
    def fill(book):
        book.add_worksheet("About").write(0, 0, "Our hosts")
        sheet = book.add_worksheet("Hosts")
        sheet.write_row(0, 0, ["name", "zone", "rack", "os", "bought", "ssd", "sum", "gen", "note"])
        sheet.write_column(1, 0, ["a", "b"])
        sheet.merge_range("B2:B3", "eu", book.add_format())
        sheet.write("C2", 7, book.add_format({"num_format": "000"}))
        sheet.write("D2", 1.1, book.add_format({"num_format": "0.00"}))
        sheet.write("E2", date(2024, 2, 29), book.add_format({"num_format": "dd/mm/yyyy"}))
        sheet.write("F2", True)
        sheet.write_formula("G2", "=1+2", value=3)
        sheet.write("H2", 4)
        sheet.write_rich_string("I2", "in ", book.add_format({"bold": True}), "use")
        old = book.add_worksheet("Old")
        old.write_column(0, 0, ["name", "gone"])
        old.hide()

    result = imported(workbook(fill), "a.xlsx")

    shown = {"rack": "007", "os": "1.10", "bought": "2024-02-29", "ssd": "true", "sum": "3"}
    assert [host["labels"] for host in result.documents] == [
        {"zone": "eu", "gen": "4", "note": "in use"} | shown,
        {"zone": "eu"},
    ]
    assert result.sources[0] == "a.xlsx, sheet Hosts, row 2"
    assert [note.split(": ")[1] for note in result.notes] == ["sheet About", "sheet Old"]


def with_sheet(xml):
    data = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(sheet_of([["name"]]))) as old,
        zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, xml if name.endswith("sheet1.xml") else old.read(name))
    return data.getvalue()


def rows_of(xml):
    return f'<w xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">{xml}</w>'


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (lambda: b" " * 65 * 2**20, "Unpacks to more than 64 MiB"),
        (lambda: b"<a/>" * 5_000_001, "more than 5,000,000 XML tags"),
        (lambda: rows_of('<row><c r="XFD1"><v>1</v></c></row>' * 400), "5,000,000 cells"),
        (lambda: rows_of('<mergeCell ref="A1:A99999999999"/>'), "5,000,000 cells"),
        (lambda: '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "a damaged one"),
    ],
)
def test_a_workbook_past_a_limit_is_refused(xml, message):
    assert message in refusal(with_sheet(xml()), "a.xlsx")


def test_a_hidden_row_is_read_with_a_note():
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["name", "a", "b"])
        sheet.set_row(2, options={"hidden": True})

    result = imported(workbook(fill), "a.xlsx")

    assert [host["name"] for host in result.documents] == ["a", "b"]
    assert [note.partition(" or ")[0] for note in result.notes] == ["a.xlsx, row 3: Is hidden"]


def with_an_error(heading):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["name", heading])
        sheet.write("A2", "a")
        sheet.write_formula("B2", "=NA()", value="#N/A")
        book.add_worksheet("Sums").write_formula("A1", "=1/0", value="#DIV/0!")

    return workbook(fill)


@pytest.mark.parametrize("heading", ["IP", "Cores", "RAM (GB)", "group"])
def test_an_error_in_a_field_of_a_host_is_refused(heading):
    assert "row 2: column B: Holds an error" in refusal(with_an_error(heading), "a.xlsx")


@pytest.mark.parametrize(("columns", "is_noted"), [([], True), (["Owner=ignore"], False)])
def test_an_error_elsewhere_is_an_empty_cell(columns, is_noted):
    result = imported(with_an_error("Owner"), "a.xlsx", columns=columns)

    assert result.documents == [{"kind": "Host", "name": "a"}]
    assert ("row 2: column B: Holds an error" in str(result.notes)) == is_noted


AWKWARD = ["", " a", "a ", "=1+1", "-1", "@a", "a;=b", '"a"', '""', "a\r\nb", "token=abc", "#a"]
KEYS = ["zone", "Zone", "name", "cpu", "ip", "api_key", "_admin", "memory_gb", "a/b.c", "host-name"]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=8)
TAINT = st.fixed_dictionaries(
    {"key": st.sampled_from(KEYS), "value": TEXT, "effect": st.just("NoExecute")}
)
HOST = st.fixed_dictionaries(
    {"kind": st.just("Host"), "name": st.sampled_from(["a", "007", "name", "Total", "b.c"])},
    optional={
        "address": st.sampled_from(["10.0.0.1", "::1"]),
        "group": st.just("eu"),
        "state": st.sampled_from(["active", "draining"]),
        "labels": st.dictionaries(st.sampled_from(KEYS), TEXT, max_size=4),
        "taints": st.lists(TAINT, max_size=2),
        "scores": st.dictionaries(st.sampled_from(KEYS), st.floats(-100, 100), max_size=2),
        "capacity": st.dictionaries(
            st.sampled_from(["cpu", "memory", "gpu", "instances"]),
            st.sampled_from(["0", "3", "1500m", "1Ki", "500M", "32Gi", "1P", "123456789"]),
        ),
    },
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(HOST, max_size=4, unique_by=lambda host: host["name"]))
@example([{"kind": "Host", "name": f"h{n}", "labels": {"a": v}} for n, v in enumerate(AWKWARD)])
def test_exported_hosts_import_back_and_hold_no_formula(hosts):
    hosts = [parse_document(host).plain() for host in hosts]

    text = hosts_to_csv(hosts)

    assert imported(text, "hosts.csv").documents == hosts
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_an_export_of_ordinary_hosts_is_an_ordinary_table():
    assert hosts_to_csv(HOSTS).splitlines() == [
        "name,address,group,cpu,memory,rack",
        "web-1,10.0.0.1,eu,500m,32Gi,007",
        "web-2,,,,,1.10",
    ]


@pytest.mark.parametrize(
    "heading",
    [
        "Root-Kennwort",
        "Mot de passe",
        "Contraseña",
        "Senha",
        "Hasło",
        "Пароль",
        "パスワード",
        "비밀번호",
    ],
)
def test_a_password_column_in_another_language_is_left_out(heading):
    result = imported(f"name,Resenha,{heading}\na,good,hunter2", "a.csv")

    assert result.documents == [{"kind": "Host", "name": "a", "labels": {"resenha": "good"}}]
    assert "hunter2" not in str(result.columns)
