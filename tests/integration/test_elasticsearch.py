"""The Elasticsearch sinks, in SQL and in the DataStream API."""

import json
import signal
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from programs import start_program
from runner import format_with_clause, get_checkpoint_settings, kill_repeatedly
from servers import find_free_port
from servers.elasticsearch import Elasticsearch


@pytest.fixture(scope="module")
def elastic():
    node = Elasticsearch()
    try:
        yield node.start()
    finally:
        node.stop()


@pytest.fixture
def start_job(tailrace, elastic):
    head = f"""
        def write(documents, emitter, builder=None, hosts={elastic.url!r}):
            sink = (builder or Elasticsearch7SinkBuilder()).set_hosts(hosts).set_emitter(emitter).build()
            env.from_collection(documents).sink_to(sink)
            print_failure()
    """
    return lambda text: start_program(tailrace, "elasticsearch", head, text, threads=1)


def test_documents_reach_their_indexes(start_job, elastic):
    job = start_job(f"""
        from datetime import date
        from decimal import Decimal
        changes = [{{"id": 'a/"\\n', "x": 1, "y": 1}}, {{"id": 7, "x": 2}}, {{"id": 'a/"\\n', "x": 3}}]
        hosts = ["127.0.0.1:{find_free_port()}", {elastic.url!r}]
        write(changes, ElasticsearchEmitter.static_index("keyed", "id"), hosts=hosts)
        rows = [Row(to=f"part{{n % 2}}", n=n, day=date(2024, 2, 29), price=Decimal("1.50")) for n in range(25)]
        write(rows, ElasticsearchEmitter.dynamic_index("to"), Elasticsearch7SinkBuilder().set_bulk_flush_max_actions(4))
        write([{{"id": 1}}], ElasticsearchEmitter.static_index("typed", "id", "kind"), Elasticsearch6SinkBuilder())
    """).finish()
    assert job.stdout == ""
    keyed = {item["_id"]: item["_source"] for item in elastic.fetch_documents("keyed")}
    assert keyed == {'a/"\n': {"id": 'a/"\n', "x": 3, "y": 1}, "7": {"id": 7, "x": 2}}
    for part in (0, 1):
        actual = sorted(
            (item["_source"] for item in elastic.fetch_documents(f"part{part}")), key=lambda item: item["n"]
        )
        assert actual == [
            {"to": f"part{part}", "n": n, "day": "2024-02-29", "price": "1.50"} for n in range(part, 25, 2)
        ]
    assert [item["_type"] for item in elastic.fetch_documents("typed")] == ["kind"]


def test_sink_retries_when_an_index_returns_429(start_job, elastic):
    """An index that is short of disk answers with 429, as one that is overloaded does."""
    elastic.send_request("PUT", "/busy", {"settings": {"index.blocks.read_only_allow_delete": True}})
    job = start_job("""
        emitter, kinds = ElasticsearchEmitter.static_index("busy", "id"), FlushBackoffType
        for key, backoff in enumerate([(kinds.NONE, 2, 1), (kinds.EXPONENTIAL, 2, 10), (kinds.CONSTANT, 9999, 50)]):
            builder = Elasticsearch7SinkBuilder().set_bulk_flush_backoff_strategy(*backoff)
            write([{"id": key, "n": 1}, {"id": key, "n": 2}], emitter, builder)
    """)
    job.wait_until(lambda: '"_id":"2"' in job.stderr, "the third job's retry")
    elastic.send_request("PUT", "/busy/_settings", {"index.blocks.read_only_allow_delete": None})
    without_retries, strategy_hint, after_retries, count_hint = job.finish().stdout.splitlines()
    assert '"_id":"0"' in without_retries and "backoff.strategy" in strategy_hint and '"_id":"0"' not in job.stderr
    assert '"_id":"1"' in after_retries and "backoff.max-retries" in count_hint
    assert [item["_source"] for item in elastic.fetch_documents("busy")] == [{"id": 2, "n": 2}]


def test_failures_name_their_cause(start_job, elastic):
    job = start_job(f"""
        emitter = ElasticsearchEmitter.static_index("strict", "id")
        write([{{"id": 1, "n": 1}}, {{"id": 2, "n": "many"}}], emitter)
        write([{{"n": 1}}], emitter)
        write(["text"], emitter)
        login = Elasticsearch7SinkBuilder().set_connection_username("me").set_connection_password("s3cret")
        write([{{"id": 1}}], emitter, login, "127.0.0.1:{find_free_port()}")
        write([{{"id": 1}}], emitter, Elasticsearch7SinkBuilder().set_connection_path_prefix("no/such/place"))
    """).finish()
    mapping, key, shape, closed, prefix = (line for line in job.stdout.splitlines() if not line.startswith("hint:"))
    assert '"_index":"strict","_id":"2"' in mapping and "mapper_parsing_exception" in mapping
    assert "no value in 'id'" in key and "a dict or a Row" in shape
    assert "cannot write to Elasticsearch at http://127.0.0.1" in closed and "s3cret" not in job.stdout + job.stderr
    assert "status 400" in prefix and "/no/such/place/_bulk" in prefix


