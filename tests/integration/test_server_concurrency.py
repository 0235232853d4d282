"""Sessions of every protocol use one server at once, under the thread sanitizer."""

import contextlib
import itertools

import runner
from materialized import TableClient, repeat_in_background
from web.gateway import GatewaySession, ServerClient

ROUND_COUNT = 4


def test_concurrent_sessions_have_no_data_races(start_server, connect_tables, monkeypatch):
    monkeypatch.setattr(runner, "PROGRAM", runner.ROOT / "build/tsan/tailrace")
    server = start_server(protocols=["postgres", "gateway", "web"])
    client, web = connect_tables(server), ServerClient(server, "web")
    client.execute("CREATE TABLE numbers (n INT PRIMARY KEY NOT ENFORCED)", "INSERT INTO numbers VALUES (0)")
    client.create("total", "SELECT COUNT(*) AS row_count FROM numbers")
    names = (f"copy{index}" for index in itertools.count())

    def query_and_cancel():
        with contextlib.closing(TableClient(server)) as reader:
            assert reader.execute("SELECT n FROM numbers WHERE n = 0") == [(0,)]
            assert ("total",) in reader.execute("SELECT table_name FROM information_schema.tables")
            # The driver cancels a stream that is closed early.
            with contextlib.closing(reader.connection.cursor().stream("SUBSCRIBE SELECT * FROM total")) as changes:
                assert next(changes)[0] == "+I"

    def use_gateway():
        gateway = ServerClient(server, "gateway")
        session, name = GatewaySession(gateway), next(names)
        session.execute(f"CREATE TABLE {name} AS SELECT 1 AS n")
        session.execute(f"DROP TABLE {name}")
        gateway.call("POST", f"{session.submit('SELECT * FROM total')}/cancel")
        gateway.call("DELETE", session.path)

    def poll_web_port():
        for path in ("/metrics", "/jobs/overview", "/materialized-tables"):
            assert web.send_request(path).status == 200

    with contextlib.ExitStack() as stack:
        for action in (query_and_cancel, query_and_cancel, use_gateway, poll_web_port):
            stack.enter_context(repeat_in_background(action, 0.2))
        for n in range(1, ROUND_COUNT):
            client.execute(
                "ALTER MATERIALIZED TABLE total SUSPEND",
                f"INSERT INTO numbers VALUES ({n})",
                "ALTER MATERIALIZED TABLE total RESUME",
            )
            client.wait_for_rows("total", [(n + 1,)])
