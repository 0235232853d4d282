"""How the dashboard shows that a job stops, fails or restarts, in headless Chromium."""

import os
import re
from pathlib import Path

import pytest
from cluster.jobs import Orders, WindowJob
from cluster.processes import Cluster
from runner import get_checkpoint_settings
from servers import TIMEOUT_SECONDS, find_free_port
from servers.browser import open_browser
from web.client import WebClient, start_web_job
from web.page import MARKUP, TIMESTAMP_WITH_AGE, Page, open_running_page
from web.tables import (
    NOW,
    PRINT_NUMBERS,
    InputDirectory,
    define_count_per_second,
    define_random_numbers,
)


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture(autouse=True)
def extend_observer_timeout(monkeypatch):
    """A process waits 5 s for the page to read its outcome, which a browser on a loaded machine can exceed."""
    monkeypatch.setenv("TAILRACE_FAILPOINT_OBSERVER_TIMEOUT_MS", str(TIMEOUT_SECONDS * 1000))


def assert_shows_no_activity(page):
    assert page.get_texts(".finding.well, .flows, #controls") == []
    assert set(page.get_texts(".readings b")) == {"–"}


def wait_for_outcome(page, state, pattern):
    """Call it after the process has exited, so that the page cannot get the outcome any more."""
    match = page.wait_for_match("#findings", rf"(?s)^{state}The job .* at {TIMESTAMP_WITH_AGE}\.{pattern}")
    assert page.get_texts("#state") == [state]
    assert_shows_no_activity(page)
    return match


def test_finished_job_keeps_its_state_after_its_process_exits(browser, tailrace, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDWR), "w") as pipe:
        table = "CREATE TABLE g (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'pipe', 'format' = 'csv');"
        web_client = start_web_job(tailrace, table + PRINT_NUMBERS)
        page = open_running_page(browser, web_client)
        page.wait_for_text("#checkpoints", "This job takes none")
        assert "takes no checkpoints" in web_client.send_request(f"{web_client.path}/checkpoints/config").get_error(404)
        page.click("#savepoint")
        page.wait_for_text("#dialog", "cannot write a savepoint")
        print(7, file=pipe, flush=True)
        page.wait_for_match("#facts", r"Rows read1\D")
    web_client.job.finish()
    wait_for_outcome(page, "Finished", "$")
    page.wait_for_change("#findings")  # The age, which is redrawn after a failed request.
    wait_for_outcome(page, "Finished", "$")


def test_job_is_unreachable_only_while_it_does_not_answer(browser, tailrace):
    web_client = start_web_job(tailrace, define_random_numbers("g", 10) + PRINT_NUMBERS)
    page = open_running_page(browser, web_client)
    browser.execute_script("window.realFetch = fetch; window.fetch = async () => { throw new TypeError() }")
    page.wait_for_text("#state", "Unreachable")
    browser.execute_script("window.fetch = realFetch")
    page.wait_for_text("#controls", "Stop")
    page.wait_for_text("#facts", "Uptime")

    web_client.job.kill()
    page.wait_for_match("#findings", f"does not answer.*{TIMESTAMP_WITH_AGE}")
    assert page.get_texts("#state") == ["Unreachable"]
    assert_shows_no_activity(page)


