"""examples/proxy.yaml gets real certificates, from a test authority on loopback."""

import json
import ssl
import subprocess

import httpx
import yaml

from tests.engine.judge.rollouts import BOUNDS, EXAMPLES
from tests.processes import answers, free_port, get, until
from tests.programs import need
from tests.traffic.real import shop

NAMES = ["shop.test", "www.shop.test"]


def start_pebble(cluster, challenge_port):
    """Returns its directory's address, that of its root certificate, and what trusts both."""
    api, management, dns = (f"127.0.0.1:{free_port()}" for _ in range(3))
    certificate, key = cluster.folder / "pebble.crt", cluster.folder / "pebble.key"
    subprocess.run(
        [
            *(need("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=pebble", "-newkey", "ec"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-out", certificate, "-keyout", key),
        ],
        check=True,
        capture_output=True,
    )
    config = {"listenAddress": api, "managementListenAddress": management}
    config |= {"certificate": str(certificate), "privateKey": str(key), "httpPort": challenge_port}
    (cluster.folder / "pebble.json").write_text(json.dumps({"pebble": config}))
    # This DNS server gives 127.0.0.1 for every name.
    cluster.spawn(
        "dns",
        need("pebble-challtestsrv"),
        *("-dns01", dns, "-management", f"127.0.0.1:{free_port()}", "-defaultIPv6", ""),
        *("-http01", "", "-https01", "", "-tlsalpn01", ""),
    )
    cluster.env |= {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0"}
    cluster.spawn("pebble", need("pebble"), "-config", "pebble.json", "-dnsserver", dns)
    trust = ssl.create_default_context(cafile=certificate)
    until(lambda: answers(f"https://{management}/roots/0", verify=trust))
    root = get(f"https://{management}/roots/0", verify=trust).text
    return f"https://{api}/dir", certificate, root


def test_one_apply_gives_https_for_each_host_name(cluster):
    need("traefik")
    web, secure, metrics = (free_port() for _ in range(3))
    directory, authority, root = start_pebble(cluster, web)
    cluster.up().agents("a", options=["--label", "proxy=true", "--address", "127.0.0.1"])
    token = cluster.run("token", "create", "--proxy", "--name", "traefik").stdout.strip()
    text = (EXAMPLES / "proxy.yaml").read_text().replace("PROXY_TOKEN", token)
    text = text.replace("http://127.0.0.1:8000", cluster.url).replace("8082", str(metrics))
    documents = yaml.safe_load(text)
    env = documents[-1]["run"]["env"]
    env |= {
        "TRAEFIK_ENTRYPOINTS_WEB_ADDRESS": f"127.0.0.1:{web}",
        "TRAEFIK_ENTRYPOINTS_WEBSECURE_ADDRESS": f"127.0.0.1:{secure}",
        "TRAEFIK_CERTIFICATESRESOLVERS_BERTH_ACME_CASERVER": directory,
        "TRAEFIK_PROVIDERS_HTTP_POLLINTERVAL": "500ms",
        "LEGO_CA_CERTIFICATES": str(authority),
    }
    assert "letsencrypt" not in json.dumps(documents)
    assert json.loads(f"[{env['TRAEFIK_METRICS_PROMETHEUS_BUCKETS']}]") == BOUNDS.tolist()
    documents[-1]["rollout"] = {"min_ready": 0}
    expose = {"aliases": NAMES[1:], "certificate": True}

    cluster.apply(*documents, shop("1", count=1, expose=expose))

    def over_https(name):
        with httpx.Client(verify=ssl.create_default_context(cadata=root), timeout=60) as client:
            named = {"headers": {"Host": name}, "extensions": {"sni_hostname": name}}
            try:
                return client.get(f"https://127.0.0.1:{secure}/", **named).text == "1"
            except httpx.ConnectError:  # it still presents Traefik's own certificate
                return False

    until(lambda: all(map(over_https, NAMES)), pause=0.5)
    plain = get(f"http://127.0.0.1:{web}/cart", headers={"Host": NAMES[1]})
    assert plain.headers["Location"] == "https://www.shop.test/cart"
    assert list(cluster.folder.glob("a/data/proxy/traefik-1/acme.json"))
    assert "traefik" in cluster.run("proxy", "list").stdout
    assert cluster.run("proxy", "forget", "traefik").stdout == "Forgot the proxy traefik.\n"
