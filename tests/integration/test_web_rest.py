"""The REST routes, and the commands that call them."""

import json
import re
from pathlib import Path

import pytest
from runner import Tailrace, format_with_clause, get_checkpoint_settings
from web.client import OPERATOR, WebClient, start_web_job
from web.tables import InputDirectory, define_blackhole_job

NAME = 'sales <b>"\x1b[2J'


def define_count_job(input_directory):
    return (
        input_directory.define_table("sales", "item STRING")
        + "SELECT item, COUNT(*) FROM sales WHERE item <> '<i>' GROUP BY item"
    )


def wait_for_count(web_client, item, count):
    web_client.wait_until(
        lambda: [item, str(count)] in [change[1:] for change in web_client.job.read_changes()], "the count"
    )


@pytest.fixture(scope="module")
def web_client(tmp_path_factory):
    runner = Tailrace(tmp_path_factory.mktemp("rest"))
    input_directory = InputDirectory(runner.directory / "in")
    input_directory.put(*[{"item": "tea"}] * 3, {"item": "<i>"})
    try:
        web_client = start_web_job(
            runner, define_count_job(input_directory), f"pipeline.name={NAME}", *get_checkpoint_settings("200 ms")
        )
        wait_for_count(web_client, "tea", 3)
        yield web_client
        web_client.job.stop()
    finally:
        runner.kill_jobs()


def test_overviews_list_the_job(web_client):
    [job] = web_client.get("/jobs/overview")["jobs"]
    assert re.fullmatch("[0-9a-f]{32}", job["jid"])
    assert (job["name"], job["state"], job["end-time"]) == (NAME.replace("\x1b", "?"), "RUNNING", -1)
    assert job["tasks"]["total"] == job["tasks"]["running"] == 4 and job["tasks"]["failed"] == 0
    assert job["start-time"] <= job["last-modification"] and job["duration"] >= 0
    assert web_client.get("/v1/jobs") == {"jobs": [{"id": job["jid"], "status": "RUNNING"}]}
    assert web_client.get("/overview").items() >= {"jobs-running": 1, "jobs-failed": 0, "slots-total": 2}.items()


def test_job_has_a_vertex_for_each_stage(web_client):
    job = web_client.get(web_client.path)
    first, second = job["vertices"]
    assert first["name"].startswith("FROM sales") and second["name"].startswith("GROUP BY item")
    assert (first["metrics"]["write-records"], second["metrics"]["read-records"]) == (3, 3)
    assert (second["parallelism"], second["status"], second["tasks"]["RUNNING"]) == (2, "RUNNING", 2)
    assert web_client.get(f"{web_client.path}/plan") == {"plan": job["plan"]}
    source, counter = job["plan"]["nodes"]
    assert [source["id"], counter["id"]] == [first["id"], second["id"]]
    assert [(edge["id"], edge["ship_strategy"]) for edge in counter["inputs"]] == [(source["id"], "HASH")]
    assert "'&lt;i&gt;'" in source["description"]


def test_checkpoint_config_has_the_interval(web_client):
    config = web_client.get(f"{web_client.path}/checkpoints/config")
    assert (config["mode"], config["interval"], config["min_pause"]) == ("exactly_once", 200, 0)


