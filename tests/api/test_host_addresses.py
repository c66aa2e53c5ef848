"""What a host's address may be: docs/hosts.md."""

import pytest
from pydantic import ValidationError

from placement import models
from placement.agent.system.address_syntax import address_fault
from placement.spec.errors import Invalid
from placement.spec.messages import Join
from tests.harness import host, service

IMPOSSIBLE = [
    ("127.0.0.35:80", "has a port"),
    ("db.example.com:5432", "has a port"),
    ("127.0.0.999", "four numbers from 0 to 255"),
    ("127.0.1", "four numbers from 0 to 255"),
    ("127.0.0.010", "without leading zeros"),
    ("fd00:::7", "is not an IP address"),
    ("db..example.com", "is not an IP address or a DNS name"),
]


@pytest.mark.parametrize("address", ["10.0.0.255", "::1", "fd00::7:80", "db_1", "1.example.com."])
def test_possible(address):
    assert address_fault(address) == ""


@pytest.mark.parametrize(("address", "cause"), IMPOSSIBLE)
def test_a_document_is_refused(berth, address, cause):
    with pytest.raises(Invalid, match=f"address.*{cause}"):
        berth.apply(host("a", address=address))


@pytest.mark.parametrize(("address", "cause"), IMPOSSIBLE)
def test_joining_is_refused(address, cause):
    with pytest.raises(ValidationError, match=cause):
        Join(name="a", credential="a" * 43, address=address)


def test_hosts_that_have_one_already_are_scheduled_and_can_be_edited(berth):
    models.Host.objects.create(name="a", address="127.0.0.999")
    berth.join("a", "b")
    berth.agents["b"].about = {"address": "127.0.0.35:80"}

    berth.deploy(host("a", address="127.0.0.999", labels={"zone": "x"}), service(per_host=1))

    assert (berth.hosts(), berth.service().status["settled"]) == (["a", "b"], True)
