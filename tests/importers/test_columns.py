"""How a table's columns and cells are understood."""

import pytest

from tests.importers.helpers import imported, refusal, sheet_of, waivers


def hosts(text, **options):
    return imported(text, "a.csv", **options).documents


def meanings(text, **options):
    return [column["meaning"] for column in imported(text, "a.csv", **options).columns]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("server_name,ip\na,10.0.0.1", ["name", "address"]),
        ("Computer Name,Cores,Mem (MB)\na,8,512", ["name", "cpu", "memory (MB)"]),
        (
            "Host,IPv4 Address,vCPUs,RAM_GB\na,10.0.0.1,8,32",
            ["name", "address", "cpu", "memory (GB)"],
        ),
        ("name,GB of RAM\na,8", ["name", "memory (GB)"]),
        (
            "a,10.0.0.1,root,1234,x",
            ["name", "address", "label:column_c", "ignore", "label:column_e"],
        ),
        ("IP,Ping,New IP\n10.0.0.1,yes,10.0.0.2", ["name", "label:ping", "label:new_ip"]),
        ("name,Processors\na,2", ["name", "cpu"]),
        ("name,cpu\na,15\nb,48", ["name", "cpu"]),
        ("name,cpu\na,17\nb,48", ["name", "label:cpu"]),
        ("name,cores\na,17", ["name", "cpu"]),
        ("VM,Host\na,esx-1", ["name", "label:host"]),
        ("Name,Hostname\nMail server,a", ["label:name", "name"]),
        ("Name,Hostname\na,10.0.0.1", ["name", "address"]),
        ("name,Address,IPv6\na,1 High St,2001:db8::1", ["name", "label:address", "address"]),
        ("name,Public IP,Private IP\na,192.0.2.1,10.0.0.1", ["name", "label:public_ip", "address"]),
        ("name,CPU,Cores\na,Xeon E5,8", ["name", "label:cpu", "cpu"]),
        ("name,CPU\na,2 x AMD EPYC", ["name", "label:cpu"]),
        ("name,CPU %,Memory (%)\na,92,40", ["name", "label:cpu_percent", "label:memory_percent"]),
        (",name,Стойка\n0,a,7", ["label:column_a", "name", "label:column_c"]),
        ("Servers\n\nNode,Type\na,Server", ["name", "label:type"]),
    ],
)
def test_headings(text, expected):
    assert meanings(text) == expected


@pytest.mark.parametrize(
    ("cell", "address"),
    [
        ("10.0.0.1/24", "10.0.0.1"),
        ("10.0.0.1:22", "10.0.0.1"),
        ("[2001:db8::1]:22", "2001:db8::1"),
        ("010.000.000.001", "10.0.0.1"),
        ("10.0.0.1 (eth0)", "10.0.0.1"),
        ("{fe80::1%12, 10.0.0.1}", "10.0.0.1"),
        ("['127.0.0.1', '10.0.0.1', '10.0.0.2']", "10.0.0.1"),
        ("10.0.0.1\n10.0.0.2", "10.0.0.1"),
        ("a.example.com.", "a.example.com"),
        ("TBD", None),
        ("n/a", None),
        ("-", None),
    ],
)
def test_addresses(cell, address):
    assert hosts(f'name,ip\na,"{cell}"')[0].get("address") == address


@pytest.mark.parametrize(
    "cell",
    [
        "10.0.0.300",
        "10.0.0",
        "10.0.0.x",
        "10.X.0.1",
        "10.0.0.1-5",
        "10.0.0.0/24",
        "ask Bob",
        "later",
        "a:b:c",
    ],
)
def test_what_is_no_address_is_refused(cell):
    assert f'row 2: column B (ip): "{cell}" is ' in refusal(f"name,ip\na,{cell}", "a.csv")


