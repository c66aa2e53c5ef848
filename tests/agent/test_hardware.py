"""A reboot is the same machine, and a cloned virtual machine is another."""

import pytest

from placement.agent.control.identity import Identity
from placement.agent.system import hardware
from placement.agent.system.folder import Folder


def machine(root, uuid, *cards, virtual="02:00:00:00:00:01"):
    files = {"class/dmi/id/product_uuid": uuid} if uuid else {}
    for name, address in (*enumerate(cards), ("bridge", virtual)):
        files |= {f"class/net/{name}/address": address, f"class/net/{name}/addr_assign_type": "0"}
    files |= {f"class/net/{name}/device": "" for name in range(len(cards))}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{text}\n")
    return hardware.identifiers(root)


@pytest.mark.parametrize(
    ("now", "moved"),
    [
        pytest.param(("U1", "aa"), False, id="rebooted"),
        pytest.param(("u1", "aa", "bb"), False, id="another card"),
        pytest.param((None, "aa"), False, id="no longer root"),
        pytest.param(("U2", "bb"), True, id="cloned"),
        pytest.param((None, "bb"), True, id="cloned, and not root"),
        pytest.param(("U2", "aa"), True, id="cloned with its address"),
    ],
)
def test_a_clone_with_the_same_machine_id_is_another_machine(tmp_path, monkeypatch, now, moved):
    folder, identity = Folder(tmp_path), Identity()
    original = machine(tmp_path / "before", "U1", "aa")
    present = machine(tmp_path / "now", *now, virtual="02:00:00:00:00:02")
    monkeypatch.setattr(hardware, "identifiers", lambda: original)
    identity.accept_machine(folder)
    name = identity.machine

    monkeypatch.setattr(hardware, "identifiers", lambda: present)

    assert identity.has_moved(folder) == moved
    identity.accept_machine(folder)
    assert (identity.machine != name, identity.has_moved(folder)) == (moved, False)
