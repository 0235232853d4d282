"""The SQL Gateway's REST API, and Flink's own clients on it."""

import contextlib
import http.client
import itertools
import os
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from servers.flink_clients import parse_tables, run_java, run_sql_client
from test_web_other_user import OTHER_UID, send_request
from web.gateway import GatewaySession, ServerClient

NUMBERS = """CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '200',
    'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000000')"""
OUTPUT = "CREATE TABLE output (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'output', 'format' = 'csv')"
MAX_OPERATIONS, MAX_SESSIONS, MAX_BODY_BYTES = 128, 256, 4 << 20

INTEGER = {"type": "INTEGER", "nullable": True}
STRING = {"type": "VARCHAR", "nullable": True, "length": 2147483647}
LOCAL_TIMESTAMP = {"type": "TIMESTAMP_WITH_LOCAL_TIME_ZONE", "nullable": True, "precision": 3}
UUID = "550e8400-e29b-41d4-a716-446655440000"
# An expression, its logical type apart from the outer "nullable", and its value in JSON and as text, in Asia/Tokyo.
TYPES = [
    ("TRUE", {"type": "BOOLEAN"}, True, "TRUE"),
    ("CAST(1 AS TINYINT)", {"type": "TINYINT"}, 1, "1"),
    ("CAST(2 AS SMALLINT)", {"type": "SMALLINT"}, 2, "2"),
    ("CAST(NULL AS INT)", {"type": "INTEGER"}, None, "<NULL>"),
    ("9223372036854775807", {"type": "BIGINT"}, 2**63 - 1, "9223372036854775807"),
    ("100.50", {"type": "DECIMAL", "precision": 5, "scale": 2}, 100.5, "100.50"),
    ("CAST(1.5 AS FLOAT)", {"type": "FLOAT"}, 1.5, "1.5"),
    ("CAST('NaN' AS DOUBLE)", {"type": "DOUBLE"}, "NaN", "NaN"),
    ("'\"é\\'", {"type": "CHAR", "length": 3}, '"é\\', '"é\\'),
    ("CAST('a' AS VARCHAR(7))", {"type": "VARCHAR", "length": 7}, "a", "a"),
    ("x'00ff'", {"type": "BINARY", "length": 2}, "AP8=", "x'00ff'"),
    ("CAST(x'01' AS BYTES)", {"type": "VARBINARY", "length": 2147483647}, "AQ==", "x'01'"),
    ("DATE '2024-02-29'", {"type": "DATE"}, "2024-02-29", "2024-02-29"),
    ("TIME '23:59:00'", {"type": "TIME_WITHOUT_TIME_ZONE", "precision": 0}, "23:59:00", "23:59:00"),
    (
        "TIMESTAMP '2024-02-29 01:02:03.123456'",
        {"type": "TIMESTAMP_WITHOUT_TIME_ZONE", "precision": 6},
        "2024-02-29T01:02:03.123456",
        "2024-02-29 01:02:03.123456",
    ),
    ("TO_TIMESTAMP_LTZ(5, 3)", LOCAL_TIMESTAMP, "1970-01-01T09:00:00.005Z", "1970-01-01 09:00:00.005"),
    ("CAST(ARRAY[1, 2] AS ARRAY<INT>)", {"type": "ARRAY", "elementType": INTEGER}, [1, 2], "[1, 2]"),
    (
        "CAST(MAP['k', 1] AS MAP<STRING, INT>)",
        {"type": "MAP", "keyType": STRING, "valueType": INTEGER},
        {"k": 1},
        "{k=1}",
    ),
    (
        "CAST(ROW(TO_TIMESTAMP_LTZ(0, 3)) AS ROW<t TIMESTAMP_LTZ(3)>)",
        {"type": "ROW", "fields": [{"name": "t", "fieldType": LOCAL_TIMESTAMP}]},
        {"t": "1970-01-01T09:00:00Z"},
        "(1970-01-01 09:00:00.000)",
    ),
    ("CAST(NULL AS MULTISET<STRING>)", {"type": "MULTISET", "elementType": STRING}, None, "<NULL>"),
    ("INTERVAL '14' MONTH", {"type": "INTERVAL_YEAR_MONTH", "precision": 2, "resolution": "MONTH"}, 14, "+1-02"),
    (
        "INTERVAL '1' DAY",
        {"type": "INTERVAL_DAY_TIME", "precision": 2, "fractionalPrecision": 3, "resolution": "SECOND"},
        86400000,
        "+1 00:00:00.000",
    ),
    ("PARSE_JSON('{\"a\":1}')", {"type": "VARIANT"}, {"a": 1}, "{a=1}"),
    ("CAST(NULL AS BITMAP)", {"type": "BITMAP"}, None, "<NULL>"),
    (f"CAST('{UUID}' AS UUID)", {"type": "UUID"}, UUID, UUID),
]
# The clients of Flink 2.3 support only this many of the first types.
JDBC_TYPE_COUNT, CLIENT_TYPE_COUNT = 16, 24


