"""The PostgreSQL port's responses to single messages, and its limits."""

import contextlib
import struct

import psycopg
import pytest
from postgres_wire import (
    CANCEL_REQUEST,
    GSS_REQUEST,
    SLOW_TABLE,
    SSL_REQUEST,
    SYNC,
    VERSION_3_0,
    VERSION_3_2,
    WireClient,
    count_sockets,
    encode_bind,
    encode_execute,
    encode_message,
    encode_parse,
    encode_query,
    get_sqlstate,
)

FIVE_ROWS = "SELECT * FROM (VALUES 1, 2, 3, 4, 5)"


def test_startup_negotiates_the_version_and_declines_encryption(start_server):
    server = start_server()
    for version, key_length in [(VERSION_3_0, 4), (VERSION_3_2, 32)]:
        with WireClient(server) as client:
            for request in (GSS_REQUEST, SSL_REQUEST):
                client.socket.sendall(struct.pack("!ii", 8, request))
                assert client.input.read(1) == b"N"
            messages = dict(client.start(version).startup_messages)
            assert "v" not in messages
            assert len(messages["K"]) == 4 + key_length
    with WireClient(server) as client:
        messages = client.start(3 << 16 | 9999, **{"_pq_.unknown": "1"}).startup_messages
        assert messages[0] == ("v", struct.pack("!ii", VERSION_3_2, 1) + b"_pq_.unknown\0")
        assert messages[-1] == ("Z", b"I")


def test_malformed_messages_end_only_their_connection(start_server):
    server = start_server()
    for message, expected in [
        (b"GET / HTTP/1.1\r\n\r\n", "E08P01"),
        (struct.pack("!ii", 8, 2 << 16), "E0A000"),
        (encode_message("", struct.pack("!i", VERSION_3_0), b"user"), "E08P01"),
        (encode_message("", struct.pack("!i", VERSION_3_0), "no_such_parameter", "1", b"\0"), "R E42704"),
    ]:
        with WireClient(server) as client:
            assert client.summarize(message) == expected
    for message in [
        encode_query(" " * (16 << 20)),
        b"Q" + struct.pack("!i", 3),
        encode_message("Q", b"no terminator"),
        encode_message("?"),
        encode_message("D", b"X", ""),
        encode_message("B", "", "", b"\0\0\0\1", struct.pack("!i", -2), b"\0\0"),
    ]:
        with WireClient(server) as client:
            assert client.start().summarize(message) == "E08P01"
    with server.connect() as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_extended_protocol_suspends_portals_and_recovers_at_sync(start_server):
    describe_portal = encode_message("D", b"P", "")
    with WireClient(start_server()) as client:
        send = client.start().summarize
        assert send(encode_query(" ; -- nothing")) == "I Z"
        assert send(encode_query("SELECT 1; SELECT 'a;b'; SELECT missing; SELECT 2")) == "T D C T D C E42703 Z"
        assert send(encode_parse(""), encode_bind(), describe_portal, encode_execute(), SYNC) == "1 2 n I Z"
        assert send(encode_parse("SELECT 1; SELECT 2"), encode_bind(), encode_execute(), SYNC) == "E42601 Z"

        assert send(encode_parse(FIVE_ROWS, "five"), encode_parse(FIVE_ROWS, "five"), SYNC) == "1 E42P05 Z"
        binds = encode_bind(statement="five", portal="a") + encode_bind(statement="five", portal="b")
        executes = encode_execute("a", 2) + encode_execute("b", 1) + encode_execute("a") + encode_execute("a")
        assert send(binds, executes, SYNC) == "2 2 D D s D s D D D C C Z"
        assert send(encode_execute("b"), SYNC) == "E34000 Z"

        # In a transaction block, a portal outlives both Sync and its statement.
        assert client.exchange(encode_query("BEGIN"))[-1] == ("Z", b"T")
        assert send(binds, encode_execute("a", 4), encode_message("C", b"S", "five"), SYNC) == "2 2 D D D D s 3 Z"
        assert send(encode_execute("a"), encode_bind(statement="five"), SYNC) == "D C E26000 Z"
        assert send(encode_parse("COMMIT"), encode_bind(), encode_execute(), encode_execute("b"), SYNC) == (
            "1 2 C E34000 Z"
        )

        assert send(encode_parse("SELECT $1", oids=[23]), encode_bind(), SYNC) == "1 E08P01 Z"
        assert send(encode_bind([b"1 OR 1"]), SYNC) == "E22P02 Z"
        assert send(encode_bind([b"\0\0\1"], formats=[1]), SYNC) == "E22P03 Z"
        assert send(encode_parse("SELECT $1"), encode_bind([b"a\xff"]), SYNC) == "1 E22021 Z"
        assert send(encode_parse("SELECT $1", oids=[600]), SYNC) == "E0A000 Z"
        assert send(encode_parse("SELECT $65536"), SYNC) == "E42000 Z"


