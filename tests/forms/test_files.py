"""Imports, pasted YAML and the hosts as CSV."""

from django.core.files.uploadedfile import SimpleUploadedFile

from placement import models
from tests.forms.filling import signed_in
from tests.harness import host

TABLE = "Name;Zone\r\nweb-1;007\r\nweb-2;é\r\n".encode("utf-8-sig")
POD = b"apiVersion: v1\nkind: Pod\nmetadata: {name: db}\n"


def upload(page, files, **more):
    return page.send(files=[SimpleUploadedFile(*each) for each in files.items()], **more)


def imported(page, files, **more):
    preview = upload(page, files, **more)
    return upload(page, files, confirm=preview.buttons["confirm"][0], **more)


def labels():
    return dict(models.Host.objects.values_list("name", "labels"))


def test_an_import_is_previewed_and_keeps_other_labels(berth, admin):
    berth.apply(host("web-1", labels={"rack": "1"}))
    page, files = admin("/import/"), {"hosts.csv": TABLE}

    assert "1 host to update · 1 host to create" in upload(page, files).text
    assert labels() == {"web-1": {"rack": "1"}}
    assert imported(page, files).location == "/fleet/"
    assert labels() == {"web-1": {"rack": "1", "zone": "007"}, "web-2": {"zone": "é"}}
    assert "Nothing would change" in upload(page, files).text


def test_a_file_that_changed_since_its_preview_is_not_imported(admin):
    page = admin("/import/")
    [plan] = upload(page, {"hosts.csv": TABLE}).buttons["confirm"]

    again = upload(page, {"hosts.csv": b"name\nother\n"}, confirm=plan)

    assert "Review the new one" in again.text
    assert labels() == {}


def test_what_stops_an_import_can_be_waived(admin):
    page, files = admin("/import/"), {"hosts.csv": TABLE, "db.yaml": POD}

    stopped = upload(page, files)

    assert "confirm" not in stopped.buttons
    assert 'name="waive" value="Pod"' in stopped.html
    assert "Pod: Waived." in upload(page, files, waive="Pod").text
    assert imported(page, files, waive="Pod").status == 302


def test_errors_name_the_file(admin):
    page = admin("/import/")
    unknown_policy = b"kind: Service\nname: web\ncount: 1\nrollout: gone\n"

    assert "hosts.csv, row 3" in upload(page, {"hosts.csv": b"name,zone\na,1\nb c,2\n"}).text
    assert "web.yaml (Service web): rollout" in upload(page, {"web.yaml": unknown_policy}).text
    assert "Choose a file." in page.send().text


def test_only_administrators_import_hosts(berth, operator):
    refused = upload(operator("/import/"), {"hosts.csv": TABLE})

    assert "needs the role admin for the whole installation" in refused.text
    assert "confirm" not in refused.buttons
    assert signed_in(berth.user("viewer"))("/import/").status == 403


def test_the_hosts_csv_imports_back_unchanged(berth, admin):
    berth.apply(host("a", labels={"note": "=1+1", "zone": "é"}), host("b", address="10.0.0.2"))

    csv = admin("/hosts.csv").response.content

    assert "Nothing would change" in upload(admin("/import/"), {"hosts.csv": csv}).text
    assert admin("/hosts.csv?selector=zone").html.count("\n") == 2
    assert admin("/hosts.csv?selector=(").status == 400


def test_pasted_yaml(berth, operator):
    text = (
        "kind: Service\nname: web\ncount: 0\nrun:\n  command: [app]\n  files:\n    a: |\n      x\n"
    )

    operator("/apply/").fill(text=text).store()

    assert berth.service().run["files"] == {"a": "x\n"}
    refused = operator("/apply/").fill(text=f"{text}---\nkind: Service\nname: b\ncount: x").send()
    assert "YAML, line 12, column 1 (Service b): count: Must be a whole number." in refused.text


def test_a_pasted_secret_is_not_sent_back(operator):
    preview = operator("/apply/").fill(text="{kind: Secret, name: db, value: s3cret}").send()

    assert "create secret db" in preview.text
    assert "s3cret" not in preview.html
