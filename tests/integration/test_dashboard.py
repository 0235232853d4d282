"""The dashboard of a running job, in headless Chromium. A finding takes seconds to appear, so the jobs for those
start first and run during the other tests. tests/unit/diagnosis_test.c has the thresholds."""

import contextlib
import itertools
import json
import os
import threading

import pytest
from runner import Tailrace, format_with_clause, get_checkpoint_settings
from selenium.webdriver.support.select import Select
from servers.browser import open_browser
from web.client import start_web_job
from web.page import MARKUP, TIMESTAMP_WITH_AGE, Page, emulate_device, open_running_page
from web.tables import (
    NOW,
    PRINT_NUMBERS,
    InputDirectory,
    define_blackhole_job,
    define_count_per_second,
    define_random_numbers,
)


def define_statement_set(queries):
    """Return a job that writes each query, whose columns are two BIGINTs, to a table of its name."""
    tables = "".join(f"CREATE TABLE {name} (k BIGINT, c BIGINT) WITH ('connector' = 'blackhole');" for name in queries)
    inserts = "".join(f"INSERT INTO {name} {query};" for name, query in queries.items())
    return f"{tables} EXECUTE STATEMENT SET BEGIN {inserts} END;"


def define_large_job():
    sums = ", ".join(f"SUM(n + {addend})" for addend in range(20))
    queries = {
        f"totals_{index}": f"""SELECT MOD(n, {index + 2}), {f"GREATEST({sums})" if index == 0 else "COUNT(*)"} + 1
            FROM g WHERE n > {index} GROUP BY MOD(n, {index + 2}) HAVING MAX(n) > 0"""
        for index in range(6)
    }
    return define_random_numbers("g", 10) + define_statement_set(queries)


@contextlib.contextmanager
def block_next_stdout(runner):
    """Make the standard output of the next job a pipe, and yield its non-blocking read end."""
    path = runner.directory / f"job{len(runner.jobs)}.out"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        yield pipe


@contextlib.contextmanager
def write_key_bursts(input_directory):
    """Write 20,000 new keys every 5 s."""
    keys, is_done = itertools.count(), threading.Event()

    def write_until_done():
        while not is_done.wait(5):
            input_directory.put(*(f'{{"n": {key}}}' for key in itertools.islice(keys, 20000)))

    thread = threading.Thread(target=write_until_done)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


@pytest.fixture(scope="module")
def shared_jobs(tmp_path_factory):
    runner = Tailrace(tmp_path_factory.mktemp("dashboard"))
    empty = InputDirectory(runner.directory / "empty").define_table("nothing", f"n BIGINT, {NOW}")
    bursts = InputDirectory(runner.directory / "bursts")
    union = "CREATE VIEW g AS SELECT t FROM busy UNION ALL SELECT t FROM nothing;"
    constant_time = "t AS TO_TIMESTAMP_LTZ(n % 1, 3), WATERMARK FOR t AS t"
    finite_keys = {
        "spread": "SELECT MOD(n, 50000), COUNT(*) FROM g GROUP BY MOD(n, 50000)",
        "skewed": "SELECT k, COUNT(*) FROM g GROUP BY k",
    }
    scripts = {
        "union": [empty + define_random_numbers("busy", 10, NOW) + union + define_count_per_second("g")],
        "constant time": [define_random_numbers("g", 10, constant_time) + define_count_per_second("g")],
        "finite keys": [
            define_random_numbers("g", 2000, "k AS IF(n % 10 < 9, 0, n % 50)") + define_statement_set(finite_keys)
        ],
        "bursts": [
            bursts.define_table("g", "n INT")
            + define_blackhole_job("counts", "SELECT n, COUNT(*) AS c FROM g GROUP BY n")
        ],
        "large": [define_large_job(), *get_checkpoint_settings("1 h", "hourly")],
    }
    with contextlib.ExitStack() as stack:
        stack.callback(runner.kill_jobs)
        stack.enter_context(write_key_bursts(bursts))
        stack.enter_context(block_next_stdout(runner))
        blocked = start_web_job(
            runner, define_random_numbers("g", 5000) + PRINT_NUMBERS, *get_checkpoint_settings("1 s")
        )
        web_clients = {name: start_web_job(runner, *script, threads=1) for name, script in scripts.items()}
        yield web_clients | {"blocked sink": blocked}
        for web_client in web_clients.values():
            web_client.job.stop()


