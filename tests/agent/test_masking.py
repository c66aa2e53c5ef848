import base64
import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest

from placement.agent.system.logs import Log
from placement.agent.system.masking import Masker

SECRET = "p@ss w/rd'\"é<&>\\~?Zq7"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n==\n-----END KEY-----\n"


def masked(secret, text):
    return Masker([secret]).text(text)


@pytest.mark.parametrize(
    "printed",
    [
        pytest.param(SECRET, id="as it is"),
        pytest.param(quote(SECRET), id="in a path"),
        pytest.param(quote(SECRET, safe=""), id="in a login"),
        pytest.param(quote_plus(SECRET), id="in a query"),
        pytest.param(json.dumps(SECRET)[1:-1], id="JSON"),
        pytest.param(json.dumps(SECRET, ensure_ascii=False)[1:-1], id="JSON in UTF-8"),
        pytest.param(r"""p@ss w/rd'\"é\u003c\u0026\u003e\\~?Zq7""", id="Go's JSON"),
        pytest.param(repr(SECRET)[1:-1], id="repr"),
        pytest.param(repr(SECRET.encode())[2:-1], id="repr of bytes"),
        pytest.param(shlex.quote(SECRET)[1:-1], id="for a shell"),
        pytest.param(html.escape(SECRET), id="HTML"),
        pytest.param(SECRET.encode().hex(), id="hexadecimal"),
        pytest.param(base64.b64encode(SECRET.encode()).decode(), id="base64"),
        pytest.param(base64.b64encode(f"{SECRET}\n".encode()).decode(), id="echo | base64"),
    ],
)
def test_a_secret_is_masked_in_its_usual_forms(printed):
    assert masked(SECRET, f"[{printed}]") == f"[{'*' * len(printed.encode())}]"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", range(3))
def test_base64_is_masked_at_any_alignment(encode, before):
    raw = b"x" * (30 + before) + SECRET.encode() + b"y" * 30

    stars = masked(SECRET, encode(raw)).count("*")

    # At most one character at each end holds bits of both the secret and its neighbour.
    assert 0 <= len(SECRET.encode()) * 4 / 3 - stars < 2


def test_base64_is_masked_across_its_line_breaks():
    secret = "".join(map(str, range(200)))

    assert set(masked(secret, base64.encodebytes(secret.encode()))) == {"*", "\n"}


@pytest.mark.parametrize(
    ("secret", "printed", "shown"),
    [
        ("postgres://app:hunter%212@db/shop", "app at db: hunter!2", "app at db: ********"),
        ("https://glpat-12345@git/a.git", "git: glpat-12345", "git: ***********"),
        ("deploy:hunter2\n", "deploy gave hunter2", "deploy gave *******"),
        ("Bearer abc.def", "Bearer of abc.def", "Bearer of *******"),
        ("host=db password=hunter2 port=1", "db hunter2", "db *******"),
        ('{"user": "a", "api_key": "hunter 2"}', "user hunter 2", "user ********"),
        (KEY, "a MIIEvQIBADANBgkq b hkiG9w0BAQEFAASC", f"a {'*' * 16} b {'*' * 16}"),
        ("abc", "abc", "***"),
    ],
)
def test_the_parts_that_are_secret_by_themselves_are_masked(secret, printed, shown):
    assert masked(secret, printed) == shown


@pytest.mark.parametrize(
    ("secret", "printed"),
    [
        ("db.example.com:5432", "listening on 5432"),
        ("https://example.com/hook", "example.com"),
        (KEY, "a == b -----BEGIN KEY-----"),
        ("{\n  on: true\n}", "{ on: true }"),
        ("ab", "YWI= 6162"),
    ],
)
def test_trivial_fragments_are_not_masked(secret, printed):
    assert masked(secret, printed) == printed


def test_overlapping_secrets_are_both_masked():
    assert Masker(["abcdefgh", "efghijkl"]).text("-abcdefghijkl-") == f"-{'*' * 12}-"


def test_a_secret_of_many_lines_is_masked_whole_and_line_by_line():
    lines = [f"{number:x}".rjust(20, "q")[::-1] for number in range(1_000)]
    masker = Masker(["\n".join(lines)])

    assert masker.text(f"a {lines[500]} b") == f"a {'*' * 20} b"
    assert set(masker.mask("\n".join(lines).encode())) == {ord("*")}


@pytest.mark.parametrize("secret", [SECRET, "".join(map(str, range(300)))], ids=["short", "long"])
@pytest.mark.parametrize("chunk", [1, 7, 300])
def test_no_form_leaks_between_two_reads(tmp_path, secret, chunk):
    forms = [quote(secret).encode(), base64.b64encode(secret.encode()), secret.encode()]
    written = b"".join(b"[%s]\n" % form for form in forms)
    log = Log(tmp_path / "log", Masker([secret]))

    with open(log.open(None), "wb", buffering=0) as output:
        for start in range(0, len(written), chunk):
            output.write(written[start : start + chunk])
            tail = log.tail()

    assert tail["text"] == "".join(f"[{'*' * len(form)}]\n" for form in forms)
