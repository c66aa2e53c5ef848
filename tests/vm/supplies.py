"""A disk that stands in for the internet: Debian packages, wheels, Traefik and this repository."""

import hashlib
import shutil
import subprocess
import tomllib

from tests.programs import need
from tests.vm.machine import PYTHON, ROOT

# What `python3-venv` needs and the image lacks, or may have in an older version.
PACKAGES = (
    *("python3-venv", "python3.11-venv", "python3-pip-whl", "python3-setuptools-whl"),
    *("python3-distutils", "python3-lib2to3", "ca-certificates", "openssl", "curl", "libcurl4"),
    *("python3.11", "python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib"),
)
# As on a new cloud machine, apt has a source but has not yet read its list.
MOUNT = """
mkdir /supplies
mount -o ro /dev/vda /supplies
echo 'deb [trusted=yes] file:/supplies/debian ./' > /etc/apt/sources.list
printf '[global]\\nno-index = true\\nfind-links = /supplies/wheels\\n' > /etc/pip.conf
"""


def disk_of_supplies(folder):
    content, disk = folder / "supplies", folder / "supplies.img"
    _debian_packages(content / "debian")
    _wheels(content / "wheels")
    _clone(content / "berth")
    shutil.copy(need("traefik"), content)
    subprocess.run([need("mke2fs"), "-q", "-t", "ext4", "-d", content, disk, "1G"], check=True)
    shutil.rmtree(content)
    return disk


def _debian_packages(folder):
    folder.mkdir(parents=True)
    names = [f"{name}/bookworm" for name in PACKAGES]
    subprocess.run(["apt-get", "-qq", "download", *names], cwd=folder, check=True)
    with open(folder / "Packages", "w") as index:
        for path in folder.glob("*.deb"):
            index.write(subprocess.check_output(["dpkg-deb", "--field", path], text=True))
            index.write(f"Filename: ./{path.name}\nSize: {path.stat().st_size}\n")
            index.write(f"SHA256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n\n")


def _wheels(folder):
    """The newest that are allowed, as `pip install .` takes them, and not those of uv.lock."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    download = [need("pip"), "--python", PYTHON, "download", "--quiet", "--only-binary=:all:"]
    subprocess.run([*download, "--dest", folder, *wanted], check=True)


def _clone(folder):
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