@pytest.fixture(scope="module")
def browser(shared_jobs):
    with open_browser() as browser:
        yield browser


def test_names_and_data_are_rendered_as_text(browser, tailrace):
    name = f"`{MARKUP}`"
    sql = define_random_numbers(name, 200, f"k AS IF(n % 10 < 9, '{MARKUP}', CAST(n % 50 AS STRING))")
    sql += define_blackhole_job(
        "counts", f"SELECT k AS {name}, COUNT(*) + 9007199254740992 AS big FROM {name} GROUP BY k"
    )
    web_client = start_web_job(tailrace, sql, f"pipeline.name={MARKUP}", *get_checkpoint_settings("200 ms"))
    page = open_running_page(browser, web_client)
    for part in ("#name", "#graph .step", "#operator .bars", "#results th", "#results td", "#findings"):
        page.wait_for_text(part, MARKUP)
    page.wait_for_match("#checkpoints", rf"Latest, #\d+{TIMESTAMP_WITH_AGE}")
    assert browser.title == f"{MARKUP} · Tailrace"
    operators = web_client.get(f"{web_client.path}/live")["operators"]
    assert page.get_texts("#graph .step > :first-child") == [operator["label"] for operator in operators]
    assert len(page.get_texts("#workers .track")) == 2
    page.wait_for_count("#charts .chart:has(.stroke)", 4)
    page.wait_for_match("#results td.number", r"^\d{15}[13579]$")  # A double cannot hold such a number.

    page.click("#graph .step")
    page.wait_for_text("#operator h2", f"FROM {MARKUP}")
    assert page.get_texts("img:not(header > img)") == [] and page.pop_console_errors() == []
    web_client.job.kill()


# ---- Live results ----


def test_results_are_complete_or_labelled_as_a_sample(browser, tailrace, tmp_path):
    input_directory = InputDirectory(tmp_path / "in")
    sql = input_directory.define_table("g", "k INT, s INT, t AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR t AS t")
    sql += """SELECT k FROM TABLE(TUMBLE(TABLE g, DESCRIPTOR(t), INTERVAL '1' SECOND))
        GROUP BY k, window_start, window_end"""
    web_client = start_web_job(tailrace, sql, threads=1)
    # On a loaded machine, a slow status response would make the page close its stream, and so show a sample.
    source = "AbortController.prototype.abort = () => {}"
    script = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    page = Page(browser, web_client)
    browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)
    page.wait_for_text("#results-note", "'FROM g' has read no row")
    input_directory.put(*({"k": key, "s": 1} for key in range(50)))
    page.wait_for_text("#results-note", "emitted none. It may be waiting for the watermark")
    input_directory.put(*({"k": key, "s": 2} for key in range(1000)))
    page.wait_for_match("#results-note", r"^All 50 rows since \d\d:\d\d:\d\d UTC")
    assert sorted(map(int, page.get_texts("#results td.number"))) == list(range(50))
    input_directory.put({"k": 0, "s": 3})
    page.wait_for_text("#results-note", "A sample of the rows")
    web_client.job.stop()


def test_results_follow_the_applied_condition_and_table(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["large"])
    page.wait_for_text("#results td", "+U")
    page.click("#pause")
    page.type_text("#where", "k = 1")
    page.wait_for_text("#results-note", "Paused. The edited condition is not applied yet.")
    page.click("#pause")
    page.wait_for_text("#results-note", "rows where k = 1 since")
    assert set(page.get_texts("#results td:nth-child(2)")) == {"1"}

    page.enter_text("#where", "k = 6")
    page.wait_for_match("#results-note", "No row since .* matches k = 6")
    page.enter_text("#where", f"`{MARKUP}` > 100")
    page.wait_for_text("#results-error", f"unknown column '{MARKUP}'")
    page.click("#pause")
    Select(page.find_element("#table")).select_by_value("totals_5")
    page.wait_for_text("#results td:nth-child(2)", "6")
    assert page.evaluate("#where", "node.value") == [""] and page.get_texts("#results-error") == []


