"""CREATE MODEL, ML_PREDICT against a mock of OpenAI's API on loopback, and VECTOR_SEARCH."""

import contextlib
import itertools
import json
import math
import os
import random
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from runner import format_with_clause, get_checkpoint_settings
from servers import TIMEOUT_SECONDS

API_KEY = "sk-very-private"


class Handler(BaseHTTPRequestHandler):
    """Completes a text with its upper case, and embeds it as [length, 0.5]. Any text with "bad" gets status 400."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.on_request()
        inputs = request.get("input") or [request["messages"][-1]["content"]]
        if self.headers["Authorization"] != f"Bearer {API_KEY}":
            self.respond(401, {"error": {"message": f"incorrect key: {self.headers['Authorization']}"}})
        elif self.server.statuses:
            self.respond(self.server.statuses.pop(), {"error": {"message": "overloaded"}})
        elif inputs == ["queued"]:
            self.respond_with_endless_white_space()
        elif inputs == ["echo"]:
            self.respond(404, {"error": {"message": f"no route {self.path}: {'é' * 300}"}})
        elif any("bad" in text for text in inputs):
            self.respond(400, {"error": {"message": "invalid input"}})
        elif self.path == "/v1/embeddings":
            data = [{"index": index, "embedding": [len(text), 0.5]} for index, text in enumerate(inputs)]
            self.respond(200, {"data": data[::-1]})
        else:
            choices = [{"message": {"content": inputs[0].upper() + "!" * i}} for i in range(request.get("n", 1))]
            self.respond(200, {"choices": choices})

    def respond(self, status, body):
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.send_header("Request", f"{self.path} {self.headers['Authorization']}")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def respond_with_endless_white_space(self):
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            while True:
                self.wfile.write(b"\n")
                time.sleep(0.01)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.socket.listen(128)
        mock.requests, mock.statuses, mock.on_request = [], [], lambda: None
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


def format_model(server, path="chat/completions", output="reply STRING", **options):
    defaults = {"provider": "openai", "model": "tiny", "api-key": API_KEY}
    defaults["endpoint"] = f"http://127.0.0.1:{server.server_port}/v1/{path}"
    with_clause = format_with_clause(defaults | {key.replace("_", "-"): value for key, value in options.items()})
    return f"CREATE MODEL m INPUT (prompt STRING) OUTPUT ({output}) {with_clause};"


def format_prediction(texts, config="", columns="*"):
    values = ", ".join("CAST(NULL AS STRING)" if text is None else f"CAST('{text}' AS STRING)" for text in texts)
    return f"""CREATE VIEW t AS SELECT * FROM (VALUES {values}) AS v (reply);
        SELECT {columns} FROM ML_PREDICT(TABLE t, MODEL m, DESCRIPTOR(reply){config})"""


def test_chat_request_has_the_options_and_each_choice_is_a_row(tailrace, server):
    options = {"system_prompt": "Shout.", "temperature": 0.5, "max_tokens": 9, "n": 2, "stop": "a,b"}
    model = format_model(server, **options, response_format="json_object")
    actual_rows = tailrace.query_rows(model + format_prediction(['t"é', None], columns="reply, reply0"), threads=1)
    assert actual_rows == [['t"é', 'T"É'], ['t"é', 'T"É!'], [None, None]]
    messages = [{"role": "system", "content": "Shout."}, {"role": "user", "content": 't"é'}]
    expected_request = {"model": "tiny", "messages": messages, "temperature": 0.5, "max_tokens": 9, "n": 2}
    assert server.requests == [expected_request | {"stop": ["a", "b"], "response_format": {"type": "json_object"}}]


def test_requests_are_concurrent_and_rows_keep_their_order(tailrace, server):
    server.on_request = threading.Barrier(12, timeout=TIMEOUT_SECONDS).wait
    texts = [f"text {index}" for index in range(24)]
    query = format_prediction(texts, ", MAP['max-concurrent-operations', '12', 'async', 'true']")
    assert tailrace.query_rows(format_model(server) + query, threads=1) == [[text, text.upper()] for text in texts]


def test_backlog_is_answered_in_small_batches_across_a_stop(tailrace, server, tmp_path):
    """The server answers 40 requests, and then no more until their results are printed."""
    is_released = threading.Event()
    request_ids = itertools.count()
    server.on_request = lambda: next(request_ids) < 40 or is_released.wait(TIMEOUT_SECONDS)
    (tmp_path / "input").mkdir()
    (tmp_path / "input" / "texts.csv").write_text("".join(f"text {index}\n" for index in range(300)))
    script = f"""{format_model(server)}
        CREATE TABLE t (text STRING) WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv',
            'source.monitor-interval' = '1 s');
        SELECT reply FROM ML_PREDICT(TABLE t, MODEL m, DESCRIPTOR(text))"""
    first_job = tailrace.start(script, *get_checkpoint_settings(), threads=1)
    first_job.wait_until(first_job.read_changes)
    first_job.process.terminate()
    is_released.set()
    changes = first_job.finish().read_changes()
    second_job = tailrace.start(script, *get_checkpoint_settings())
    second_job.wait_until(lambda: len(changes) + len(second_job.read_changes()) >= 300)
    assert changes + second_job.stop().read_changes() == [["+I", f"TEXT {index}"] for index in range(300)]


def test_condition_on_a_prediction_filters_it(tailrace, server):
    query = format_prediction(["A", "b"]) + " WHERE reply = reply0"
    assert tailrace.query_rows(format_model(server) + query) == [["A", "A"]]


def test_retraction_repeats_the_prediction_of_its_row(tailrace, server):
    """Each request gets another number of choices, as if the model sampled."""
    server.on_request = lambda: server.requests[-1].update(n=len(server.requests))
    counts = "(SELECT CAST(COUNT(*) AS STRING) AS n FROM (VALUES 1, 2) AS v (i) GROUP BY i / 10)"
    script = f"{format_model(server)} SELECT * FROM ML_PREDICT({counts}, MODEL m, DESCRIPTOR(n))"
    rows = Counter()
    for kind, *cells in tailrace.run(script, "tailrace.batch-rows=1", threads=1).read_changes():
        rows[tuple(cells)] += 1 if kind in ("+I", "+U") else -1
    assert {count for (count, _), weight in rows.items() if weight} == {"2"}


def test_embeddings_are_batched_and_only_the_rejected_input_is_ignored(tailrace, server):
    model = format_model(server, "embeddings", "vector ARRAY<FLOAT>", dimension=2, error_handling_strategy="IGNORE")
    texts = ["x" * length for length in range(1, 101)]
    job = tailrace.run(model + format_prediction([*texts, "bad"]), threads=1)
    assert job.read_changes() == [["+I", text, f"[{len(text)}.0, 0.5]"] for text in texts]
    assert "skipping rows after an error" in job.stderr
    assert {"model": "tiny", "dimensions": 2, "input": texts[:64]} in server.requests


def test_error_columns_describe_an_ignored_error(tailrace, server):
    output = "r STRING, `error-string` STRING, `http-status-code` INT, `http-headers-map` MAP<STRING, ARRAY<STRING>>"
    query = format_prediction(
        ["ok", "bad"], columns="r, `error-string`, `http-status-code`, `http-headers-map`['retry-after']"
    )
    assert tailrace.query_rows(
        format_model(server, output=output, retry_fallback_strategy="IGNORE") + query, threads=1
    ) == [
        ["OK", None, None, None],
        [None, "the server returned status 400: invalid input", "400", "[0]"],
    ]


def test_error_columns_are_valid_utf8_without_secrets(tailrace, server):
    output = "r STRING, `error-string` STRING, `http-headers-map` MAP<STRING, ARRAY<STRING>>"
    model = format_model(server, "chat/completions?token=private", output, error_handling_strategy="IGNORE")
    query = format_prediction(["echo"], columns="`error-string`, `http-headers-map`['request']")
    [[message, header]] = tailrace.query_rows(model + query)
    assert message == f"the server returned status 404: no route /v1/chat/completions?token=*******: {'é' * 178}..."
    assert header == f"[/v1/chat/completions?token=******* Bearer {'*' * len(API_KEY)}]"


def test_completion_may_contain_nul(tailrace, server):
    query = "SELECT reply FROM ML_PREDICT((SELECT 'a' || CHR(0) || 'b' AS x), MODEL m, DESCRIPTOR(x))"
    assert tailrace.query_rows(format_model(server) + query) == [["A\0B"]]


def test_timeout_applies_while_the_server_sends_white_space(tailrace, server):
    query = format_prediction(["queued"], ", MAP['timeout', '200 ms']")
    assert "reached its 'timeout' after 0 retries" in tailrace.query_error(format_model(server) + query)


def test_transient_errors_are_retried_up_to_retry_num(tailrace, server):
    script = format_model(server, retry_num=2) + format_prediction(["a"])
    server.statuses = [429, 503]
    assert tailrace.query_rows(script) == [["a", "A"]]
    server.statuses = [429] * 3
    assert "failed after 2 retries: the server returned status 429: overloaded" in tailrace.query_error(script)


def test_api_key_is_in_no_message_plan_or_checkpoint(tailrace, server, tmp_path):
    error = tailrace.query_error(format_model(server, api_key="sk-wrong") + format_prediction(["a"]))
    assert "status 401: incorrect key" in error
    assert "sk-wrong" not in error
    assert len(server.requests) == 1
    query = "SELECT * FROM ML_PREDICT(INPUT => (SELECT 'a' AS x), MODEL => MODEL m, ARGS => DESCRIPTOR(x))"
    script = f"{format_model(server)} SHOW CREATE MODEL m; EXPLAIN {query}; {query}"
    job = tailrace.run(script, *get_checkpoint_settings())
    stored_files = [path for path in (tmp_path / "checkpoints").rglob("*") if path.is_file()]
    assert stored_files
    assert not any(API_KEY.encode() in path.read_bytes() for path in stored_files)
    assert API_KEY not in job.stdout + job.stderr


@pytest.mark.parametrize(
    ("options", "config", "expected_message"),
    [
        ({"provider": "triton"}, "", "'provider' = 'triton' is not supported"),
        ({"path": "images"}, "", "ends in /chat/completions or /embeddings"),
        ({"path": "embeddings"}, "", "one column of type ARRAY<FLOAT>"),
        ({"temperatur": "1"}, "", "temperature"),
        ({"top_p": "high"}, "", "expected a number"),
        ({"max_context_size": "10"}, "", "no tokenizer"),
        ({}, ", MAP['speed', '1']", "CONFIG has no key 'speed'"),
    ],
)
def test_invalid_model_is_rejected_before_any_request(tailrace, server, options, config, expected_message):
    assert expected_message in tailrace.query_error(format_model(server, **options) + format_prediction(["a"], config))
    assert server.requests == []


def test_catalog_file_keeps_models_and_functions(tailrace, server):
    def run_script(sql):
        return tailrace.spawn("run", "--output", "changelog", "--catalog", "catalog.json", "-e", sql).finish()

    run_script(f"""{format_model(server, n=3)} ALTER MODEL m RENAME TO renamed; ALTER MODEL renamed RESET ('n');
        ALTER MODEL renamed SET ('model' = 'it''s'); CREATE MODEL dropped WITH (); DROP MODEL dropped;
        CREATE FUNCTION twice(s STRING) RETURNS STRING RETURN s || s; CREATE FUNCTION unused AS 'com.example.F'""")
    job = run_script("""SHOW MODELS; DESCRIBE MODEL renamed;
        SELECT twice(reply) FROM ML_PREDICT((SELECT 'a' AS x), MODEL renamed, DESCRIPTOR(x))""")
    assert [change[1:] for change in job.read_changes()] == [
        ["renamed"],
        ["prompt", "STRING", "TRUE", "TRUE"],
        ["reply", "STRING", "TRUE", "FALSE"],
        ["AA"],
    ]
    assert server.requests[0]["model"] == "it's"


def write_vector_table(directory, name, vectors):
    lines = (json.dumps({"id": index, "v": vector}) + "\n" for index, vector in enumerate(vectors))
    (directory / name).write_text("".join(lines))
    return f"""CREATE TABLE {name} (id INT, v ARRAY<DOUBLE>, label AS 'row ' || CAST(id AS STRING))
        WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'json');"""


def test_vector_search_returns_the_rows_with_the_highest_cosine_similarity(tailrace, tmp_path):
    generator = random.Random(1)
    vectors = [[generator.uniform(-1, 1) for _ in range(7)] for _ in range(2100)]
    items, queries = vectors[:2080], vectors[2080:]
    tables = write_vector_table(tmp_path, "items", [*items, None]) + write_vector_table(tmp_path, "queries", queries)
    actual_rows = tailrace.query_rows(f"""{tables} SELECT q.id, s.label, score
        FROM queries AS q, LATERAL TABLE(VECTOR_SEARCH(TABLE items, DESCRIPTOR(v), q.v, 3)) AS s""")
    expected_rows = []
    for query_id, query in enumerate(queries):
        scores = [math.sumprod(query, item) / math.hypot(*query) / math.hypot(*item) for item in items]
        nearest = sorted(range(len(items)), key=scores.__getitem__, reverse=True)[:3]
        expected_rows += [[str(query_id), f"row {index}", pytest.approx(scores[index])] for index in nearest]
    assert [[query_id, label, float(score)] for query_id, label, score in actual_rows] == expected_rows


def test_vector_search_forms(tailrace, tmp_path):
    tables = write_vector_table(tmp_path, "t", [[1, 0], [0, 2], None, [3, 1]])
    assert tailrace.query_rows(f"""{tables}
        SELECT id FROM TABLE(VECTOR_SEARCH(TABLE t, ARRAY[0, 1], DESCRIPTOR(v), 10));
        SELECT q.id, s.id FROM t AS q LEFT JOIN LATERAL TABLE(VECTOR_SEARCH(SEARCH_TABLE => TABLE t, TOP_K => 2,
            COLUMN_TO_QUERY => q.v, COLUMN_TO_SEARCH => DESCRIPTOR(v))) AS s ON s.id <> q.id AND s.score > 0.5""") == [
        *(["1"], ["3"], ["0"]),
        *(["0", "3"], ["1", None], ["2", None], ["3", "0"]),
    ]
    error = tailrace.query_error(f"{tables} SELECT * FROM VECTOR_SEARCH(TABLE t, DESCRIPTOR(v), ARRAY[1, 2, 3], 1)")
    assert "cannot compare a vector of 3 elements with one of 2" in error


def test_vector_search_sees_later_rows_of_a_database(tailrace, postgresql, tmp_path):
    postgresql.run("CREATE TABLE items (id INT, v REAL[])", "INSERT INTO items VALUES (1, '{1, 0}')")
    os.mkfifo(tmp_path / "queries")
    job = tailrace.start(f"""{postgresql.define_table("items", "id INT, v ARRAY<FLOAT>")}
        CREATE TABLE queries (q ARRAY<FLOAT>) WITH ('connector' = 'filesystem', 'path' = 'queries', 'format' = 'json');
        SELECT id FROM queries,
            LATERAL TABLE(VECTOR_SEARCH(TABLE items, DESCRIPTOR(v), q, 1, MAP['refresh-interval', '0 s']))""")
    with open(os.open(tmp_path / "queries", os.O_RDWR), "w", buffering=1) as queries:
        queries.write('{"q": [0, 1]}\n')
        job.wait_until(job.read_changes)
        postgresql.run("INSERT INTO items VALUES (2, '{1, 9}')")
        queries.write('{"q": [0, 1]}\n')
    assert job.finish().read_changes() == [["+I", "1"], ["+I", "2"]]
