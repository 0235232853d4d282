"""Jobs, and the process-wide registry that supervises them until the program exits."""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import tzinfo
from typing import Any, NoReturn, Protocol, Self

from tailrace import _native
from tailrace._core.callbacks import JobContext
from tailrace._core.enums import FAILED, INCOMPLETE, STOP_TIMED_OUT, STOPPED, TIMED_OUT, JobTrait
from tailrace._core.exceptions import TableException
from tailrace._core.files import strip_file_scheme
from tailrace._core.messages import hide_generated_sql
from tailrace._core.settings import get_checkpoint_directory, log_notice

ColumnInfo = tuple[str, str, int]  # Name, SQL type and tailrace_time_attribute.

# Python handles a signal only between calls into the engine, so no call waits longer than this.
_POLL_INTERVAL_MS = 50
_INTERRUPT_TIMEOUT_MS = 1000
_LOG_TIMEOUT_S = 2
EXIT_FAILED, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130


class SinkListener(Protocol):
    """Completes the output of a sink table. Its methods run on a thread of the program."""

    def is_target(self, job: Job, sql: str) -> bool: ...

    def on_job_finish(self, settings: Mapping[str, str]) -> None: ...


class Job:
    """A planned statement. Once started it runs on the engine's threads, even if nothing references it."""

    def __init__(
        self, native: _native.Job, session: _native.Session, session_lock: threading.RLock, settings: dict[str, str]
    ) -> None:
        self.native = native
        self.traits = JobTrait(native.get_traits())
        self.columns: list[ColumnInfo] | None = native.get_columns()  # None for an INSERT.
        self.context = JobContext(dict(settings))
        self.sink_listeners: list[SinkListener] = []
        self.is_stop_requested = False
        self.is_observed = False  # The program reads its outcome, so the exit neither waits for it nor reports it.
        self._session, self._session_lock = session, session_lock
        self._start_time_s = 0.0
        self._runtime_ms: int | None = None
        self._failure: BaseException | None = None
        self._read_lock = threading.Lock()
        self._has_prefetched = self._is_failure_logged = False

    def list_sink_names(self) -> list[str]:
        names: list[str] = []
        while (name := self.native.get_sink_name(len(names))) is not None:
            names.append(name)
        return names

    def start(self) -> Self:
        if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
            self.native.redirect_print_sinks()
        # Otherwise the print connector writes to the file descriptor, so the program's buffered output must precede it.
        for stream in (sys.stdout, sys.stderr):
            if stream is not None and not stream.closed:
                stream.flush()
        with self._session_lock:
            self._start_time_s = time.monotonic()
            self.native.start(self.context)
        _register_job(self)
        return self

    def _handle_completion(self, status: int) -> None:
        if self._runtime_ms is None:
            self._runtime_ms = int((time.monotonic() - self._start_time_s) * 1000)
        self.is_observed = True
        if not self.is_stop_requested and self.native.wait_stopped(0) in (STOPPED, INCOMPLETE):
            incomplete_job_messages.append(self.native.get_error())
        while self.sink_listeners and self.has_finished:
            self.sink_listeners.pop().on_job_finish(self.context.settings)
        if status != FAILED:
            return
        if self._failure is None:
            self._failure = self.context.take_exception(self.native.get_error())
        raise self._failure

    def _interrupt(self) -> None:
        self.stop()
        self.native.wait(_INTERRUPT_TIMEOUT_MS)

    def wait(self, timeout_s: float | None = None) -> int:
        """Waits until the job ends, and returns its runtime in milliseconds. Ctrl-C stops it."""
        deadline = time.monotonic() + timeout_s if timeout_s is not None else float("inf")
        try:
            while (status := self.native.wait(_compute_poll_timeout_ms(deadline))) == TIMED_OUT:
                _supervise_jobs(self)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"the job is still running after {timeout_s} s")
        except KeyboardInterrupt:
            self._interrupt()
            raise
        self._handle_completion(status)
        return self._runtime_ms or 0

    def _fetch_batch(self, timeout_s: float | None = None) -> int:
        """Makes the next batch the current one of `native`, and returns its row count; 0 at the end."""
        deadline = time.monotonic() + timeout_s if timeout_s is not None else float("inf")
        try:
            while True:
                status, row_count = self.native.fetch_batch(_compute_poll_timeout_ms(deadline))
                if status != TIMED_OUT:
                    break
                _supervise_jobs(self)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"the job has produced no row after {timeout_s} s")
        except KeyboardInterrupt:
            self._interrupt()
            raise
        if not row_count:
            self._handle_completion(status)
        return row_count

    def read_batch(self, convert: Callable[[_native.Job], Any]) -> Any:
        """Returns the result of `convert` for the next batch; None at the end."""
        with self._read_lock:
            has_prefetched, self._has_prefetched = self._has_prefetched, False
            return convert(self.native) if has_prefetched or self._fetch_batch() else None

    def prefetch_batch(self, timeout_s: float | None = None) -> None:
        """Waits until `read_batch` would not block."""
        with self._read_lock:
            self._has_prefetched = self._has_prefetched or self._fetch_batch(timeout_s) > 0

    def iter_batches(self, flags: int = 0, zone: tzinfo | None = None) -> Iterator[list[Any]]:
        """Yields each batch as a list of Row."""
        while (rows := self.read_batch(lambda native: native.get_rows(flags, zone))) is not None:
            yield rows

    @property
    def is_done(self) -> bool:
        return self.native.wait(0) != TIMED_OUT

    @property
    def has_failed(self) -> bool:
        return self.native.wait(0) == FAILED

    @property
    def has_finished(self) -> bool:
        """It has ended without a failure or a call of `stop`."""
        return self.is_done and not self.has_failed and not self.is_stop_requested

    def stop(self) -> None:
        """Returns without waiting."""
        self.is_stop_requested = self.is_stop_requested or not self.is_done
        self.native.stop()

    def create_savepoint(self, directory: str | None) -> str:
        """Copies the latest checkpoint into a new savepoint under `directory`, and returns its path."""
        settings = self.context.settings
        directory = (
            directory or settings.get("execution.checkpointing.savepoint-dir") or settings.get("state.savepoints.dir")
        )
        if not get_checkpoint_directory(settings) or not directory:
            raise TableException(
                "a savepoint is a copy of the job's latest checkpoint: set 'execution.checkpointing.dir' and "
                "'execution.checkpointing.interval' before the job starts, and pass a savepoint_directory"
            )
        if not (source := self.native.get_checkpoint_directory()):
            raise TableException("the job has no checkpoint to copy as a savepoint: it has not started yet")
        path = os.path.join(strip_file_scheme(directory), f"savepoint-{os.urandom(6).hex()}")
        with self._session_lock:
            self._session._copy_state(source, path)
        return path


