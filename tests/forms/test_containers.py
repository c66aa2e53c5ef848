from tests.forms.filling import signed_in
from tests.harness import service

EDIT = "/services/default/web/edit/"
RUN = {
    "image": "redis:7",
    "user": "image",
    "volumes": ["/data", "/var/my files"],
    "scratch": ["/tmp"],
    "working_dir": "/data",
    "read_only": True,
    "publish": "all",
    "image_health": "ignore",
    "registry_login": {"secret": "login"},
    "ports": {
        "admin": {},
        "dns": {"port": 53, "container_port": 5353, "protocol": "udp"},
        "local": {"port": 81, "loopback": True},
    },
    "stop": {"signal": "TERM"},
}


def test_an_edit_changes_one_port_and_keeps_the_rest(berth):
    secret = {"kind": "Secret", "name": "login", "value": "a:b"}
    berth.apply(secret, service(count=0, stateful=True, run=RUN))
    before = berth.service().document().plain()["run"]

    form = signed_in(berth.user("operator"))(EDIT).fill({"run.ports.0.port": "9000"})
    form.press("preview").press("confirm")

    before["ports"]["admin"] = {"port": 9000}
    assert berth.service().document().plain()["run"] == before


def test_loopback_is_chosen_with_the_protocol(berth):
    ports = {"a": {"port": 81}, "b": {"port": 82, "loopback": True}}
    berth.apply(service(count=0, run={"image": "web:1", "ports": ports}))
    chosen = {"run.ports.0.protocol": "udp, loopback only", "run.ports.1.protocol": "tcp"}

    signed_in(berth.user("operator"))(EDIT).fill(chosen).press("preview").press("confirm")

    assert berth.service().document().plain()["run"]["ports"] == {
        "a": {"port": 81, "protocol": "udp", "loopback": True},
        "b": {"port": 82},
    }
