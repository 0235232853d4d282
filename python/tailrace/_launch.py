"""The Python half of `tailrace run`, for a Python program or a SQL script with Python functions or ORC. The
command validates its options and passes them as name-value pairs, followed by `--`, the file and the program's
arguments."""

import os
import runpy
import signal
import sys
import threading
from types import TracebackType

from tailrace import alias_pyflink
from tailrace._core import enums
from tailrace._core.files import add_python_files
from tailrace._core.job import (
    EXIT_FAILED,
    EXIT_INTERRUPTED,
    EXIT_USAGE,
    Job,
    exit_with_blocked_job,
    finish_jobs,
    incomplete_job_messages,
    list_running_jobs,
    list_unreported_failures,
)
from tailrace._core.settings import SessionDefaults, get_checkpoint_directory, log_notice, update_log_format


def _strip_launcher_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals.get("__file__") in (__file__, runpy.__file__):
        traceback = traceback.tb_next
    return traceback


def _report_exception(error: BaseException) -> None:
    if SessionDefaults.logs_json:
        from traceback import format_exception

        log_notice("".join(format_exception(error)).rstrip(), "ERROR")
    else:
        sys.excepthook(type(error), error, error.__traceback__)


def _run_program(arguments: list[str], module: str | None) -> None:
    if module:
        sys.argv = [module, *arguments]
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, os.path.dirname(os.path.realpath(arguments[0])))
        _run_as_main(arguments[0])
    finish_jobs()


def _run_as_main(path: str) -> None:
    """Unlike runpy, this keeps the module for jobs that outlive it, because pickles reference their classes through
    it."""
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = os.path.abspath(path)
    with open(path, "rb") as file:
        code = compile(file.read(), module.__file__, "exec", dont_inherit=True)
    exec(code, module.__dict__)


def _report_status(status: int, message: str) -> int:
    """Prints any error of a script, and returns the exit status."""
    if status in (enums.OK, enums.CLOSED):
        return 0
    if status == enums.STOP_TIMED_OUT:
        exit_with_blocked_job(message)
    log_notice(message, "ERROR")
    return EXIT_FAILED if status == enums.FAILED else EXIT_INTERRUPTED


def _run_scripts(scripts: list[tuple[str, str | None]], output: int) -> int:
    from tailrace.table import EnvironmentSettings, TableEnvironment

    session = TableEnvironment.create(EnvironmentSettings.new_instance().build())._session
    status, is_signalled = [0], threading.Event()

    def run_script(name: str, text: str | None, mode: int) -> int:
        try:
            if text is None:
                with open(0 if name == "-" else name, encoding="utf-8") as file:
                    text = file.read()
            return _report_status(*session._run_script(name, text, output, mode))
        except (OSError, ValueError) as error:
            log_notice(str(error), "ERROR")
            return EXIT_FAILED

    def run() -> None:
        for index, (name, text) in enumerate(scripts, 1):
            is_last = index == len(scripts)
            status[0] = run_script(name, text, enums.SCRIPT_LAST if is_last else enums.SCRIPT_INIT)
            if not status[0] and not is_last and is_signalled.is_set():
                status[0] = EXIT_INTERRUPTED
            if status[0]:
                break
        jobs_status = _report_status(*session._stop_background_jobs())
        status[0] = status[0] or jobs_status

    def stop(*_: object) -> None:
        is_signalled.set()
        session._stop()

    # Python handles signals on its main thread, so that thread must not block in the engine.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, stop)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    return status[0]


class _TerminationHandler:
    """SIGTERM unwinds a program as Ctrl-C does. The exit status is 0 if all jobs are unbounded and can resume."""

    def __init__(self) -> None:
        self.jobs: list[Job] | None = None

    def __call__(self, *_: object) -> None:
        self.jobs = (self.jobs or []) + list_running_jobs() + list_unreported_failures()
        raise KeyboardInterrupt

    def get_exit_status(self) -> int:
        statuses = [(job.native.wait_stopped(0), job.native.get_error()) for job in self.jobs or []]
        for status in (enums.FAILED, enums.INCOMPLETE):
            if message := next((message for job_status, message in statuses if job_status == status), None):
                return _report_status(status, message)
        is_complete = self.jobs and all(
            get_checkpoint_directory(job.context.settings) and enums.JobTrait.BOUNDED not in job.traits
            for job in self.jobs
        )
        return 0 if is_complete else EXIT_INTERRUPTED


def main(arguments: list[str]) -> int:
    end = next(index for index in range(0, len(arguments), 2) if arguments[index] == "--")
    pairs, operands = list(zip(arguments[:end:2], arguments[1:end:2], strict=True)), arguments[end + 1 :]
    options = dict(pairs)
    SessionDefaults.settings = {key: pairs[index + 1][1] for index, (name, key) in enumerate(pairs) if name == "key"}
    update_log_format(SessionDefaults.settings)
    SessionDefaults.config_file = options.get("config")
    SessionDefaults.catalog_file = options.get("catalog")
    alias_pyflink()
    try:
        for name, value in pairs:
            if name == "files":
                add_python_files(value)
    except OSError as error:
        log_notice(str(error), "ERROR")
        return EXIT_USAGE
    if "output" in options:
        scripts: list[tuple[str, str | None]] = [(value, None) for name, value in pairs if name == "init"]
        scripts.append(("<-e>", options["sql"]) if "sql" in options else (operands[0], None))
        return _run_scripts(scripts, int(options["output"]))

    termination = _TerminationHandler()
    signal.signal(signal.SIGTERM, termination)
    try:
        _run_program(operands, options.get("module"))
    except SystemExit as exit_request:
        finish_jobs(stop=bool(exit_request.code))
        raise
    except KeyboardInterrupt:
        finish_jobs(stop=True, is_interrupted=termination.jobs is None)
        return termination.get_exit_status()
    except BaseException as error:
        _report_exception(error.with_traceback(_strip_launcher_frames(error.__traceback__)))
        finish_jobs(stop=True)
        return EXIT_FAILED
    return _report_status(enums.INCOMPLETE, incomplete_job_messages[0]) if incomplete_job_messages else 0