def test_checkpoints_are_listed_newest_first(web_client):
    web_client.wait_until(lambda: web_client.get(f"{web_client.path}/checkpoints")["counts"]["completed"] >= 2)
    found = web_client.get(f"{web_client.path}/checkpoints")
    newest, older, *_ = found["history"]
    assert newest == found["latest"]["completed"] and newest["id"] > older["id"]
    assert newest["status"] == "COMPLETED" and newest["state_size"] > 0
    assert newest["end_to_end_duration"] == newest["latest_ack_timestamp"] - newest["trigger_timestamp"]
    assert found["summary"]["state_size"]["max"] == max(item["state_size"] for item in found["history"])
    assert found["counts"]["failed"] == 0 and found["latest"]["failed"] is None


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "expected_text"),
    [
        ("GET", "/jars", None, 404, "no route GET /jars"),
        ("GET", "/jobs/0", None, 404, "no job '0'"),
        ("GET", "/%FF", None, 404, "no route"),
        ("DELETE", "JOB", None, 405, "only GET, PATCH"),
        ("GET", "JOB/plan?deep=1", None, 400, "no parameter 'deep'"),
        ("PATCH", "JOB?mode=cancel&mode=stop", None, 400, "given twice"),
        ("PATCH", "JOB?mode=stop", None, 400, "can only be 'cancel'"),
        ("GET", "JOB/exceptions?maxExceptions=x", None, 400, "maxExceptions"),
        ("GET", "JOB/savepoints/7", None, 404, "request-id '7'"),
        ("POST", "JOB/savepoints", "{", 400, "not JSON"),
        ("POST", "JOB/savepoints", "[]", 400, "a JSON object"),
        ("POST", "JOB/savepoints", {}, 400, "no directory is specified"),
        ("POST", "JOB/savepoints", {"targetDirectory": "x"}, 400, "takes no 'targetDirectory'"),
        ("POST", "JOB/savepoints", {"target-directory": 1}, 400, "must be a string"),
        ("POST", "JOB/stop", {"targetDirectory": "x", "drain": 1}, 400, "'drain' must be true or false"),
    ],
)
def test_invalid_request_is_rejected_with_a_message(web_client, method, path, body, status, expected_text):
    assert expected_text in web_client.send_request(path.replace("JOB", web_client.path), method, body).get_error(
        status
    )
    assert web_client.get(f"{web_client.path}/status") == {"status": "RUNNING"}


def test_repeated_request_creates_one_savepoint(web_client, tmp_path):
    request = {"target-directory": str(tmp_path), "triggerId": "ab" * 16, "cancel-job": False}
    for _ in range(2):
        response = web_client.send_request(f"{web_client.path}/savepoints", "POST", request)
        assert (response.status, response.json()) == (202, {"request-id": "ab" * 16})
        result = web_client.wait_until(lambda: web_client.get(f"{web_client.path}/savepoints/{'ab' * 16}")["operation"])
    assert [Path(result["location"])] == list(tmp_path.iterdir())


def test_savepoint_that_cannot_be_written_leaves_the_job_running(web_client, tailrace, tmp_path):
    (tmp_path / "file").touch()
    for expected_text in (["savepoint", str(web_client.port)], ["stop", str(web_client.port), "--savepoint"]):
        assert "the savepoint failed" in tailrace.spawn(*expected_text, "file/saved").finish(1).stderr
        assert web_client.get(f"{web_client.path}/status") == {"status": "RUNNING"}


def test_top_shows_each_operator_and_no_control_character(web_client, tailrace):
    shown = tailrace.spawn("top", str(web_client.port), "--once").finish().stdout
    assert shown.startswith('sales <b>"?[2J  RUNNING')
    assert re.search(r"(?m) 4 +0B +- +FROM sales$", shown) and re.search(r"(?m) 3 +[\d.]+k?B +- +GROUP BY item", shown)
    assert "no such job" in tailrace.spawn("top", str(web_client.port), "--job", "other").finish(1).stderr


def test_command_reports_that_no_job_responds(tailrace, closed_port):
    assert "no job responds" in tailrace.spawn("stop", str(closed_port)).finish(1).stderr