def test_only_the_right_key_cancels_a_statement(start_server):
    server = start_server()

    def request_cancellation(key):
        with WireClient(server) as canceller:
            assert canceller.exchange(encode_message("", struct.pack("!i", CANCEL_REQUEST), key)) == []

    with WireClient(server) as client:
        key = dict(client.start(VERSION_3_2).startup_messages)["K"]
        request_cancellation(key)  # The connection is idle.
        assert client.summarize(encode_query(SLOW_TABLE + "; SELECT 1")) == "C T D C Z"
        client.socket.sendall(encode_query("SELECT n FROM slow"))
        assert client.read_message()[0] == "T"
        request_cancellation(key[:8])
        request_cancellation(key[:-1] + bytes([key[-1] ^ 1]))
        assert [client.read_message()[0] for _ in range(15)] == ["D"] * 15
        request_cancellation(key)
        assert get_sqlstate(dict(client.exchange())["E"]) == "57014"


def test_query_ends_when_its_client_has_gone(start_server):
    server = start_server()
    idle_socket_count = count_sockets(server)
    with WireClient(server) as client:
        client.start().exchange(encode_query(SLOW_TABLE))
        client.socket.sendall(encode_query("SELECT COUNT(*) FROM slow"))
        assert client.read_message()[0] == "T"
        assert count_sockets(server) > idle_socket_count
    server.job.wait_until(lambda: count_sockets(server) == idle_socket_count, "the connection is closed")


def test_clients_that_do_not_read_or_write_block_only_themselves(start_server):
    server = start_server()
    with WireClient(server) as silent, WireClient(server) as stalled:
        stalled.start().exchange(encode_query(SLOW_TABLE))
        stalled.socket.sendall(encode_query("SELECT REPEAT(CAST(n AS STRING), 1000000) FROM slow"))
        assert stalled.read_message()[0] == "T"
        assert stalled.input.read(1) == b"D"  # The row is larger than the socket's buffers.
        with server.connect() as connection:
            assert connection.execute("SELECT 1").fetchall() == [(1,)]
        server.stop()
        assert silent.read_message() is None


def test_limits_refuse_sessions_statements_and_portals(start_server):
    server = start_server()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(WireClient(server)).start() for _ in range(256)]
        with pytest.raises(psycopg.OperationalError, match="already has 256 sessions"):
            server.connect()
        with WireClient(server) as refused:
            assert get_sqlstate(refused.start().startup_messages[-1][1]) == "53300"

        send = clients[0].summarize
        parses = [encode_parse("SHOW TimeZone", f"s{index}") for index in range(4097)]
        assert send(*parses, SYNC) == "1 " * 4096 + "E54000 Z"
        binds = [encode_bind(statement="s0", portal=f"p{index}") for index in range(65)]
        assert send(*binds, SYNC) == "2 " * 64 + "E54000 Z"
        assert send(encode_query("DEALLOCATE s0"), parses[-1], SYNC) == "C Z"
        assert send() == "1 Z"
