"""The socket source and sink, against a listener on loopback."""

import socket
import struct

import pytest
from runner import format_with_clause, get_checkpoint_settings
from servers import TIMEOUT_SECONDS


def make_query(port, **options):
    all_options = {"connector": "socket", "hostname": "127.0.0.1", "port": port, "format": "csv"} | options
    return f"CREATE TABLE t (n INT, word STRING) {format_with_clause(all_options)}; SELECT * FROM t"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT_SECONDS)
        yield server


def test_rows_are_emitted_as_they_arrive_until_the_peer_closes(tailrace, listener):
    job = tailrace.start(make_query(listener.getsockname()[1]))
    with listener.accept()[0] as peer:
        peer.sendall(b"1,tea\n2,ca")
        assert job.wait_until(job.read_changes) == [["+I", "1", "tea"]]
        peer.sendall("fé\n3,last".encode())
    assert job.finish().read_changes() == [["+I", "1", "tea"], ["+I", "2", "café"], ["+I", "3", "last"]]


def test_resumed_job_connects_again(tailrace, listener):
    for line in ("1,tea", "2,jam"):
        job = tailrace.start(make_query(listener.getsockname()[1]), *get_checkpoint_settings())
        with listener.accept()[0] as peer:
            peer.sendall(f"{line}\n".encode())
            job.wait_until(job.read_changes)
            assert job.stop().read_changes() == [["+I", *line.split(",")]]


@pytest.mark.parametrize("is_reset", [False, True], ids=["bad row", "reset"])
def test_errors_name_the_peer(tailrace, listener, is_reset):
    port = listener.getsockname()[1]
    job = tailrace.start(make_query(port))
    with listener.accept()[0] as peer:
        peer.sendall(b"1,tea\n")
        job.wait_until(job.read_changes)
        if is_reset:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        else:
            peer.sendall(b"two,jam\n")
    message = job.finish(1).stderr
    assert f"127.0.0.1:{port}" in message and ("reset" if is_reset else "two") in message


def test_connection_failure_and_invalid_options_are_reported(tailrace, closed_port):
    assert f"table 't': cannot connect to 127.0.0.1:{closed_port}" in tailrace.query_error(make_query(closed_port))
    assert "'port'" in tailrace.query_error(make_query(0))
    assert "'path'" in tailrace.query_error(make_query(closed_port, path="x"))
    assert "parquet" in tailrace.query_error(make_query(closed_port, format="parquet"))


def test_sink_writes_all_rows_to_one_connection(tailrace, listener):
    table = make_query(listener.getsockname()[1]).partition(";")[0]
    job = tailrace.start(f"{table}; INSERT INTO t VALUES (1, 'café'), (2, REPEAT('x', 5000000))")
    with listener.accept()[0] as peer, peer.makefile(encoding="utf-8") as received:
        assert received.read() == f'1,café\n2,"{"x" * 5_000_000}"\n'
    job.finish()


def test_sink_fails_if_the_peer_closes_before_the_last_rows(tailrace, listener):
    """The last `send` succeeds, and only the missing acknowledgment shows that its row is lost."""
    table = make_query(listener.getsockname()[1]).partition(";")[0]
    source = make_query(listener.getsockname()[1]).partition(";")[0].replace("TABLE t ", "TABLE source ")
    job = tailrace.start(f"{table}; {source}; INSERT INTO t SELECT * FROM source")
    with listener.accept()[0] as producer:
        producer.sendall(b"1,a\n")
        with listener.accept()[0] as consumer, consumer.makefile() as received:
            assert received.readline() == "1,a\n"
        producer.sendall(b"2,b\n")
    assert "table 't': cannot write to" in job.finish(1).stderr
