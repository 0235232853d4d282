import signal
import socket
import subprocess
import time

import pytest

CREATE_UNBOUNDED_TABLE = (
    "t_env.execute_sql(\"CREATE TABLE unbounded (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '50')\")\n"
)


def test_options_after_the_program_are_passed_to_it(run_program):
    program = (
        "import sys, pyflink.common\nprint(sys.argv[1:], __name__, t_env.get_config().get('parallelism.default', ''))\n"
    )
    program += "print(pyflink.common.Row.__module__)\nsys.exit(7)"
    assert run_program(program, "-p", "x", "--help", options=["-p", "3"]) == (
        7,
        "['-p', 'x', '--help'] __main__ 3\ntailrace.common.types\n",
        "",
    )


def test_unawaited_job_completes_and_reports_its_failure(run_program):
    status, output, stderr = run_program("""
        sink = TableDescriptor.for_connector("print").build()
        t_env.from_elements([(1,)]).execute_insert(sink)
        t_env.from_elements([(0,)]).select(udf(lambda n: 1 // n, result_type="INT")(col("_1"))).execute_insert(sink)
    """)
    assert (status, output) == (1, "+I[1]\n")
    assert stderr.endswith("ZeroDivisionError: division by zero\n")
    assert "in <lambda>" in stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_an_unbounded_job(start_program, signal_number):
    process = start_program(CREATE_UNBOUNDED_TABLE + "t_env.from_path('unbounded').execute().print()")
    assert process.stdout.readline().startswith("+--")
    process.send_signal(signal_number)
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 130


@pytest.mark.parametrize("suffix", ["", ".wait()"])
def test_sigterm_exits_zero_for_a_resumable_job(start_program, suffix):
    insert = f"t_env.from_path('unbounded').execute_insert(TableDescriptor.for_connector('print').build()){suffix}"
    process = start_program(CREATE_UNBOUNDED_TABLE + insert, options=["-D", "execution.checkpointing.dir=state"])
    assert process.stdout.readline().startswith("+I[")
    process.terminate()
    assert "stopped at checkpoint" in process.communicate(timeout=60)[1]
    assert process.returncode == 0


@pytest.mark.parametrize(
    "statements",
    [
        [
            "CREATE CATALOG c WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = 'http://ADDRESS')",
            "TABLE c.d.t",
        ],
        [
            "CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://ADDRESS/d', "
            "'table-name' = 't')",
            "INSERT INTO t VALUES (1)",
        ],
    ],
)
def test_sigint_ends_a_program_that_is_connecting(start_program, statements):
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        silent_server.settimeout(60)
        program = "".join(f"t_env.execute_sql({sql!r}).wait()\n" for sql in statements)
        process = start_program(program.replace("ADDRESS", f"127.0.0.1:{silent_server.getsockname()[1]}"))
        with silent_server.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert "stop-timeout" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130


def test_breakpoint_in_a_function_opens_the_debugger(run_program):
    program = """
        @udf(result_type="INT")
        def inspect_value(n):
            breakpoint()
            return n
        print(list(t_env.from_elements([(41,)]).select(inspect_value(col("_1"))).execute().collect()))
    """
    status, output, _ = run_program(program, stdin="p n + 1\ncontinue\n")
    assert status == 0
    assert "(Pdb) 42\n" in output
    assert output.endswith("[<Row(41)>]\n")


def test_sql_script_calls_functions_from_py_files(run_program, tmp_path):
    (tmp_path / "lib.py").write_text(
        "from pyflink.table.udf import udf\nhalf = udf(lambda n: n // 2, result_type='INT')"
    )
    script = "CREATE FUNCTION half AS 'lib.half' LANGUAGE PYTHON; SELECT half(8) AS h;"
    assert run_program(script, name="job.sql", options=["--pyFiles", "lib.py", "--output", "json"]) == (
        0,
        '{"h":4}\n',
        "",
    )
    status, _, stderr = run_program(script, name="job.sql")
    assert status == 1
    assert "--pyFiles" in stderr


def test_aggregates_accumulators_survive_a_kill_and_a_rescale(start_program, run_program, tmp_path):
    program = """
        import os, time
        class Seen(AggregateFunction):
            def create_accumulator(self): return ListView()
            def accumulate(self, seen, n): seen.add(n)
            def get_value(self, seen): return f"{len(list(seen))} {sum(seen)}"
        def generate_numbers():
            yield from zip(range(500))
            while not os.path.exists("continue"): time.sleep(0.01)
            yield from zip(range(500, 1000))
        log_progress = udf(lambda n: print("read", n, flush=True) or n if n in (499, 500) else n, result_type="INT")
        table = t_env.from_iterable(generate_numbers, "ROW<n INT>").select(log_progress(col("n")).alias("n"))
        seen = udaf(Seen(), result_type="STRING")
        table = table.group_by((col("n") % 2).alias("odd")).select(col("odd"), seen(col("n")))
        print(sorted({odd: seen for odd, seen in table.execute().collect()}.items()))
    """
    options = ["-D", "execution.checkpointing.dir=state", "-D", "execution.checkpointing.interval=20ms"]
    process = start_program(program, options=[*options, "-p", "1"])
    assert process.stdout.readline() == "read 499\n"

    def get_latest_checkpoint_id():
        return max((int(path.name[-12:]) for path in (tmp_path / "state/job-1").glob("checkpoint-*[0-9]")), default=0)

    target_id, deadline = get_latest_checkpoint_id() + 3, time.monotonic() + 60  # That one begins after those rows.
    while get_latest_checkpoint_id() < target_id:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    process.kill()
    process.wait()
    (tmp_path / "continue").touch()
    status, output, _ = run_program(program, options=[*options, "-p", "2"])
    assert (status, output) == (0, "read 500\n[(0, '500 249500'), (1, '500 250000')]\n")


def test_c_example_counts_words(build_directory):
    result = subprocess.run(
        [build_directory / "word_count"], input="To be, or not\nto be\n", capture_output=True, text=True, check=True
    )
    assert result.stdout == "be 2\nto 2\nnot 1\nor 1\n"