def declare_table(name, columns, **options):
    return f"CREATE TABLE {name} ({columns}) {format_with_clause({'connector': 'elasticsearch-7'} | options)};"


def fetch_sources(elastic, index):
    return {item["_id"]: item["_source"] for item in elastic.fetch_documents(index)}


def test_sql_ids_indexes_and_dead_letters(tailrace, elastic):
    elastic.send_request("PUT", "/numbers", {"mappings": {"properties": {"n": {"type": "long"}}}})
    key_columns = "s STRING, d DATE, t TIMESTAMP(3), z TIMESTAMP_LTZ(3), m DECIMAL(5, 2)"
    sql = (
        declare_table(
            "ids",
            f"{key_columns}, PRIMARY KEY (s, d, t, z, m) NOT ENFORCED",
            hosts=elastic.url,
            index="ids-{s}-{z|yyyy.MM.dd}",
            connector="opensearch",
            **{"document-id.key-delimiter": "$"},
        )
        + declare_table(
            "numbers",
            "id STRING PRIMARY KEY NOT ENFORCED, n STRING",
            hosts=elastic.url,
            index="numbers",
            connector="elasticsearch-8",
        )
        + declare_table(
            "log",
            "n INT",
            hosts=elastic.url,
            index="log-{now()|yyyy}",
            connector="elasticsearch-6",
            **{"document-type": "entry"},
        )
        + """EXECUTE STATEMENT SET BEGIN
        INSERT INTO ids VALUES
          ('a', DATE '2024-02-29', TIMESTAMP '2024-02-29 10:00:00', TO_TIMESTAMP_LTZ(82800000, 3), 1.5);
        INSERT INTO numbers VALUES ('1', '1'), ('2', 'many'), ('', '3'), (REPEAT('x', 513), '4'), ('5', '5');
        INSERT INTO log VALUES (1), (1);
        END"""
    )
    tailrace.run(sql, "tailrace.dead-letter.path=rejected.json", "table.local-time-zone=Asia/Tokyo")
    assert list(fetch_sources(elastic, "ids-a-1970.01.02")) == ["a$2024-02-29$2024-02-29T10:00$1970-01-01T23:00$1.50"]
    assert fetch_sources(elastic, "numbers") == {key: {"id": key, "n": key} for key in "15"}
    assert [(item["_type"], item["_source"]) for item in elastic.fetch_documents("log-2*")] == [("entry", {"n": 1})] * 2
    letters = (tailrace.directory / "rejected.json").read_text()
    assert len(letters.splitlines()) == 3
    assert all(text in letters for text in ("mapper_parsing_exception", "many", "has 0 bytes", "has 513 bytes"))

    # A failure of the whole index is not the document's, so it must stop the job.
    elastic.send_request("POST", "/numbers/_close")
    assert "index_closed_exception" in tailrace.query_error(sql, "tailrace.dead-letter.path=rejected.json")


def test_upsert_replaces_maps_and_keeps_other_fields(tailrace, elastic):
    stored = {"other": 1, "m": {"a": 1}, "r": {"other": 2, "m": {"a": 1}}}
    for document_id in "12":
        elastic.send_request("PUT", f"/maps/_doc/{document_id}", stored)
    columns = "id INT PRIMARY KEY NOT ENFORCED, p ROW<n INT>, m MAP<STRING, INT>, r ROW<n INT, m MAP<STRING, INT>>"
    tailrace.run(
        declare_table("t", columns, hosts=elastic.url, index="maps", **{"json.encode.ignore-null-fields": "true"})
        + "INSERT INTO t SELECT id, ROW(id), CASE WHEN id <> 2 THEN MAP['b', id] END, ROW(id, MAP['c', id])"
        " FROM (VALUES (1), (2), (3)) v (id)"
    )
    assert fetch_sources(elastic, "maps") == {
        "1": {"id": 1, "other": 1, "p": {"n": 1}, "m": {"b": 1}, "r": {"other": 2, "n": 1, "m": {"c": 1}}},
        "2": {"id": 2, "other": 1, "p": {"n": 2}, "m": {"a": 1}, "r": {"other": 2, "n": 2, "m": {"c": 2}}},
        "3": {"id": 3, "p": {"n": 3}, "m": {"b": 3}, "r": {"n": 3, "m": {"c": 3}}},
    }


