"""The choices of an import, and its attachments, on the page, in the API and in the command."""

from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import encode_multipart

from dashboard.cli.attaching import files_to_import
from placement import models
from placement.importers.docker.containers import Choices
from placement.importers.files import import_files
from placement.spec.errors import Invalid
from placement.store.cache import fleet_now
from tests.api.conftest import Api
from tests.forms.filling import signed_in
from tests.harness import host

TABLE = "Gerät;Speicher\r\nDEMO-A1;32\r\n".encode("cp1252")
CHOICES = ["Gerät=name", "Speicher=memory (GiB)"]


def upload(form, table, **fields):
    return form.send(files=[SimpleUploadedFile("hosts.csv", table)], **fields)


def stored():
    return list(models.Host.objects.values_list("name", "capacity"))


def test_the_api_takes_columns_and_an_encoding_and_says_how_it_read_them(berth):
    berth.apply(host("demo-a1"))
    query = urlencode({"filename": "a.csv", "encoding": "cp1252", "column": CHOICES}, doseq=True)

    answer = Api(berth.token("admin")).post(f"import/?{query}", TABLE, content_type="text/csv")

    assert [f"{each['heading']}={each['meaning']}" for each in answer["columns"]] == CHOICES
    assert stored() == [("demo-a1", {"memory": "32Gi"})]


def test_the_page_offers_the_columns_of_a_table_that_it_refuses(berth):
    berth.apply(host("demo-a1"))
    page = signed_in(berth.user("admin"))("/import/")

    assert 'value="Gerät=name"' in upload(page, TABLE, encoding="cp1252").html

    fields = {"encoding": "cp1252", "column": [*CHOICES, "Of an earlier file=name"]}
    preview = upload(page, TABLE, **fields)
    assert 'value="Gerät=name" selected' in preview.html
    upload(page, TABLE, confirm=preview.buttons["confirm"][0], **fields)
    assert stored() == [("demo-a1", {"memory": "32Gi"})]


def test_every_host_can_be_inspected(berth):
    table = "\n".join(["name,items", *(f"h{n},rack-{n}" for n in range(250))]).encode()
    page = signed_in(berth.user("admin"))("/import/")

    last, found = upload(page, table, page="3"), upload(page, table, search="RACK-170")

    assert "201–250 of 250" in last.text
    assert "items=rack-249" in last.text
    assert [each in found.text for each in ("hosts.csv, row 172", "hosts.csv, row 173")] == [
        True,
        False,
    ]


COMPOSE = """
services:
  web:
    build: .
    environment: [COLOR]
    volumes: [./a/site.conf:/a.conf]
    profiles: [site]
"""


def stored_run():
    (service,) = (each.plain() for each in fleet_now().documents("Service"))
    return service["app"], *(service["run"][name] for name in ("image", "env", "files"))


def test_the_page_matches_a_compose_files_attachments_by_name(berth):
    page = signed_in(berth.user("admin"))("/import/")
    texts = {"compose.yaml": COMPOSE, ".env": "COLOR=red", "site.conf": "a"}

    def send(**fields):
        files = [SimpleUploadedFile(name, text.encode()) for name, text in texts.items()]
        return page.send(files=files, images="web=web:2", profiles="site", **fields)

    assert "The app needs a name" in send().text
    send(app="shop", confirm=send(app="shop").buttons["confirm"][0])

    assert stored_run() == ("shop", "web:2", {"COLOR": "red"}, {"/a.conf": "a"})


def test_the_api_takes_paths_as_the_names_of_fields(berth):
    texts = {"compose.yaml": COMPOSE, ".env": "COLOR=red", "a/site.conf": "a", "site.conf": "b"}
    parts = {f"shop/{n}": SimpleUploadedFile("file", text.encode()) for n, text in texts.items()}

    Api(berth.token("admin")).post(
        "import/?image=web%3Dweb:2&profile=site",
        encode_multipart("cut", parts),
        content_type="multipart/form-data; boundary=cut",
    )

    assert stored_run() == ("shop", "web:2", {"COLOR": "red"}, {"/a.conf": "a"})


def test_the_command_attaches_nothing_from_outside_the_folder(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    paths = ["./inside.txt", "../outside.txt", "./link.txt", "./linked", "./data"]
    for name in ("outside.txt", "shop/inside.txt", "shop/unnamed.txt", "shop/data/rows"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "linked").symlink_to(tmp_path)
    volumes = [f"{path}:/{number}" for number, path in enumerate(paths)]
    (folder / "compose.yaml").write_text(f"services: {{web: {{image: a, volumes: {volumes}}}}}")

    files = files_to_import([str(folder)], "utf-8", Choices())

    assert [name for name, _ in files] == ["shop/compose.yaml", "shop/inside.txt"]


def with_mounted_folder(tmp_path, count, source="./site", named=()):
    """The folder's first file is also mounted by itself."""
    (project := tmp_path / "shop").mkdir()
    (project / source).mkdir()
    for number in range(count):
        (project / source / f"{number}.txt").write_text("a")
    volumes = [f"{source}:/site:ro", f"{source}/0.txt:/first.txt:ro"]
    (project / "compose.yaml").write_text(f"services: {{web: {{image: a, volumes: {volumes}}}}}")
    paths = [project, *(project / source / name for name in named)]
    return files_to_import(list(map(str, paths)), "utf-8", Choices())


def test_a_mounted_folder_is_copied_whole(tmp_path):
    (web,) = import_files(with_mounted_folder(tmp_path, 50)).documents

    assert len(web["run"]["files"]) == 51


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param((51,), id="one file too many"),
        pytest.param((2, "../site", ["0.txt"]), id="outside, and one is named"),
    ],
)
def test_a_mounted_folder_is_never_copied_in_part(tmp_path, folder):
    files = with_mounted_folder(tmp_path, *folder)

    with pytest.raises(Invalid, match="site is not among the files"):
        import_files(files)
    (web,) = import_files(files, waive=["missingFile"]).documents
    assert list(web["run"]["files"]) == ["/first.txt"]


KAMAL = "service: blog\nimage: a\nservers: [web-1]\n"


def test_a_projects_operator_imports_kamal_onto_stored_hosts(berth):
    berth.apply({"kind": "Project", "name": "team"})
    api = Api(berth.token("operator", project="team"))

    def send(query, status):
        return api.post(f"import/?filename=deploy.yml{query}", KAMAL, status)

    assert "the Host web-1 needs the role admin" in send("&project=team", 403)["message"]
    berth.apply(host("web-1"))
    assert "-p team" in send("", 403)["message"]
    assert [each["name"] for each in send("&project=team", 200)["results"]] == ["blog-web"]


def test_the_page_imports_into_a_project_that_the_user_may_operate(berth):
    berth.apply(*({"kind": "Project", "name": name} for name in ("team", "other")), host("web-1"))
    page = signed_in(berth.user("operator", "team"))("/import/")

    def send(**fields):
        return page.send(files=[SimpleUploadedFile("deploy.yml", KAMAL.encode())], **fields)

    assert '<option value="team" selected>' in page.html
    assert ">other<" not in page.html
    assert "Choose a project that you may operate" in send(project="other").text
    preview = send(project="team")
    assert "Into the project <strong>team</strong>" in preview.html
    send(project="team", confirm=preview.buttons["confirm"][0])
    assert models.Service.objects.get().project.name == "team"


def test_the_page_counts_many_problems(berth):
    table = "\n".join(["name,cpu", *(f"h{n},many" for n in range(12))]).encode()

    assert (
        "There are 12 problems." in upload(signed_in(berth.user("admin"))("/import/"), table).text
    )
