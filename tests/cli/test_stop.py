"""Stopping on a signal: the exit status, and the timeout when a sink blocks."""

import fcntl
import signal
import struct
import subprocess
import termios

import pytest
from processes import CHECKPOINTS, define_input, define_numbers, define_output, define_printer

RUNNERS = pytest.mark.parametrize("options", [[], ["--python"]], ids=["command", "python"])


def wait_until_stdout_is_blocked(process):
    """Every write of these jobs is larger than the pipe, so the first one blocks."""
    process.wait_until(lambda: struct.unpack("i", fcntl.ioctl(process.popen.stdout, termios.FIONREAD, b"\0" * 4))[0])


@RUNNERS
def test_stopped_bounded_job_exits_non_zero_and_resumes(launcher, options):
    def define_job(rows_per_second):
        tables = define_numbers("numbers", rows_per_second, 5000) + define_output("output")
        return tables + "INSERT INTO output SELECT n FROM numbers;"

    process = launcher.start(define_job(20), *CHECKPOINTS, options=options)
    process.wait_until(lambda: launcher.read_output("output"))
    stderr = process.terminate(130).stderr
    assert "stopped before the end of the input" in stderr and "the same command resumes the job" in stderr
    launcher.start(define_job(100000), *CHECKPOINTS).wait_for_exit()
    assert launcher.read_output("output") == list(range(1, 5001))


@pytest.mark.parametrize(
    ("statement", "blocker"),
    [("INSERT INTO shown SELECT", "sink 'shown'"), ("SELECT", "the reader of the query's output")],
)
@RUNNERS
def test_blocked_stop_names_the_sink_and_times_out(launcher, options, statement, blocker):
    sql = define_numbers("numbers") + define_printer("shown", "t STRING")
    sql += f"{statement} REPEAT('x', 200000) FROM numbers;"
    process = launcher.start(sql, *CHECKPOINTS, "tailrace.stop-timeout=1s", options=options, stdout=subprocess.PIPE)
    wait_until_stdout_is_blocked(process)
    stderr = process.terminate(1).stderr
    assert f"the stop is waiting for {blocker}" in stderr
    assert f"did not stop within tailrace.stop-timeout, 1 s: it is waiting for {blocker}" in stderr


def test_duplicate_signal_is_ignored_and_a_later_one_kills(launcher):
    sql = define_numbers("numbers") + "SELECT REPEAT('x', 200000) FROM numbers;"
    process = launcher.start(sql, *CHECKPOINTS, "tailrace.stop-timeout=0", stdout=subprocess.PIPE)
    wait_until_stdout_is_blocked(process)
    for signal_number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):  # Both arrive at once.
        process.popen.send_signal(signal_number)
    process.wait_until(lambda: "the stop is waiting" in process.stderr)
    process.terminate(-signal.SIGTERM)


def test_timed_out_stop_loses_no_row_and_lets_other_jobs_stop(launcher):
    launcher.add_input("input", "1.csv", 1, 2)
    sql = define_input("input") + define_output("output") + define_printer("shown", "n INT, t STRING")
    sql += "INSERT INTO output SELECT n FROM input; INSERT INTO shown SELECT n, REPEAT('x', 200000) FROM input;"
    process = launcher.start(sql, *CHECKPOINTS, "tailrace.stop-timeout=3s", stdout=subprocess.PIPE)
    wait_until_stdout_is_blocked(process)
    assert process.terminate(1).stderr.count("stopped at checkpoint") == 1

    process = launcher.start(sql, *CHECKPOINTS)
    process.wait_until(
        lambda: "+I[1, " in process.stdout and "+I[2, " in process.stdout and launcher.read_output("output")
    )
    process.terminate()
    assert launcher.read_output("output") == [1, 2]


def test_stop_times_out_when_standard_error_is_blocked_too(launcher):
    sql = define_numbers("numbers") + "SELECT REPEAT('x', 200000) FROM numbers;"
    process = launcher.start(sql, "tailrace.stop-timeout=1s", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_until_stdout_is_blocked(process)
    process.popen.terminate()
    assert process.popen.wait(60) != 0


def test_slow_stop_succeeds_once_the_sink_is_unblocked(launcher):
    sql = define_numbers("numbers", 5) + "SELECT REPEAT('x', 200000) FROM numbers;"
    process = launcher.start(sql, *CHECKPOINTS, "tailrace.stop-timeout=0", stdout=subprocess.PIPE)
    wait_until_stdout_is_blocked(process)
    process.popen.terminate()
    process.wait_until(lambda: "the stop is waiting for" in process.stderr)
    process.popen.communicate()
    assert "stopped at checkpoint" in process.wait_for_exit().stderr