def test_jobs_resume_from_savepoints_of_the_savepoint_and_stop_commands(tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    web_client = start_web_job(tailrace, define_count_job(input_directory), *get_checkpoint_settings("1 h"))
    saved = []
    for count, expected_text in (
        (1, ["savepoint", str(web_client.port)]),
        (2, ["stop", str(web_client.port), "--savepoint"]),
    ):
        input_directory.put({"item": "tea"})
        wait_for_count(web_client, "tea", count)
        saved.append(tailrace.spawn(*expected_text, "saved").finish().stdout.strip())
    web_client.job.finish()
    input_directory.put({"item": "tea"})
    for count, path in enumerate(saved, 1):
        start = f"execution.state-recovery.path={path}"
        web_client = start_web_job(
            tailrace, define_count_job(input_directory), start, *get_checkpoint_settings("1 h", f"again{count}")
        )
        wait_for_count(web_client, "tea", 3)
        assert web_client.job.read_changes()[0] == ["-U", "tea", str(count)]
        assert web_client.get(f"{web_client.path}/checkpoints")["counts"]["restored"] == 1
        tailrace.spawn("stop", str(web_client.port)).finish()
        web_client.job.finish()


def test_failure_is_shown_while_the_job_waits_to_restart(tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    sql = input_directory.define_table("sales", "n INT") + define_blackhole_job("nowhere", "SELECT n FROM sales")
    restarts = "restart-strategy.type=fixed-delay", "restart-strategy.fixed-delay.delay=1 h"
    web_client = start_web_job(tailrace, sql, *restarts, *get_checkpoint_settings("1 h"))
    (tmp_path / "checkpoints").rename(tmp_path / "gone")
    (tmp_path / "checkpoints").touch()
    assert web_client.send_request(f"{web_client.path}/savepoints", "POST", {"target-directory": "saved"}).status == 202
    web_client.wait_for_total(1, "flink_jobmanager_job_numRestarts")
    assert web_client.fetch_metrics().get_total("flink_jobmanager_job_uptime") == 0
    assert web_client.fetch_metrics().get_total("flink_jobmanager_job_numberOfFailedCheckpoints") == 1
    assert (web_client.send_request("/healthz").status, web_client.send_request("/readyz").status) == (200, 503)
    assert web_client.get(f"{web_client.path}/status") == {"status": "RESTARTING"}
    [failure] = web_client.get(f"{web_client.path}/exceptions")["exceptionHistory"]["entries"]
    assert "checkpoints" in failure["stacktrace"]
    none = web_client.get(f"{web_client.path}/exceptions?maxExceptions=0")
    assert none == {"exceptionHistory": {"entries": [], "truncated": True}}


def test_jobs_of_a_script_share_a_server(tailrace, tmp_path):
    job = tailrace.spawn("run", "--web", "0", "-e", "SELECT 1;" + define_count_job(InputDirectory(tmp_path / "in")))
    web_client = WebClient(job)
    web_client.wait_until(
        lambda: [item["status"] for item in web_client.get("/jobs")["jobs"]] == ["RUNNING", "FINISHED"]
    )
    ended = web_client.get("/jobs")["jobs"][1]["id"]
    assert "has ended" in web_client.send_request(f"/jobs/{ended}", "PATCH").get_error(409)
    assert job.stop().stderr.count("the dashboard is at") == 1


def test_log_can_be_json(tailrace):
    log = tailrace.query_error('SELECT 1; SELECT "', "tailrace.log.format=json", "taskmanager.numberOfTaskSlots=2")
    notice, error = map(json.loads, log.splitlines())
    assert notice["level"] == "NOTICE" and "has no effect" in notice["message"]
    assert error["level"] == "ERROR" and error["message"].startswith("<-e>:1:18: ")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", error["time"])


def test_explain_analyze_counts_each_operator_and_writes_nothing(tailrace, tmp_path):
    (tmp_path / "in.csv").write_text("".join(f"{n}\n" for n in range(1000)))
    files = {"connector": "filesystem", "format": "csv"}
    sql = f"""CREATE TABLE numbers (n INT) {format_with_clause(files | {"path": "in.csv"})};
        CREATE TABLE digits (n INT) {format_with_clause(files | {"path": "out"})};
        EXPLAIN ANALYZE INSERT INTO digits SELECT DISTINCT n % 10 FROM numbers WHERE n >= 100"""
    plan = tailrace.run(sql, *get_checkpoint_settings()).stdout
    counts = re.findall(r"(\d+ rows [^;]*); [\d.]+ ms, \d+%", plan)
    assert counts[:2] == ["1000 rows out", "1000 rows in, 900 out"] and counts[-1] == "10 rows in"
    assert re.search(r"900 rows in, 10 out; .*; state up to \d+ kB", plan) and "Sink digits" in plan
    assert not (tmp_path / "out").exists() and not (tmp_path / "checkpoints").exists()


def test_explain_analyze_of_an_unbounded_query_can_be_watched_and_stopped(tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    web_client = start_web_job(
        tailrace, input_directory.define_table("sales", "n INT") + "EXPLAIN ANALYZE SELECT n FROM sales"
    )
    input_directory.put({"n": 1}, {"n": 2})
    web_client.wait_for_total(2, OPERATOR + "numRecordsIn", operator_name="SELECT")
    tailrace.spawn("stop", str(web_client.port)).finish()
    assert "2 rows out" in web_client.job.finish().stdout and "Stopped after" in web_client.job.stdout