@pytest.mark.parametrize("cell", ["8", "8 cores", "8 vCPU", "8vCPUs", "8 Core(s)", "8,0", "8000m"])
def test_cores(cell):
    assert hosts(f"name;cpu\na;{cell}")[0]["capacity"] == {"cpu": "8"}


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("name;memory (GiB)\na;1.024\nb;1,5", "1Ti"),
        ("name;cpu;memory (GB)\na;0.5;1.024", "1024M"),
        ('name,memory (GiB)\na,"1,024"\nb,1.5', "1Ti"),
        ("name,memory (GB)\na,1.024", "1024M"),
        ('name,memory (MiB)\na,"16,384"', "16Gi"),
        ("name;memory (GiB)\na;3,2E+01", "32Gi"),
        ("name,memory (GiB)\na,.5", "512Mi"),
        ("name;memory\na;16 384 MiB", "16Gi"),
        ("name;memory\na;1.048.576 KiB", "1Gi"),
    ],
)
def test_thousands_are_told_from_fractions(text, memory):
    assert hosts(text)[0]["capacity"]["memory"] == memory


@pytest.mark.parametrize(
    "content",
    [
        "name;memory (GiB)\na;1.024",
        "name;memory (GiB)\na;1.024\nb;1,5\nc;2.5",
        sheet_of([["name", "memory (GiB)"], ["a", 1.024], ["b", "1,5"]]),
    ],
    ids=["no other number", "both marks", "workbook"],
)
def test_a_number_that_could_be_either_is_refused(content):
    assert '"1.024" could be 1024 or 1.024' in refusal(content, "a")


def test_bare_amounts_of_memory_are_mebibytes_only_if_nothing_else_is_likely():
    assert meanings("name,memory\na,512\nb,65536") == ["name", "memory (MiB)"]
    assert hosts("name,memory\na,65536")[0]["capacity"] == {"memory": "64Gi"}
    for cells in ("a,512\nb,1024\nc,2048", "a,32768", "a,65536\nb,32", "a,4194304"):
        assert '"memory (GiB)" or "memory (MiB)"' in refusal(f"name,memory\n{cells}", "a.csv")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        pytest.param("name,vcpu,memory\na,2,4", "memory (GiB)", id="too small for MiB"),
        pytest.param("name,vcpu,memory\na,2.0,4.0", "memory (GiB)", id="with a decimal point"),
        pytest.param("name,cpu,RAM\na,32,128\nb,8,TBD", "memory (GiB)", id="too small per cpu"),
        pytest.param("name,RAM\na,16\nb,48\nc,512", "memory (GiB)", id="several usual sizes"),
        pytest.param("name,cores,memory\na,2,2048", "memory (MiB)", id="too large per core"),
        pytest.param("name,cpu,memory\na,45,88.5", "label:memory", id="load beside cpu load"),
        pytest.param("name,cpu,memory\na,45,8Gi", "memory", id="an amount beside cpu load"),
    ],
)
def test_the_other_cells_tell_what_bare_memory_is(text, meaning):
    assert meanings(text)[-1] == meaning


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("name,CPUs,memory\na,2,2048", id="the cpus may be sockets"),
        pytest.param("name,cores,memory\na,1,128", id="either unit"),
        pytest.param("name,cores,memory\na,4,70", id="perhaps percent"),
        pytest.param("name,cores,memory\na,2,4\nb,2,4096", id="mixed units"),
        pytest.param(
            "name,memory\n" + "".join(f"h{n},8\n" for n in range(60)) + "z,8192",
            id="mixed far down",
        ),
    ],
)
def test_bare_memory_that_could_be_either_is_refused(text):
    assert "needs a unit" in refusal(text, "a.csv")


@pytest.mark.parametrize("names", [["web1", "db1", "web2"], ["a.example.com", "b.example.com"]])
def test_a_first_row_that_resembles_the_others_is_a_host(names):
    text = "".join(f"{name},online\n" for name in names)

    assert [host["name"] for host in hosts(text)] == names


