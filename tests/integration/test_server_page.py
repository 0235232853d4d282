"""The page of `tailrace serve`, and the dashboards of its jobs, in headless Chromium."""

import re
import signal

import pytest
from selenium.webdriver.support.expected_conditions import staleness_of
from served import signal_process
from servers.browser import open_browser
from web.page import MARKUP, Page, emulate_device, open_running_page
from web.served_jobs import start_failing_job, start_job


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


def run_statements(page, text):
    page.type_text("#sql", text)
    page.click("#run")


def test_page_lists_jobs_and_runs_statements(browser, tailrace, server_client, sql_session):
    start_job(sql_session, "totals")
    start_failing_job(tailrace, server_client, sql_session, MARKUP)
    page = Page(browser, server_client)

    page.wait_for_text("#job-list li", "totalsRunning")
    page.wait_for_match("#job-list li", f"(?s){re.escape(MARKUP)}Failed.*eleven")

    run_statements(page, f"CREATE TEMPORARY VIEW v AS SELECT '{MARKUP};' AS `<b>`; -- ';\nSELECT *, 1 + 1 AS n FROM v;")
    page.wait_for_match("#result-note", "^1 row$")
    assert page.get_texts("#result th, #result td") == ["<b>", "n", f"{MARKUP};", "2"]
    assert page.get_texts("main img, main b") == []

    run_statements(page, "SELECT n, COUNT(*) AS total FROM numbers GROUP BY n")
    page.wait_for_text("#result-note", "Running: 3 rows")
    page.wait_for_change("#result tbody")
    page.click("#cancel")
    page.wait_for_text("#result-note", "Cancelled")

    run_statements(page, "CREATE MATERIALIZED TABLE m FRESHNESS = INTERVAL '1' SECOND AS SELECT n FROM numbers")
    page.wait_for_match("#table-list li", "(?s)m`Running.*Continuous refresh · freshness 1 s.*numbers")
    page.wait_for_count("#run:enabled", 1)

    browser.refresh()
    page.wait_for_text("#job-list li", "totalsRunning")
    run_statements(page, "SELECT * FROM v; SELECT missing FROM v; SELECT 1")
    page.wait_for_text("#result-note", "Statement 2 of 3 failed")
    page.wait_for_text("#result-error", "'missing'")

    for scheme in "light", "dark":
        with emulate_device(browser, 390, scheme):
            assert [entry for entry in page.get_contrast_ratios() if entry[0] < 4.5] == []
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 390

    # A click may return before the navigation starts, which then aborts the script that polls the page.
    browser.get(page.evaluate("#job-list li:last-child a", "node.href")[0])
    page.wait_for_text("#name", "totals")
    page.wait_for_match("#results td", r"^\d$")


def test_bounded_query_shows_its_final_rows_in_order_unless_changes_are_followed(browser, server_client):
    page = Page(browser, server_client)
    page.wait_for_text("#state", "Running")
    options = (
        "'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1500', 'rows-per-second' = '1500'"
    )
    table = f"CREATE TABLE s (n INT) WITH ('connector' = 'datagen', {options});"
    run_statements(page, f"{table} /* all */ SELECT n FROM s ORDER BY n DESC")
    page.wait_for_match("#result-note", "^1,500 rows; showing the first 1,000 rows$")
    assert page.get_texts("#result td") == [str(n) for n in range(1500, 500, -1)]

    top_three = "SELECT n FROM (VALUES 1, 4, 2, 3) AS v (n) ORDER BY n DESC LIMIT 3"
    run_statements(page, top_three)
    page.wait_for_match("#result-note", "^3 rows$")
    assert page.get_texts("#result td") == ["4", "3", "2"]
    page.click("#follows-changes")
    run_statements(page, top_three)
    page.wait_for_match("#result-note", "^3 rows; a stream does not keep them sorted$")
    assert sorted(page.get_texts("#result td")) == ["2", "3", "4"]


def test_dashboard_follows_a_job_through_a_crash_and_a_manual_restart(browser, server_client, sql_session):
    job_id = start_job(sql_session, "totals")
    page = open_running_page(browser, server_client, f"job.html?job={job_id}")
    page.wait_for_text("#results td", "+I")
    signal_process(job_id, signal.SIGKILL)
    page.wait_for_match("#facts", r"Workers\d.*Restarts1$")

    page.wait_for_text("#results-note", "A sample of the rows")
    sql_session.execute(f"STOP JOB '{job_id}'")
    page.wait_for_text("#state", "Stopped")
    old_row = page.find_element("#results tbody tr")
    sql_session.execute(f"RESTART JOB '{job_id}'")
    page.wait_for_text("#state", "Running")
    assert staleness_of(old_row)(browser), "the rows of the new run start a new list"


def test_job_that_was_stopped_with_a_savepoint_is_not_shown_as_finished(browser, server_client, sql_session):
    job_id = start_job(sql_session, "totals")
    [[path]] = sql_session.execute(f"STOP JOB '{job_id}' WITH SAVEPOINT")
    Page(browser, server_client).wait_for_text("#job-list li", "totalsStopped")
    page = Page(browser, server_client, f"job.html?job={job_id}")
    page.wait_for_match("#findings", f"^StoppedThe job was stopped.*{re.escape(path)}")