def select_types(count=None):
    return "SELECT " + ", ".join(f"{entry[0]} AS c{index}" for index, entry in enumerate(TYPES[:count]))


@pytest.fixture
def server(start_server):
    return start_server(protocols=["gateway"])


@pytest.fixture
def client(server):
    return ServerClient(server, "gateway")


@pytest.fixture
def session(client):
    return GatewaySession(client)


@pytest.fixture
def certificate(tmp_path):
    """The options that make the server use a self-signed certificate, which is certificate.pem."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1"
    files = "-addext subjectAltName=IP:127.0.0.1,DNS:gateway.test -keyout key.pem -out certificate.pem"
    subprocess.run(f"{request} {files}".split(), cwd=tmp_path, check=True, capture_output=True)
    return "--tls-certificate", "certificate.pem", "--tls-key", "key.pem"


def test_every_type_has_flinks_logical_type_and_values(client):
    session = GatewaySession(client, {"table.local-time-zone": "Asia/Tokyo"})
    page = next(session.fetch_pages(session.submit(select_types()))).json()
    assert (page["isQueryResult"], page["resultKind"], len(page["jobID"])) == (True, "SUCCESS_WITH_CONTENT", 32)
    actual_types = [column["logicalType"] | {"nullable": True} for column in page["results"]["columns"]]
    assert actual_types == [entry[1] | {"nullable": True} for entry in TYPES]
    assert [column["logicalType"]["nullable"] for column in page["results"]["columns"][2:4]] == [False, True]
    assert session.execute(select_types()) == [[entry[2] for entry in TYPES]]
    assert session.execute(select_types(), "PLAIN_TEXT") == [[entry[3] for entry in TYPES]]


def test_versions_settings_and_completion(client):
    assert client.get("/v1/api_versions") == {"versions": ["V1", "V2", "V3", "V4"]}
    assert client.get("/info")["productName"].startswith("Tailrace")
    assert "no route" in client.send_request("/v5/info").get_error(404)
    properties = {
        "pipeline.name": "first",
        "parallelism.default": 1,
        "s3.secret-key": "hidden-1",
        "password": "hidden-2",
    }
    session = GatewaySession(client, properties)

    def get_settings():
        return client.get(session.path)["properties"]

    assert get_settings()["parallelism.default"] == "1" and "hidden" not in str(get_settings())
    assert (
        client.call("POST", f"{session.path}/configure-session", {"statement": "SET 'pipeline.name' = 'second'"}) == {}
    )
    rejected = client.send_request(f"{session.path}/configure-session", "POST", {"statement": "SELECT 1"})
    assert "does not configure" in rejected.get_error(400)

    settings = get_settings()
    temporary = {"pipeline.name": "it's", "table.local-time-zone": "Asia/Tokyo", "state.savepoints.dir": "savepoints"}
    query = "SELECT CAST(TO_TIMESTAMP_LTZ(0, 3) AS STRING)"
    assert session.execute(query, executionConfig=temporary) == [["1970-01-01 09:00:00.000"]]
    assert "parallelism.default" in session.query_error(query, executionConfig=temporary | {"parallelism.default": "x"})
    assert get_settings() == settings and settings["pipeline.name"] == "second"
    assert session.execute("RESET") == [["OK"]] and get_settings()["pipeline.name"] == "first"

    session.execute(NUMBERS)
    body = {"statement": "SELECT '😀' FROM numb WHERE", "position": 21}
    assert client.call("GET", f"{session.path}/complete-statement", body) == {"candidates": ["numbers"]}
    assert client.call("POST", f"{session.path}/heartbeat") == {}
    assert client.call("DELETE", session.path) == {"status": "CLOSED"}
    assert "does not exist" in client.send_request(session.path).get_error(404)


def test_invalid_requests_are_rejected_with_their_cause(client, session):
    statements, refresh = f"{session.path}/statements", f"{session.path}/materialized-tables/t/refresh"
    for path, body, status, expected_text in [
        (statements, "{", 400, "not JSON"),
        (statements, {}, 400, "no 'statement'"),
        (statements, {"statement": 1}, 400, "'statement' must be a string"),
        (statements, {"sql": "SELECT 1"}, 400, "takes no 'sql'"),
        (statements, {"statement": "SELECT 1", "executionTimeout": 5}, 400, "'executionTimeout' is not supported"),
        ("/sessions", {"properties": {"a": []}}, 400, "the value of 'a'"),
        ("/sessions", {"properties": {"table.local-time-zone": "Nowhere"}}, 400, "Nowhere"),
        ("/sessions", {"properties": {"tailrace.web": "1"}}, 400, "cannot set 'tailrace.web'"),
        (refresh.replace("/t/", "/t%20SUSPEND%20--/"), {}, 400, "not the name of a table"),
        (refresh, {"isPeriodic": True}, 400, "'isPeriodic' is not supported"),
        (f"{session.path}/scripts", {}, 400, "not supported"),
        (f"{session.path}/operations/0/cancel", None, 404, "operation '0' does not exist"),
    ]:
        assert expected_text in client.send_request(path, "POST", body).get_error(status)
    oversized = client.send_request(statements, "POST", headers={"Content-Length": str(MAX_BODY_BYTES + 1)})
    assert str(MAX_BODY_BYTES) in oversized.get_error(413)
    operation = session.submit("SELECT nothing")
    assert "<statement>:1:8" in next(session.fetch_pages(operation)).get_error(400)
    assert session.get_status(operation) == "ERROR"
    assert "is not a token" in client.send_request(f"{operation}/result/-1").get_error(400)
    assert "PLAIN_TEXT" in client.send_request(f"{operation}/result/0?rowFormat=XML").get_error(400)


def test_pages_are_bounded_and_the_latest_can_be_fetched_again(client, session):
    session.execute(NUMBERS.replace("'200'", "'1000000'").replace("1000000000", "3000"))
    operation = session.submit("SELECT n, REPEAT('x', 1500) FROM numbers")
    actual = []
    for token, page in enumerate(session.fetch_pages(operation)):
        assert len(page.text) < (1 << 20) + 4096
        assert client.send_request(f"{operation}/result/{token}?rowFormat=JSON").text == page.text
        rows = [row["fields"][0] for row in page.json()["results"]["data"]]
        as_text = client.get(f"{operation}/result/{token}?rowFormat=PLAIN_TEXT")["results"]["data"]
        assert [int(row["fields"][0]) for row in as_text] == rows
        assert "the next token is" in client.send_request(f"{operation}/result/{token + 2}").get_error(400)
        actual += rows
    assert sorted(actual) == list(range(1, 3001)) and page.json()["resultType"] == "EOS"
    assert "the next token is" in client.send_request(f"{operation}/result/0").get_error(400)

    operation = session.submit("SELECT 1 / (n - 2000) FROM numbers")
    assert "division by zero" in list(session.fetch_pages(operation))[-1].get_error(400).lower()
    assert session.get_status(operation) == "ERROR"


def test_cancellation_stops_queries_and_inserts(tailrace, server, client, session):
    session.execute(NUMBERS)
    session.execute(OUTPUT)
    operation = session.submit("SELECT COUNT(*) FROM numbers")
    pages = session.fetch_pages(operation)
    kinds = (row["kind"] for page in pages for row in page.json()["results"]["data"])
    assert list(itertools.islice(kinds, 3)) == ["INSERT", "UPDATE_BEFORE", "UPDATE_AFTER"]
    assert client.call("POST", f"{operation}/cancel") == {"status": "CANCELED"}
    assert "cancelled" in next(pages).get_error(409)
    assert client.call("DELETE", f"{operation}/close") == {"status": "CLOSED"}
    assert client.send_request(f"{operation}/status").status == 404

    insert, definition = session.submit("INSERT INTO output SELECT n FROM numbers"), session.submit("DROP TABLE output")
    client.wait_until((tailrace.directory / "output").exists, "the INSERT opens its sink")
    assert (session.get_status(insert), session.get_status(definition)) == ("RUNNING", "PENDING")
    assert client.get(f"{insert}/result/0")["resultType"] == "NOT_READY"
    assert GatewaySession(client).execute("SELECT 1") == [[1]]
    for operation in definition, insert:
        assert client.call("POST", f"{operation}/cancel") == {"status": "CANCELED"}
    assert session.execute("SELECT * FROM output") == []

    session.submit("SELECT n FROM numbers")
    running_insert = session.submit("INSERT INTO output SELECT n FROM numbers")
    client.wait_until(lambda: session.get_status(running_insert) == "RUNNING", "the INSERT runs")
    server.stop()


def test_a_client_that_reads_nothing_blocks_only_its_query(client, session):
    session.execute(NUMBERS.replace("'200'", "'1000000'"))
    operation = session.submit("SELECT n, REPEAT('x', 1000) FROM numbers")
    with contextlib.ExitStack() as connections:
        for _ in range(8):
            connections.callback(client.send(f"{operation}/result/0").close)
        assert session.execute("SELECT 1") == GatewaySession(client).execute("SELECT 1") == [[1]]
        assert client.call("DELETE", session.path) == {"status": "CLOSED"}


def test_refresh_route_replaces_one_partition(client):
    zone = f"GMT{12 - time.gmtime().tm_hour:+03}:00"  # It is noon there, so no scheduled refresh is due.
    session = GatewaySession(client, {"execution.runtime-mode": "batch", "table.local-time-zone": zone})
    session.execute(OUTPUT)
    session.execute("INSERT INTO output VALUES (1), (2)")
    session.execute("""CREATE MATERIALIZED TABLE `by parity` PARTITIONED BY (parity) FRESHNESS = INTERVAL '1' DAY
        REFRESH_MODE = FULL AS SELECT CONCAT('it''s ', CAST(n % 2 AS STRING)) AS parity, n FROM output""")

    def wait_for_rows(*expected):
        query = "SELECT n FROM `by parity` ORDER BY n"
        client.wait_until(lambda: session.execute(query) == [[n] for n in expected], f"the rows {expected}")

    wait_for_rows(1, 2)
    client.wait_until(lambda: session.execute("SHOW JOBS")[0][2] == "FINISHED", "the first refresh ends")
    session.execute("INSERT INTO output VALUES (3), (4)")
    path = f"{session.path}/materialized-tables/default_database.%60by%20parity%60/refresh"
    handle = client.call("POST", path, {"staticPartitions": {"parity": "it's 1"}})["operationHandle"]
    [[job_id]] = session.fetch_rows(f"{session.path}/operations/{handle}")
    assert len(job_id) == 32
    wait_for_rows(1, 2, 3)


def test_limits_evict_only_operations_that_have_ended(client, session):
    session.execute(NUMBERS)
    session.execute(OUTPUT)
    query = session.submit("SELECT n FROM numbers")
    first = session.submit("USE default_database")
    for _ in range(MAX_OPERATIONS + 1):
        session.execute("USE default_database")
    assert "evicted" in client.send_request(f"{first}/status").get_error(404)
    assert next(session.fetch_rows(query))[0] >= 1

    session.submit("INSERT INTO output SELECT n FROM numbers")
    for _ in range(MAX_OPERATIONS - 2):
        session.submit("USE default_database")
    rejected = client.send_request(f"{session.path}/statements", "POST", {"statement": "SELECT 1"})
    assert f"{MAX_OPERATIONS} operations" in rejected.get_error(500)

    for _ in range(MAX_SESSIONS - 1):
        GatewaySession(client)
    assert f"{MAX_SESSIONS} sessions" in client.send_request("/sessions", "POST").get_error(500)
    client.call("DELETE", session.path)
    assert GatewaySession(client).execute("SHOW TABLES") == [["numbers"], ["output"]]


def test_idle_operations_and_sessions_expire(start_server):
    """A request would reset the timeout, so the test observes the server through other means."""
    server = start_server(protocols=["gateway", "web"])
    client, web_client = ServerClient(server, "gateway"), ServerClient(server, "web")

    def has_open_file():
        with contextlib.suppress(FileNotFoundError):
            return any(path.readlink() == input_path for path in Path(f"/proc/{server.job.process.pid}/fd").iterdir())
        return True

    session = GatewaySession(client)
    input_path = server.tailrace.directory / "input.csv"
    input_path.write_text("1\n" * 2_000_000)
    session.execute(OUTPUT.replace("'output'", "'input.csv'"))
    operation = session.submit("SELECT n FROM output")
    assert next(session.fetch_rows(operation)) == [1] and has_open_file()

    def set_timeout(key):
        client.call("POST", f"{session.path}/statements", {"statement": f"SET '{key}' = '1 ms'"})

    set_timeout("tailrace.gateway.operation-idle-timeout")
    client.wait_until(lambda: not has_open_file(), "the query closes its input")
    assert "operation" in client.send_request(f"{operation}/status").get_error(404)
    assert web_client.fetch_metrics().get_total("tailrace_server_sessions") == 1
    set_timeout("sql-gateway.session.idle-timeout")
    web_client.wait_for_total(0, "tailrace_server_sessions")
    assert "has expired" in client.send_request(session.path).get_error(404)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can create a socket for a second uid")
def test_only_the_servers_own_user_needs_no_token(server):
    def get_status(uid, **headers):
        return send_request(uid, "127.0.0.1", server.ports["gateway"], "GET", "/info", headers=headers).status

    authorization = f"Bearer {server.token}"
    assert get_status(0) == 200
    assert get_status(0, Host="example.org") == 401
    assert get_status(0, Origin="http://example.org") == 403
    assert get_status(OTHER_UID) == 401
    assert get_status(OTHER_UID, Authorization=authorization + "x") == 401
    assert get_status(OTHER_UID, Authorization=authorization, Host="example.org") == 200


def test_a_key_that_does_not_match_the_certificate_fails_the_start(tailrace, certificate):
    (tailrace.directory / "key.pem").write_text("not a key")
    job = tailrace.spawn("serve", "--data-directory", "data", "--gateway", "0", *certificate)
    assert "cannot serve HTTPS with the certificate 'certificate.pem'" in job.finish(1).stderr


def test_flinks_sql_client_runs_a_script(tailrace, server):
    (tailrace.directory / "init.sql").write_text(f"{NUMBERS};\n{OUTPUT};\n")
    script = f"""
        SELECT n FROM numbers LIMIT 2;
        INSERT INTO output VALUES (1);
        BEGIN STATEMENT SET;
        INSERT INTO output VALUES (2);
        INSERT INTO output VALUES (3);
        END;
        EXECUTE STATEMENT SET BEGIN
        INSERT INTO output VALUES (4);
        INSERT INTO output VALUES (5);
        END;
        SHOW TABLES;
        SET 'execution.runtime-mode' = 'batch';
        SET 'table.local-time-zone' = 'Asia/Tokyo';
        SELECT COUNT(*) AS row_count, SUM(n) AS total FROM output;
        {select_types(CLIENT_TYPE_COUNT)};
        SELECT * FROM missing;"""
    output = run_sql_client(tailrace.directory, server.ports["gateway"], script, "-i", "init.sql")
    stream, tables, totals, types = parse_tables(output)
    assert stream == [["op", "n"], ["+I", "1"], ["+I", "2"]]
    assert tables == [["table name"], ["numbers"], ["output"]]
    assert totals == [["row_count", "total"], ["5", "15"]]
    assert types[1] == [entry[3] for entry in TYPES[:CLIENT_TYPE_COUNT]]
    assert output.count("Job ID: ") == 3 and output.count("[ERROR]") == 1 and "'missing'" in output
    assert "no effect" not in server.job.stderr


def test_flinks_jdbc_driver_works_over_tls_with_the_token(tailrace, start_server, certificate):
    server = start_server(*certificate, protocols=["gateway"])
    directory, port = tailrace.directory, server.ports["gateway"]
    connection = http.client.HTTPSConnection(
        "127.0.0.1", port, context=ssl.create_default_context(cafile=directory / "certificate.pem")
    )
    connection.request("GET", "/api_versions")
    assert connection.getresponse().status == 200
    connection.close()
    keytool = "keytool -J-XX:TieredStopAtLevel=1 -importcert -noprompt -file certificate.pem -keystore trust.p12"
    subprocess.run([*keytool.split(), "-storepass", "secret"], cwd=directory, check=True)
    options = ["enabled=true", "truststore=trust.p12", "truststore-password=secret"]
    settings = "&".join(f"security.ssl.rest.{option}" for option in options)
    # With any name but localhost in the Host header, even the server's own user needs the token.
    (directory / "hosts").write_text(f"127.0.0.1 gateway.test localhost {socket.gethostname()}\n")
    url = f"jdbc:flink://gateway.test:{port}?{settings}&parallelism.default=1"
    source = Path(__file__).parent / "java/GatewayJdbc.java"
    arguments = [source, url, select_types(JDBC_TYPE_COUNT), NUMBERS]
    output = run_java(directory, "-Djdk.net.hosts.file=hosts", *arguments, token=server.token)
    *lines, error = output.splitlines()
    assert lines == [
        "namespace default_catalog.default_database",
        "schemas [default_database, default_catalog]",
        'types [true, 1, 2, null, 9223372036854775807, 100.50, 1.5, NaN, "é\\, a, 00ff, 01, 2024-02-29, 23:59:00, '
        "2024-02-29 01:02:03.123456, 1970-01-01 09:00:00.005]",
        "view [2]",
        *(f"stream [{n}]" for n in (1, 2, 3)),
    ]
    assert error.startswith("error ") and "'missing'" in error
