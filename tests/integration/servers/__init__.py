"""Real servers for the tests, one module each. Each is installed once, and listens only on loopback."""

import contextlib
import fcntl
import os
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
INSTALLS = Path(os.environ.get("TAILRACE_SERVICES_DIR", ROOT / "build/services")).resolve()
TIMEOUT_SECONDS = 180


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


def find_free_port():
    return find_free_ports(1)[0]


def wait_until(condition, description="the condition", timeout_seconds=TIMEOUT_SECONDS, poll_seconds=0.01):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_seconds} s for {description}"
        time.sleep(poll_seconds)
    return value


def ensure_installed(name, install):
    """Return the directory `name`, which `install(directory)` fills exactly once, even under concurrent runs."""
    directory = INSTALLS / name
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ".ready").exists():
            install(directory)
            (directory / ".ready").touch()
    return directory


def install_conda_packages(directory, *packages):
    """Create the conda environment `directory`/env with `packages` from conda-forge."""
    command = ["micromamba", "create", "-q", "-y", "-p", directory / "env", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *packages], check=True)
