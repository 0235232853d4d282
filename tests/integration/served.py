"""Runs `tailrace serve` on free ports of loopback."""

import contextlib
import os
import re
from pathlib import Path

import psycopg
import pytest
from servers import wait_until

DESCRIPTIONS = {"postgres": "PostgreSQL's protocol", "gateway": "the SQL Gateway", "web": "the dashboard"}


class Server:
    """`ports` maps each of `protocols` to its port, which changes at each start."""

    def __init__(self, tailrace, *arguments, protocols=("postgres",), env=None):
        self.tailrace, self.protocols, self.env = tailrace, protocols, env
        self.data_directory = tailrace.directory / "data"
        port_options = [word for protocol in protocols for word in (f"--{protocol}", "0")]
        self.arguments = [*port_options, "-p", "2", "-D", "table.local-time-zone=UTC", *arguments]
        self.job, self.ports = None, {}

    def start(self):
        self.job = self.tailrace.spawn("serve", "--data-directory", self.data_directory, *self.arguments, env=self.env)
        self.job.wait_until(lambda: "the server is ready" in self.job.stderr, "the server is ready")
        for protocol in self.protocols:
            self.ports[protocol] = int(re.search(rf"{DESCRIPTIONS[protocol]} on port (\d+)", self.job.stderr)[1])
        return self

    @property
    def token(self):
        return (self.data_directory / "token").read_text().strip()

    @property
    def is_running(self):
        return self.job.process.poll() is None

    def connect(self, **options):
        """Return a psycopg connection, in autocommit mode unless `options` say otherwise."""
        defaults = {"host": "127.0.0.1", "port": self.ports["postgres"], "autocommit": True}
        return psycopg.connect(**defaults | options)

    def stop(self):
        self.job.stop()

    def kill(self):
        self.job.kill()


def find_processes(job_id):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"/jobs/{job_id}".encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def signal_process(job_id, signal_number):
    [pid] = wait_until(lambda: find_processes(job_id), "the job has a process")
    os.kill(pid, signal_number)
    return pid


@pytest.fixture
def start_server(tailrace):
    """Start a Server with these arguments. It is stopped after the test, so that a sanitizer's report fails that."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(tailrace, *arguments, **options).start())
        return servers[-1]

    yield start
    for server in servers:
        if server.is_running:
            server.stop()
        job_logs = (path.read_text(errors="replace") for path in server.data_directory.glob("jobs/*/job.log*"))
        for log in (server.job.stderr, *job_logs):
            assert "Sanitizer" not in log, log
