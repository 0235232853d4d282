"""Fixtures that start the command with pipes or on a pseudo-terminal. $TAILRACE is the build under test."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
from processes import Launcher

TIMEOUT_SECONDS = 90


@pytest.fixture
def program():
    return str(Path(os.environ.get("TAILRACE", "build/tailrace")).resolve())


@pytest.fixture
def tailrace(program, tmp_path):
    def run(*arguments, stdin=""):
        return subprocess.run(
            [program, *arguments], input=stdin, capture_output=True, text=True, cwd=tmp_path, timeout=TIMEOUT_SECONDS
        )

    return run


class Terminal:
    """Runs the command with a pseudo-terminal as its controlling terminal, stdin, stdout and stderr."""

    def __init__(self, command, directory, lines):
        self.fd, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", lines, 100, 0, 0))
        self.process = subprocess.Popen(
            command,
            stdin=device,
            stdout=device,
            stderr=device,
            cwd=directory,
            env={**os.environ, "TERM": "xterm", "HOME": str(directory), "XDG_STATE_HOME": str(directory / "state")},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        self.pending_output = b""

    def send_keys(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Wait for `text`, and return the output up to and including it."""
        expected, deadline = text.encode(), time.monotonic() + TIMEOUT_SECONDS
        while expected not in self.pending_output:
            chunk = b""
            if select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))[0]:
                with contextlib.suppress(OSError):
                    chunk = os.read(self.fd, 65536)
            assert chunk, f"no {text!r} in {self.pending_output[-2000:]!r}"
            self.pending_output += chunk
        before, _, self.pending_output = self.pending_output.partition(expected)
        return (before + expected).decode()

    def wait_for_prompt(self, text="tailrace> "):
        """Wait until the terminal leaves canonical mode, and return the output up to the prompt."""
        output, deadline = self.expect(text), time.monotonic() + TIMEOUT_SECONDS
        while termios.tcgetattr(self.fd)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return output

    def submit(self, keys):
        self.send_keys(keys)
        self.expect("\n")
        return self.wait_for_prompt()

    def wait_for_exit(self):
        return self.process.wait(TIMEOUT_SECONDS)


@pytest.fixture
def terminal(program, tmp_path):
    terminals = []

    def start(*arguments, lines=24, wrapper=()):
        terminals.append(Terminal([*wrapper, program, *arguments], tmp_path, lines))
        return terminals[-1]

    yield start
    for instance in terminals:
        instance.process.kill()
        instance.process.wait()
        os.close(instance.fd)


@pytest.fixture
def launcher(program, tmp_path):
    launcher = Launcher(program, tmp_path)
    yield launcher
    launcher.kill_all()
