"""Who may use the PostgreSQL port."""

import os
import struct
import subprocess

import psycopg
import pytest
from postgres_wire import SSL_REQUEST, WireClient, encode_query

OTHER_UID = 61234


@pytest.fixture
def tls_options(tmp_path):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -sha384 -nodes -days 2 -subj /CN=tailrace"
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "certificate.pem"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    return ["--tls-certificate", tmp_path / "certificate.pem", "--tls-key", tmp_path / "key.pem"]


def run_psql_as_other_user(server, options):
    target = f"host=127.0.0.1 port={server.ports['postgres']} user=reader {options}"
    command = ["psql", "-XAtw", target, "-c", "SELECT 42"]
    environment = os.environ | {"HOME": "/nonexistent"}
    completed = subprocess.run(
        command, user=OTHER_UID, cwd="/", env=environment, capture_output=True, text=True, check=False
    )
    return completed.stdout + completed.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a client as a second user")
def test_another_user_needs_the_token(start_server, tls_options):
    server = start_server(*tls_options)
    for tls in (
        "sslmode=disable",
        "sslmode=require channel_binding=require",
        "sslmode=require channel_binding=disable",
    ):
        assert run_psql_as_other_user(server, f"{tls} password={server.token}") == "42\n"
        assert "password authentication failed" in run_psql_as_other_user(server, f"{tls} password={server.token}x")
    assert "no password supplied" in run_psql_as_other_user(server, "")


def test_owner_connects_with_tls_and_nothing_bypasses_it(start_server, tls_options, tmp_path):
    server = start_server(*tls_options)
    with server.connect(sslmode="verify-ca", sslrootcert=tmp_path / "certificate.pem") as connection:
        assert connection.pgconn.ssl_in_use
        assert connection.execute("SELECT %s", ["x" * 300_000]).fetchone() == ("x" * 300_000,)
    with WireClient(server) as client:
        assert client.summarize(struct.pack("!ii", 8, SSL_REQUEST), encode_query("SELECT 1")) == "E08P01"


def test_connection_off_loopback_needs_tls_and_the_token(start_server, tls_options):
    addresses = subprocess.run(["hostname", "-I"], capture_output=True, text=True, check=True).stdout.split()
    own_address = next((address for address in addresses if ":" not in address), None)
    if not own_address:
        pytest.skip("this machine has no IPv4 address but loopback")
    server = start_server(*tls_options, "--postgres", f"{own_address}:0")
    with pytest.raises(psycopg.OperationalError, match="must use TLS"):
        server.connect(host=own_address, sslmode="disable", password=server.token)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        server.connect(host=own_address, sslmode="require", password="wrong")
    with server.connect(host=own_address, channel_binding="require", password=server.token) as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_key_of_another_certificate_fails_the_start(tailrace, tls_options, tmp_path):
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "key.pem"], check=True)
    job = tailrace.spawn("serve", "--data-directory", "data", "--postgres", "0", *tls_options)
    assert "cannot load the TLS key" in job.finish(1).stderr