def test_failed_job_shows_its_error(browser, tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    web_client = start_web_job(tailrace, input_directory.define_table("g", "n BIGINT") + PRINT_NUMBERS)
    page = open_running_page(browser, web_client)
    input_directory.put({"n": "seven"})
    web_client.job.finish(1)
    wait_for_outcome(page, "Failed", ".*seven")


def test_controls_write_a_savepoint_and_stop_the_job(browser, tailrace, tmp_path):
    web_client = start_web_job(
        tailrace, define_random_numbers("g", 10) + PRINT_NUMBERS, *get_checkpoint_settings("1 h")
    )
    page = open_running_page(browser, web_client)
    page.click("#savepoint")
    (tmp_path / "file").touch()
    page.enter_text("#directory", "file/saved")
    page.wait_for_text("#dialog-result.error", "file")
    page.enter_text("#directory", "saved")
    path = page.wait_for_match("#dialog-result", "Wrote (.*)")[1]
    assert Path(path).is_dir()
    page.wait_for_text("#checkpoints", path)

    page.click("#close")
    page.click("#stop")
    page.click("#writes-savepoint")
    page.enter_text("#directory", "last")
    web_client.job.finish()
    path = wait_for_outcome(page, "Stopped", "Its last savepoint is (?P<path>.*)")["path"]
    assert [Path(path)] == list((tmp_path / "last").resolve().iterdir()) and page.get_texts("#dialog") == []


def test_signal_shows_the_savepoint_and_a_new_token_is_prompted_for(browser, tailrace, tmp_path):
    sql, address = define_random_numbers("g", 10) + PRINT_NUMBERS, f"tailrace.web={find_free_port()}"
    settings = address, "execution.checkpointing.savepoint-dir=saved", *get_checkpoint_settings("1 h")
    web_client = start_web_job(tailrace, sql, *settings, token="first")
    page = Page(browser, web_client)
    page.wait_for_text("#sign-in", "needs its token")
    assert page.get_texts("main, #wrong-token") == []
    page.enter_text("#token", "wrong")
    page.wait_for_text("#wrong-token", "That is not the token")
    page.enter_text("#token", "first")
    page.wait_for_text("#state", "Running")
    assert page.get_texts("#sign-in") == [] and "first" not in browser.current_url
    web_client.job.stop()
    wait_for_outcome(page, "Stopped", f"Its last savepoint is {re.escape(str(tmp_path.resolve()))}/saved/")

    web_client = start_web_job(tailrace, sql, *settings, token="second")
    page.wait_for_text("#sign-in", "needs its token")
    assert page.get_texts("main, #state, .finding, #wrong-token") == []
    page.enter_text("#token", "second")
    page.wait_for_text("#results td", "+I")
    web_client.job.stop()


def test_job_without_a_process_is_shown_from_its_record(browser, tailrace):
    page = Page(browser, start_web_job(tailrace, define_random_numbers("g", 10) + PRINT_NUMBERS), "job.html?job=0a")
    page.wait_for_text("#findings", "there is no job '0a'")
    record = {"id": "0a", "name": "old", "state": "FAILED", "now": 9000, "started": 0, "ended": 5000, "restarts": 2}
    record |= {"error": MARKUP, "savepoint": "/saved/1"}
    browser.execute_script("window.fetch = async () => Response.json(arguments[0])", record)
    page.wait_for_match("#findings", rf"failed at 1970-01-01 00:00:05 UTC \(4 s ago\).{re.escape(MARKUP)}.*/saved/1")
    assert page.get_texts("#state, #facts dd, main") == ["Failed", "5 s", "2"]


def test_restart_loop_shows_the_failure_and_no_old_values(browser, tailrace, tmp_path):
    sql = define_random_numbers("g", 10, NOW) + define_count_per_second("g")
    web_client = start_web_job(
        tailrace,
        sql,
        *get_checkpoint_settings("1 h"),
        "restart-strategy.type=fixed-delay",
        "restart-strategy.fixed-delay.delay=1 h",
    )
    page = open_running_page(browser, web_client)
    page.wait_for_chart_reading("Watermark lag", r"^\d")
    (tmp_path / "checkpoints").rename(tmp_path / "gone")
    (tmp_path / "checkpoints").touch()
    assert web_client.send_request(f"{web_client.path}/savepoints", "POST", {"target-directory": "saved"}).status == 202
    page.wait_for_match(
        "#findings", r"(?s)^Last failure.*checkpoints.*the job failed \d+ s ago, which caused restart 1"
    )
    assert page.get_texts("#state") == ["Restarting"] and page.get_texts(".finding.well, .flows") == []
    assert re.match(r"–was [\d.]+ m?s, (now|.* ago)", page.get_chart_reading("Watermark lag"))
    assert web_client.fetch_metrics().get_total("tailrace_diagnosis", kind="restarts") == 1


def test_python_job_shows_its_operators_and_stops(browser, tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    program = Path(__file__).parent / "web/metered_job.py"
    job = tailrace.spawn("run", "-p", "1", "--web", "0", program, input_directory.define_table("given", "n INT"))
    page = open_running_page(browser, WebClient(job).wait_until_ready())
    assert page.get_texts("#name") == ["metered"] and "-> measured ->" in page.get_texts("#graph")[0]
    input_directory.put({"n": 1}, {"n": 2}, {"n": 6})
    page.evaluate("#graph .step", "node.textContent.includes('measured') && node.click()")
    page.wait_for_match("#operator", r"(?s)measured.*Rows in3\D")
    page.click("#stop")
    page.click("#confirm")
    job.finish()
    wait_for_outcome(page, "Stopped", "$")


def test_cluster_process_shows_its_slots_and_leaves(browser, tailrace, kafka, tmp_path):
    arguments = WindowJob(kafka, tmp_path, "shown").get_arguments(Orders(kafka, seed=1).define_table())
    cluster = Cluster(tailrace, kafka, arguments, slots=2)
    page = open_running_page(browser, WebClient(cluster.add("--web", "0")).wait_until_ready())
    page.wait_for_match("#workers", "worker 0.*worker 1")
    page.wait_for_text("#checkpoints", "Latest")
    page.click("#stop")
    page.wait_for_text("#dialog-text", "Only this process leaves the cluster")
    page.click("#confirm")
    cluster.finish()
    wait_for_outcome(page, "Stopped", "$")