def test_upserts_and_deletes_survive_kills(tailrace, elastic):
    """A group is present while its count is odd, so each document is inserted and deleted repeatedly."""
    row_count, group_count = 3025, 50
    sequence = {"connector": "datagen", "fields.n.kind": "sequence", "fields.n.start": 0, "fields.n.end": row_count - 1}

    def start(rows_per_second):
        sql = (
            declare_table("numbers", "n INT", **sequence, **{"rows-per-second": rows_per_second})
            + declare_table(
                "totals", "id INT PRIMARY KEY NOT ENFORCED, c BIGINT, total INT", hosts=elastic.url, index="totals"
            )
            + f"""INSERT INTO totals SELECT MOD(n, {group_count}), COUNT(*), SUM(n) FROM numbers
            GROUP BY MOD(n, {group_count}) HAVING MOD(COUNT(*), 2) = 1"""
        )
        return tailrace.start(sql, *get_checkpoint_settings())

    def count_writes():
        return elastic.send_request("GET", "/totals/_stats/indexing")["_all"]["primaries"]["indexing"]["index_total"]

    def wait_for_writes(job, iteration):
        target_count = count_writes() + 30
        job.wait_until(lambda: count_writes() >= target_count, "more writes")

    elastic.send_request("PUT", "/totals")
    kill_repeatedly(lambda iteration: start(100), 3, wait_for_writes)
    start(100_000).finish()
    groups = [range(group, row_count, group_count) for group in range(group_count)]
    expected = {str(rows[0]): {"id": rows[0], "c": len(rows), "total": sum(rows)} for rows in groups if len(rows) % 2}
    assert len(expected) == 25 and fetch_sources(elastic, "totals") == expected


def test_rows_that_a_replay_does_not_produce_leave_no_documents(tailrace, elastic):
    """Each run has other input, as a snapshot of a changing table has. A large one is spooled."""
    elastic.send_request("PUT", "/replayed")
    source = declare_table("source", "id INT", connector="filesystem", path="input.csv", format="csv")
    options = {"hosts": elastic.url, "index": "replayed", "sink.bulk-flush.interval": "0"}
    sink = declare_table("t", "id INT PRIMARY KEY NOT ENFORCED, s STRING", **options)
    sql = f"{source} {sink} INSERT INTO t SELECT MOD(id, 1000), LPAD(CAST(id AS STRING), 1000, ' ') FROM source"

    settings = *get_checkpoint_settings("1 h"), "restart-strategy.type=none"

    def start_job(ids, env=None):
        (tailrace.directory / "input.csv").write_text("".join(f"{number}\n" for number in ids))
        return tailrace.start(sql, *settings, threads=1, env=env)

    assert "invalid" in start_job([*range(3000), "invalid"]).finish(1).stderr
    ids = [*range(400), *range(1000, 1400)]
    start_job(ids, {"TAILRACE_FAILPOINT_KILL_BEFORE_COMMIT": "1"}).finish(-signal.SIGKILL)
    assert fetch_sources(elastic, "replayed") == {}
    tailrace.run(sql, *settings)
    assert fetch_sources(elastic, "replayed") == {str(n): {"id": n, "s": f"{n + 1000:1000}"} for n in range(400)}


def test_row_starts_a_checkpoint_before_the_interval(tailrace, elastic):
    elastic.send_request("PUT", "/prompt")
    sql = declare_table("numbers", "n INT", connector="datagen", **{"rows-per-second": 10})
    sql += declare_table("t", "n INT PRIMARY KEY NOT ENFORCED", hosts=elastic.url, index="prompt")
    job = tailrace.start(f"{sql} INSERT INTO t SELECT * FROM numbers", *get_checkpoint_settings("1 h"))
    job.wait_until(lambda: len(elastic.fetch_documents("prompt")) > 15, "two commits")


def test_tls_authentication_and_order_of_retries(tailrace):
    """The test node has neither TLS nor users, and cannot fail one chosen item, so this test uses a mock."""
    certificate, key = tailrace.directory / "certificate.pem", tailrace.directory / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
            numbers = [json.loads(line)["doc"]["n"] for line in lines[1::2]]
            items = [{"update": {"status": 200}} for _ in numbers]
            if not requests:
                items[0] = {"update": {"status": 429, "error": {"type": "es_rejected_execution_exception"}}}
            requests.append((self.headers["Authorization"], numbers))
            body = json.dumps({"errors": True, "items": items}).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def make_insert(options):
            columns, hosts = "id STRING METADATA, n INT", f"https://127.0.0.1:{server.server_port}"
            table = declare_table("t", columns, hosts=hosts, index="t", **options)
            return f"{table} INSERT INTO t VALUES ('a', 1), ('b', 2), ('a', 3)"

        try:
            assert "certificate" in tailrace.query_error(make_insert({}))
            login = {"username": "me", "password": "pw", "failure-handler": "retry-rejected"}
            tailrace.run(make_insert(login | {"ssl.ca-file": certificate}), threads=1)
            tailrace.run(make_insert({"api-key": "a2V5", "allow-insecure": "true"}), threads=1)
        finally:
            server.shutdown()
    assert requests == [("Basic bWU6cHc=", [1, 2, 3]), ("Basic bWU6cHc=", [1, 3]), ("ApiKey a2V5", [1, 2, 3])]
