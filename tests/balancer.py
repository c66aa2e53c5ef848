"""A real nginx in front of two web processes, with the settings that the manual gives."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from tests.processes import answers, free_port, until
from tests.programs import need

MANUAL = Path(__file__).parents[1] / "docs/operating.md"
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  {temporary}
  {documented}
}}
"""


def put_behind_nginx(cluster):
    """From now on the API client, the command line and new agents go through it."""
    port = free_port()
    (documented,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    documented = documented.replace("listen 80;", f"listen 127.0.0.1:{port};")
    for example, url in zip(("10.0.0.1:8000", "10.0.0.2:8000"), cluster.urls, strict=True):
        documented = documented.replace(example, urlsplit(url).netloc)
    assert set(re.findall(r"^ *server (\S+):", documented, re.MULTILINE)) == {"127.0.0.1"}
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path nginx-{kind}; " for kind in kinds)
    path = cluster.folder / "nginx.conf"
    path.write_text(CONFIGURATION.format(documented=documented, temporary=temporary))
    cluster.spawn("nginx", need("nginx"), "-p", cluster.folder, "-c", path, "-e", "stderr")
    cluster.url = cluster.env["BERTH_URL"] = f"http://127.0.0.1:{port}"
    cluster.api.base_url = f"{cluster.url}/api/v1/"
    until(lambda: answers(f"{cluster.url}/healthz"))
    return cluster