def test_seven_windows_stay_live(browser, shared_jobs):
    """A browser opens at most six connections to a server, and the stream of this job's results never ends."""
    first_window = browser.current_window_handle
    try:
        for index in range(7):
            if index:
                browser.switch_to.new_window("window")
            page = open_running_page(browser, shared_jobs["constant time"])
        page.wait_for_text("#results-note", "The job has written no row")
        for _ in range(2):
            page.wait_for_change("#facts")
        page.wait_for_text("#state", "Running")
    finally:
        for window in set(browser.window_handles) - {first_window}:
            browser.switch_to.window(window)
            browser.close()
        browser.switch_to.window(first_window)


# ---- A large job ----


IS_CLIPPED = "node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight"


def test_large_graph_has_whole_labels_separate_edges_and_a_zoom(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["large"])
    boxes = page.evaluate("#graph .step", "node.getBoundingClientRect()")
    assert len(boxes) >= 36 and not any(page.evaluate("#graph .step > :first-child", IS_CLIPPED))
    for a, b in itertools.combinations(boxes, 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    for fraction in (0, 0.5, 1):
        points = page.evaluate(
            "#graph path", f"(({{x, y}}) => [x, y])(node.getPointAtLength({fraction} * node.getTotalLength()))"
        )
        assert len({(round(x / 4), round(y / 4)) for x, y in points}) == len(points) == len(boxes) - 1
    assert page.evaluate("#graph", IS_CLIPPED) == [True]
    page.click("#zoom-fit")
    assert page.evaluate("#graph", IS_CLIPPED) == [False]
    page.click("#view")
    assert len(page.get_texts("#operator-list .step")) == len(boxes) and page.get_texts("#graph") == []


def test_page_fits_a_phone(browser, shared_jobs):
    with emulate_device(browser, width=390):
        page = open_running_page(browser, shared_jobs["large"])
        page.wait_for_text("#results td", "+U")
        assert page.evaluate("html", "node.scrollWidth <= node.clientWidth") == [True]
        assert page.evaluate("#where", "node.offsetWidth")[0] > 200
        assert len(page.get_texts("#operator-list .step")) >= 36


def test_long_interval_shows_the_time_of_the_next_checkpoint(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["large"])
    assert page.wait_for_match("#checkpoints", f"None has been taken yet.*Next{TIMESTAMP_WITH_AGE}")[1].endswith("min")


def test_selections_and_scroll_positions_survive_redraws_and_a_reload(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["large"])
    page.click("#view")
    page.evaluate("#operator-list .step", "node.textContent.includes('SUM') && node.click()")
    [detail] = page.get_texts("#operator pre")
    [scroll_top] = page.evaluate(
        "#operator pre", "(getSelection().selectAllChildren(node), node.scrollTop = 20, node.scrollTop)"
    )
    page.wait_for_change("#operator .figures")
    assert scroll_top == 20 and page.evaluate("#operator pre", "[node.scrollTop, String(getSelection())]") == [
        [20, detail]
    ]

    Select(page.find_element("#table")).select_by_value("totals_3")
    page.enter_text("#where", "k = 4")
    browser.refresh()
    page.wait_for_text("#results-note", "rows where k = 4 since")
    assert page.get_texts("#operator pre") == [detail] and page.get_texts("#graph") == []
    assert page.evaluate("#table, #where", "node.value") == ["totals_3", "k = 4"]


# ---- Other kinds of job ----


def test_autoscaling_shows_the_rescale(browser, tailrace):
    settings = "enabled=true", "stabilization.interval=0 s", "metrics.window=200 ms", "scale-down.interval=0 s"
    sql = define_random_numbers("g", 10, NOW) + define_count_per_second("g")
    web_client = start_web_job(tailrace, sql, *(f"job.autoscaler.{setting}" for setting in settings), threads=2)
    page = open_running_page(browser, web_client)
    page.wait_for_match("#facts", r"Workers1, 1 advisedRescales\d+.*Restarts0")
    page.wait_for_text("#results td", "+I")
    web_client.job.stop()


def test_kafka_backlog_is_shown_until_it_is_read(browser, tailrace, kafka):
    topic = kafka.create_topic()
    kafka.write(topic, [json.dumps({"n": 10**18 + index}) for index in range(30000)])
    options = {"connector": "kafka", "topic": topic, "properties.bootstrap.servers": kafka.servers}
    options |= {"format": "json", "scan.startup.mode": "earliest-offset"}
    with block_next_stdout(tailrace) as pipe:
        sql = f"CREATE TABLE g (n BIGINT) {format_with_clause(options)};" + PRINT_NUMBERS
        page = open_running_page(browser, start_web_job(tailrace, sql, threads=1))
        page.wait_for_match("#facts", r"Backlog[\d.]+k", on_poll=lambda: pipe.read(4096))
        # The sink blocks the job now, so the source cannot measure its backlog.
        page.wait_for_chart_reading("Backlog", r"^–was [\d.]+k, \d+ s ago")
        page.wait_for_match("#facts", "Rows read30kRestarts", on_poll=pipe.read)
        page.wait_for_match(".chart .readings", "^0rows unread", on_poll=pipe.read)


# ---- Findings ----


def test_union_with_an_empty_table_has_no_lag_and_a_remedy_that_runs(browser, shared_jobs, tailrace):
    page = open_running_page(browser, shared_jobs["union"])
    page.wait_for_text(".finding.warning", "table 'nothing' has been silent")
    assert page.get_chart_reading("Watermark lag").startswith("–")
    statement = page.wait_for_match(".finding code", ".*idle-timeout.*")[0]
    assert tailrace.run(statement).stderr == ""


def test_constant_event_time_is_a_warning(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["constant time"])
    page.wait_for_match(".finding.warning", r"table 'g' has returned \d+ rows .* watermark has stayed at 1970-01-01")
    page.click("#graph .step")
    page.wait_for_match("#operator", r"Watermark1970-01-01 00:00:00 UTC \([\d.]+ y ago\)")


def test_blocked_sink_is_blamed_for_the_stalled_checkpoint(browser, shared_jobs):
    web_client = shared_jobs["blocked sink"]
    page = open_running_page(browser, web_client)
    page.wait_for_match(".finding.warning", "checkpoint has been pending .* for the sink 'INSERT INTO printer'")
    page.wait_for_text(".finding.warning", "the sink 'INSERT INTO printer': it blocks worker")
    page.wait_for_match("#checkpoints", f"In progress since{TIMESTAMP_WITH_AGE}")
    assert page.get_texts(".finding strong") == ["stalled checkpoint", "bottleneck"]
    assert page.get_chart_reading("Latency").startswith("–")
    web_client.wait_until(lambda: "a checkpoint has been pending" in web_client.job.stderr, "the log")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(browser, shared_jobs, scheme):
    with emulate_device(browser, scheme=scheme):
        for name in ("blocked sink", "finite keys"):
            page = open_running_page(browser, shared_jobs[name])
            page.wait_for_match(".finding strong", "bottleneck|hot key")
            assert min(page.get_contrast_ratios()) >= [4.5]


def test_finite_keys_are_not_growth_and_a_dominant_key_is_noted(browser, shared_jobs):
    web_client = shared_jobs["finite keys"]
    page = open_running_page(browser, web_client)
    page.wait_for_text(".finding", "the key k = 0 is hot")
    page.wait_for_match("#facts", r"Rows read([3-9]\d|\d{3})[\d.]*k|Rows read[\d.]+M")
    assert "growing state" not in page.get_texts(".finding strong") and "the state of" not in web_client.job.stderr


def test_new_keys_in_bursts_are_growth(browser, shared_jobs):
    page = open_running_page(browser, shared_jobs["bursts"])
    page.wait_for_match(".finding.warning", "grows steadily.*SET 'table.exec.state.ttl'")
