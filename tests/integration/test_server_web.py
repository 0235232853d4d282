"""The web port of `tailrace serve`: the routes of its jobs, and the commands that use them."""

import re
from pathlib import Path

from web.gateway import ServerClient
from web.served_jobs import start_failing_job, start_job


def test_routes_of_jobs_are_forwarded_or_answered_from_the_registry(tailrace, server_client, sql_session):
    first, second = start_job(sql_session, "first"), start_job(sql_session, "second")
    failed = start_failing_job(tailrace, server_client, sql_session, "failing")
    assert [server_client.send_request(path).text for path in ("/healthz", "/readyz")] == ["ok\n", "ok\n"]
    jobs = server_client.get("/v1/jobs/overview")["jobs"]
    expected = [(failed, "failing", "FAILED"), (second, "second", "RUNNING"), (first, "first", "RUNNING")]
    assert [(job["jid"], job["name"], job["state"]) for job in jobs] == expected

    server_client.path = f"/jobs/{first}"
    assert (
        server_client.get(server_client.path)["vertices"]
        and server_client.get(f"{server_client.path}/plan")["plan"]["jid"] == first
    )
    subscription = server_client.subscribe(where="n = 2 AND '%&' <> ''")
    assert subscription.read_rows(2) == [{"n": 2}] * 2
    subscription.close()
    assert "'missing'" in server_client.send_request(f"{server_client.path}/results?where=missing").get_error(400)
    assert "no route" in server_client.send_request(f"{server_client.path}/nothing").get_error(404)
    assert "no job" in server_client.send_request("/jobs/0/plan").get_error(404)

    assert "eleven" in server_client.get(f"/jobs/{failed}/live")["error"]
    assert "eleven" in server_client.get(f"/jobs/{failed}/exceptions")["exceptionHistory"]["entries"][0]["stacktrace"]
    assert "the job is FAILED" in server_client.send_request(f"/jobs/{failed}/plan").get_error(409)
    assert "has ended" in server_client.send_request(f"/jobs/{failed}", "PATCH").get_error(409)

    def fetch_complete_metrics():
        metrics = server_client.fetch_metrics()
        return metrics.get_values("tailrace_server_job_up") == [1, 1] and metrics

    metrics = server_client.wait_until(fetch_complete_metrics, "both processes respond in time")
    assert metrics.get_values("tailrace_server_job_state", job_name="failing", state="FAILED") == [1]
    uptimes = [labels["job_id"] for name, labels, _ in metrics.samples if name == "flink_jobmanager_job_uptime"]
    assert uptimes == [first, second]
    families = re.findall(r"(?m)^# TYPE (\w+)", metrics.text)
    assert len(families) == len(set(families))


def test_commands_stop_jobs_through_the_registry(tailrace, web_server, server_client, sql_session):
    first, second = start_job(sql_session, "first"), start_job(sql_session, "second")

    def run_command(name, job, *arguments):
        return tailrace.spawn(name, str(server_client.port), *arguments, "--job", job).finish().stdout.strip()

    def get_record(job_id):
        [job] = [job for job in server_client.get("/jobs/overview")["jobs"] if job["jid"] == job_id]
        return job["state"], job["savepoint"]

    assert "first" in run_command("top", "first", "--once")
    path = run_command("savepoint", "first")
    assert Path(path).is_dir() and get_record(first) == ("RUNNING", path)
    path = run_command("stop", "first", "--savepoint", "savepoints")
    assert Path(path).parent == tailrace.directory / "savepoints" and get_record(first) == ("FINISHED", path)
    run_command("stop", second)
    sql_session.execute("CREATE MATERIALIZED TABLE m FRESHNESS = INTERVAL '1' SECOND AS SELECT n FROM numbers")
    [table] = server_client.get("/materialized-tables")["tables"]
    assert "SUSPEND" in server_client.send_request(f"/jobs/{table['jid']}", "PATCH").get_error(409)
    web_server.stop()
    server_client = ServerClient(web_server.start(), "web")
    assert [get_record(first), get_record(second)] == [("FINISHED", path), ("CANCELED", None)]


def test_top_shows_the_error_of_a_failed_job(tailrace, server_client, sql_session):
    start_failing_job(tailrace, server_client, sql_session, "failing")
    output = tailrace.spawn("top", str(server_client.port), "--job", "failing").finish().stdout
    assert re.fullmatch(r"failing  FAILED .*\n\nerror: .*eleven.*\nhint: .*\n", output)