def _compute_poll_timeout_ms(deadline: float) -> int:
    return int(max(0, min(_POLL_INTERVAL_MS, (deadline - time.monotonic()) * 1000 + 1)))


_jobs: list[Job] = []
_jobs_lock = threading.Lock()
# The messages of the bounded jobs that a REST call has stopped before their end.
incomplete_job_messages: list[str] = []


def _is_unobserved_insert(job: Job) -> bool:
    return job.columns is None and not job.is_observed


def _register_job(new_job: Job) -> None:
    with _jobs_lock:
        _jobs[:] = [job for job in _jobs if not job.is_done or (_is_unobserved_insert(job) and job.has_failed)]
        _jobs.append(new_job)


def list_running_jobs() -> list[Job]:
    """Takes no lock, because a signal handler calls it and may have interrupted the lock's holder."""
    return [job for job in list(_jobs) if not job.is_done]


def list_unreported_failures() -> list[Job]:
    """The failed INSERT jobs that nothing has waited for."""
    return [job for job in list(_jobs) if _is_unobserved_insert(job) and job.has_failed]


def exit_with_blocked_job(message: str, exit_status: int = EXIT_FAILED) -> NoReturn:
    """For a job that does not stop. The job's threads cannot be joined, and either output stream may be blocked."""
    signal.alarm(_LOG_TIMEOUT_S)
    try:
        log_notice(message, "ERROR")
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        os._exit(exit_status)


def _supervise_jobs(awaited: Job) -> None:
    """Called while the program waits, possibly indefinitely. Logs the failures of its other jobs, and ends the process
    if a stop requested by REST has exceeded tailrace.stop-timeout."""
    for job in list_unreported_failures():
        if job is not awaited and not job._is_failure_logged:
            job._is_failure_logged = True
            log_notice(f"a job in the background has failed: {hide_generated_sql(job.native.get_error())}", "ERROR")
    for job in list_running_jobs():
        if not job.is_stop_requested and job.native.wait_stopped(0) == STOP_TIMED_OUT:
            exit_with_blocked_job(job.native.get_error())


def _stop_jobs(jobs: list[Job], is_interrupted: bool) -> None:
    for job in jobs:
        job.stop()
    for job in jobs:
        job.native.wait_stopped(0)  # Starts its timeout, so that the timeouts of all jobs run concurrently.
    deadline = time.monotonic() + _INTERRUPT_TIMEOUT_MS / 1000 if is_interrupted else float("inf")
    while jobs:
        status = jobs[0].native.wait_stopped(_POLL_INTERVAL_MS)
        if status == STOP_TIMED_OUT:
            exit_with_blocked_job(jobs[0].native.get_error())
        jobs = [job for job in jobs if not job.is_done] if status == TIMED_OUT else jobs[1:]
        # Such a job has nothing to commit, and a client library's connect call cannot be interrupted.
        if jobs and time.monotonic() >= deadline and not any(job.native.has_opened() for job in jobs):
            exit_with_blocked_job("interrupted while the job was opening its sources and sinks", EXIT_INTERRUPTED)


def finish_jobs(stop: bool = False, is_interrupted: bool = False) -> None:
    """Waits for the INSERT jobs that nothing has waited for, unless `stop` is set, and then stops all others. Raises
    the first failure that has not been raised. `is_interrupted` means after Ctrl-C."""
    with _jobs_lock:
        jobs = list(_jobs)
    try:
        for job in jobs:
            if _is_unobserved_insert(job) and not stop:
                job.wait()
    finally:
        with _jobs_lock:
            _jobs[:] = [job for job in _jobs if job not in jobs]
        try:
            _stop_jobs(jobs, is_interrupted)
        except KeyboardInterrupt:
            exit_with_blocked_job("interrupted again before the jobs had stopped", EXIT_INTERRUPTED)


@atexit.register
def _finish_jobs_at_exit() -> None:
    # After an uncaught exception, an unbounded job must not keep the process alive.
    error = getattr(sys, "last_exc", None)
    finish_jobs(stop=error is not None, is_interrupted=isinstance(error, KeyboardInterrupt))