@pytest.mark.parametrize(
    "text", ["Asset\nweb1\nweb2", "Column1\nweb1\nweb2", "web1", "Title\nweb1,a\nweb2,b"]
)
def test_an_unknown_heading_is_not_taken_for_a_host(text):
    assert "No header" in refusal(text, "a.csv")


def test_a_column_is_read_as_chosen():
    text = "Gerät;Name;Speicher;Cores;Notiz\na;x;32;8;alt"
    chosen = ["gerät=name", "Speicher=memory (GiB)", "Cores=label", "Notiz=ignore"]

    assert hosts(text, columns=chosen) == [
        {
            "kind": "Host",
            "name": "a",
            "labels": {"name": "x", "cores": "8"},
            "capacity": {"memory": "32Gi"},
        }
    ]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("zoen=group", 'No table has the heading "zoen". Did you mean "zone"?'),
        ("zone=region", '"region" is not one of name, address'),
        ("zone", "is not HEADING=MEANING"),
    ],
)
def test_a_mistaken_choice_is_refused(choice, message):
    assert message in refusal("name,zone\na,b", "a.csv", columns=[choice])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,10.0.0.1\nb,10.0.0.2", {}),
        ("10.0.0.1;a\n10.0.0.2;b", {}),
        ("10.0.0.1;a\n10.0.0.2;b", {"columns": ["column B=name", "column A=address"]}),
        ("a,10.0.0.1\nb,10.0.0.2", {"header": False}),
    ],
)
def test_without_a_header_the_first_row_is_a_host(text, options):
    assert hosts(text, **options) == [
        {"kind": "Host", "name": "a", "address": "10.0.0.1"},
        {"kind": "Host", "name": "b", "address": "10.0.0.2"},
    ]


@pytest.mark.parametrize("text", ["host\n10.0.0.1", "Server IP;Password\n10.0.0.1;a"])
def test_a_host_that_is_known_only_by_its_address_has_it(text):
    assert hosts(text) == [{"kind": "Host", "name": "10.0.0.1", "address": "10.0.0.1"}]


def test_a_column_that_is_empty_or_repeats_one_value_holds_no_names():
    text = "IP,Owner,Remark\n" + "".join(f"10.0.0.{n},ops,\n" for n in (1, 2, 3))

    assert [host["name"] for host in hosts(text)] == ["10.0.0.1", "10.0.0.2", "10.0.0.3"]


def test_a_placeholder_for_an_address_names_no_host():
    assert '"0.0.0.0" is not the address of a host' in refusal("ip\n0.0.0.0", "a.csv")


def test_addresses_are_not_the_names_if_another_column_could_be():
    assert "No header" in refusal("Gerät;IP\na;10.0.0.1", "a.csv")


def test_addresses_under_an_unknown_heading_are_pointed_out():
    (note,) = imported("name,eth0\na,10.0.0.1", "a.csv").notes

    assert "column B (eth0): Imported as a label. If these are the hosts' addresses" in note


def test_no_example_shows_a_secret():
    result = imported("name,Password,db\na,hunter2,pg://u:hunter2@db/x", "a.csv")

    assert [column["example"] for column in result.columns] == ["a", "", ""]


def test_all_bad_rows_are_listed_in_order():
    bad = ["a b{},10.0.0.1,1", "h{},10.0.0.300,1", "h{},10.0.0.1,many", ",10.0.0.{},1"]
    rows = [bad[number % 4].format(number) for number in range(200)]

    lines = refusal("\n".join(["name,ip,cpu", *rows]), "a.csv").splitlines()

    assert [int(line.split()[2].strip(":")) for line in lines] == list(range(2, 202))


def test_names_that_differ_only_in_case_need_a_waiver():
    text = "name\ndemo-a1\nDEMO-A1"

    assert waivers(text, name="a.csv") == ["nameCase"]
    assert len(hosts(text, waive=["nameCase"])) == 2
