"""`make test-wheel` runs these as root, after `make wheel`. TAILRACE_WHEEL names another wheel than the newest."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/integration"))

from servers import ensure_installed, install_conda_packages  # noqa: E402
from servers.kafka import Kafka  # noqa: E402

PYTHON_PREFIX = "/opt/python"


def install_root(directory):
    """Debian's essential packages, and a Python that has its own libraries under its prefix."""
    shutil.rmtree(directory / "root", ignore_errors=True)
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", directory / "root"], check=True)
    install_conda_packages(directory, "--relocate-prefix", PYTHON_PREFIX, "python=3.14")
    shutil.copytree(directory / "env", f"{directory}/root{PYTHON_PREFIX}", symlinks=True)


class Installation:
    """A virtual environment at `environment`, inside `root` unless that is /."""

    def __init__(self, root, environment, work_directory):
        self.root, self.environment, self.work_directory = root, environment, work_directory

    def write_file(self, path, text):
        host_path = self.root / str(self.work_directory / path).lstrip("/")
        host_path.parent.mkdir(parents=True, exist_ok=True)
        host_path.write_text(text)
        return host_path

    def run(self, program, *arguments, **variables):
        variables = [f"{name}={value}" for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items()]
        command = ["/usr/bin/env", "-i", "-C", self.work_directory, "PATH=/usr/bin:/bin", *variables]
        command += [self.environment / "bin" / program, *arguments]
        if self.root != Path("/"):
            command = ["unshare", f"--root={self.root}", "--mount-proc", *command]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)

    def get_output(self, *command, **variables):
        result = self.run(*command, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="session")
def minimal_root(tmp_path_factory):
    wheel = os.environ.get("TAILRACE_WHEEL") or max((ROOT / "dist").glob("*abi3-manylinux*.whl"), key=os.path.getmtime)
    root = tmp_path_factory.mktemp("debian") / "root"
    subprocess.run(["cp", "-a", ensure_installed("minimal-debian", install_root) / "root", root], check=True)
    downloads = root / "wheels"
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", downloads, wheel], check=True)
    subprocess.run(["chroot", root, f"{PYTHON_PREFIX}/bin/python", "-m", "venv", "/venv"], check=True)
    installation = Installation(root, Path("/venv"), Path("/tmp"))
    installation.get_output("pip", "install", "--no-index", "--find-links", "/wheels", "tailrace")
    yield installation
    shutil.rmtree(root)


@pytest.fixture(scope="session")
def git_install(tmp_path_factory):
    """It builds the last commit, with this machine's libraries."""
    directory = tmp_path_factory.mktemp("git")
    subprocess.run([sys.executable, "-m", "venv", directory / "venv"], check=True)
    subprocess.run([directory / "venv/bin/pip", "install", "-q", f"git+file://{ROOT}"], cwd=directory, check=True)
    return Installation(Path("/"), directory / "venv", directory)


@pytest.fixture(params=["minimal_root", "git_install"])
def installation(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        yield broker.start()
    finally:
        broker.stop()
