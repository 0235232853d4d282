"""One job for each diagnosis finding. They run concurrently, because a finding takes several seconds to appear."""

import os
import re

import pytest
from runner import Tailrace
from web.client import start_web_job
from web.tables import InputDirectory, define_blackhole_job, define_count_per_second, define_random_numbers

NOW = "t AS LOCALTIMESTAMP, WATERMARK FOR t AS t - INTERVAL '1' MINUTE"
EVERY_KEY = define_random_numbers("g", 2000) + define_blackhole_job(
    "counts", "SELECT n, COUNT(*) AS c FROM g GROUP BY n"
)
ONE_KEY = define_random_numbers("g", 500, "k AS IF(n % 10 < 9, '<main>', CAST(n % 50 AS STRING))")
SCATTERED = "t AS TIMESTAMPADD(SECOND, -CAST(n % 100 AS INT), LOCALTIMESTAMP), WATERMARK FOR t AS t"
YEARLY = """SELECT n, COUNT(*) AS c FROM TABLE(TUMBLE(TABLE g, DESCRIPTOR(t), INTERVAL '365' DAY(3)))
    GROUP BY n, window_start, window_end"""
CONSTANT_EVENT_TIME = "t AS TO_TIMESTAMP_LTZ(n % 2, 3), WATERMARK FOR t AS t"
JOBS = {
    "long window": (define_random_numbers("g", 2000, NOW) + define_blackhole_job("counts", YEARLY),),
    "stuck window": (define_random_numbers("g", 2000, CONSTANT_EVENT_TIME) + define_blackhole_job("counts", YEARLY),),
    "growing": (EVERY_KEY,),
    "expiring": (EVERY_KEY, "table.exec.state.ttl=1 h"),
    "healthy": (define_random_numbers("g", 100, NOW) + define_count_per_second("g"),),
    "hot": (ONE_KEY + define_blackhole_job("counts", "SELECT k, COUNT(*) AS c FROM g GROUP BY k"),),
    "late": (define_random_numbers("g", 100, SCATTERED) + define_count_per_second("g"),),
    "unlogged": (
        define_random_numbers("g", 100, SCATTERED) + define_count_per_second("g"),
        "tailrace.log.diagnosis=false",
    ),
}


@pytest.fixture(scope="module")
def web_clients(tmp_path_factory):
    runner = Tailrace(tmp_path_factory.mktemp("diagnosis"))
    # The first job's standard output is a pipe that nobody reads.
    os.mkfifo(runner.directory / "job0.out")
    unread = os.open(runner.directory / "job0.out", os.O_RDONLY | os.O_NONBLOCK)
    try:
        printed = "CREATE TABLE printer (n BIGINT) WITH ('connector' = 'print'); INSERT INTO printer SELECT n FROM g"
        web_clients = {"slow": start_web_job(runner, define_random_numbers("g", 100000) + printed)}
        web_clients |= {name: start_web_job(runner, *job) for name, job in JOBS.items()}
        empty = InputDirectory(runner.directory / "empty").define_table("nothing", f"n BIGINT, {NOW}")
        web_clients["quiet"] = start_web_job(runner, empty + "SELECT n FROM nothing")
        both = "CREATE VIEW g AS SELECT t FROM busy UNION ALL SELECT t FROM nothing;" + define_count_per_second("g")
        web_clients["held"] = start_web_job(runner, empty + define_random_numbers("busy", 100, NOW) + both)
        web_clients["idle"] = start_web_job(
            runner, empty + define_random_numbers("busy", 100, NOW) + both, "table.exec.source.idle-timeout=1 s"
        )
        yield web_clients
        for name, web_client in web_clients.items():
            if name != "slow":
                web_client.job.stop()
    finally:
        runner.kill_jobs()
        os.close(unread)


def assert_warns_once(web_client, kind, remedy):
    web_client.wait_for_total(1, "tailrace_diagnosis", kind=kind.replace("-", "_"))
    web_client.wait_until(lambda: remedy in web_client.job.stderr, "the log")
    assert web_client.job.stderr.count(remedy) == 1


def test_slow_sink_is_named(web_clients):
    finding = web_clients["slow"].wait_for_finding("bottleneck")
    assert (
        finding["text"].startswith("the bottleneck is the sink 'INSERT INTO printer'") and finding["level"] == "warning"
    )
    assert_warns_once(web_clients["slow"], "bottleneck", "speed up what it writes to")


def test_table_that_holds_back_the_watermark_is_named(web_clients):
    finding = web_clients["held"].wait_for_finding("silent-split")
    assert re.search(
        r"table 'nothing' has been silent for \d+ s, since 20.* keeps the watermark from starting", finding["text"]
    )
    assert_warns_once(web_clients["held"], "silent-split", "table.exec.source.idle-timeout")


def test_idle_timeout_resolves_the_silent_split_finding(web_clients):
    assert web_clients["idle"].wait_for_finding("quiet-source")["text"].startswith("table 'nothing'")
    assert len(web_clients["idle"].fetch_findings()) == 1


def test_source_without_rows_is_noted_but_not_logged(web_clients):
    finding = web_clients["quiet"].wait_for_finding("quiet-source")
    assert finding["text"].startswith("table 'nothing' has returned no row for") and finding["level"] == "note"
    assert "has returned no row" not in web_clients["quiet"].job.stderr


def test_hot_key_is_named(web_clients):
    finding = web_clients["hot"].wait_for_finding("hot-key")
    assert finding["text"].startswith("the key k = '<main>' is hot") and "mini-batch" in finding["remedy"]


def test_late_rows_produce_a_warning(web_clients):
    assert "of its rows for being behind the watermark" in web_clients["late"].wait_for_finding("late-rows")["text"]
    assert_warns_once(web_clients["late"], "late-rows", "give the WATERMARK a longer delay")


def test_unbounded_state_growth_is_named(web_clients):
    finding = web_clients["growing"].wait_for_finding("growing-state")
    assert finding["text"].startswith("the state of 'GROUP BY n") and "nothing ever removes them" in finding["text"]
    assert_warns_once(web_clients["growing"], "growing-state", "SET 'table.exec.state.ttl' = '1 d';")


def test_window_with_a_stalled_watermark_is_reported_as_growing_state(web_clients):
    assert "its watermark does not advance" in web_clients["stuck window"].wait_for_finding("growing-state")["text"]


def test_healthy_jobs_have_no_findings_and_logging_can_be_disabled(web_clients):
    for web_client in (web_clients[name] for name in ("expiring", "healthy", "long window", "unlogged")):
        web_client.wait_until(
            lambda web_client=web_client: len(web_client.get(f"{web_client.path}/live")["trend"]) >= 11,
            "time for any finding",
        )
        assert "hint:" not in web_client.job.stderr
    assert (
        web_clients["expiring"].fetch_findings()
        == web_clients["healthy"].fetch_findings()
        == web_clients["long window"].fetch_findings()
        == []
    )
    assert [finding["kind"] for finding in web_clients["unlogged"].fetch_findings()] == ["late-rows"]
