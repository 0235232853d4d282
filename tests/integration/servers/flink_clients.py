"""Flink's SQL client and JDBC driver from Maven Central. Each call starts a JVM, so make few of them."""

import os
import re
import subprocess

from servers import TIMEOUT_SECONDS, ensure_installed
from servers.flink_jars import VERSION
from servers.kafka import JAVA, fetch_jars

# The keys that the config.yaml of Flink's distribution sets. The client sends them with each new session.
DEFAULT_CONFIG = """
env.java.opts.all: --add-opens=java.base/java.lang=ALL-UNNAMED -Dio.netty.tryReflectionSetAccessible=true
jobmanager: {bind-host: localhost, rpc: {address: localhost, port: 6123}, memory.process.size: 1600m}
jobmanager.execution.failover-strategy: region
taskmanager: {bind-host: localhost, host: localhost, numberOfTaskSlots: 1, memory.process.size: 1728m}
parallelism.default: 1
rest: {address: localhost, bind-address: localhost}
"""


def install(directory):
    artifacts = (f"org.apache.flink:flink-sql-{name}:{VERSION}" for name in ("client", "jdbc-driver"))
    fetch_jars(directory, *artifacts, "org.slf4j:slf4j-nop:2.0.17", "org.slf4j:slf4j-api:2.0.17")


def run_java(directory, *arguments, token=None):
    """Run a main class or a source file with the clients on the class path, and return its standard output."""
    home = ensure_installed(f"flink-sql-clients-{VERSION}", install)
    (directory / "config.yaml").write_text(DEFAULT_CONFIG)
    env = os.environ | {"FLINK_CONF_DIR": str(directory)}
    if token:
        env["FLINK_REST_CLIENT_HEADERS"] = f"Authorization:Bearer {token}"
    command = [*JAVA, f"-Duser.home={directory}", "-Dstdout.encoding=UTF-8", "-cp", f"{home}/jars/*", *arguments]
    process = subprocess.run(
        command,
        cwd=directory,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def run_sql_client(directory, port, script, *arguments, token=None):
    """Run the main class of `sql-client.sh gateway -f SCRIPT`, and return its output without terminal escapes. The
    client stops at the first statement that fails, prints "[ERROR]", and still exits with status 0."""
    path = directory / "client.sql"
    path.write_text(f"SET 'sql-client.execution.result-mode' = 'tableau';\n{script}\n")
    options = ["gateway", "--endpoint", f"http://127.0.0.1:{port}", "-f", path, *arguments]
    output = run_java(directory, "org.apache.flink.table.client.SqlClient", *options, token=token)
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", output)


def parse_tables(output):
    """Return each table that the client printed, as rows of cells. The first row is the header. In streaming mode, the
    first cell of a query's row is its kind, such as "+I". The client truncates a string at 30 characters."""
    tables = re.findall(r"\+[-+]+\+\n((?:\|.*\|\n)+)\+[-+]+\+\n((?:\|.*\|\n)*)", output)
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in (header + rows).splitlines()]
        for header, rows in tables
    ]
