"""The state and the hooks that Python callbacks need on the engine's threads. See python/native/threads.c."""

import re
import sys
import threading
from datetime import timedelta, timezone, tzinfo
from typing import Protocol

from tailrace._core.exceptions import JavaException, TableException, add_py4j_base
from tailrace._core.messages import find_function_name, hide_generated_sql
from tailrace._core.metrics import JobMetrics

_SUMMARY_CHARACTERS = 90


class ExceptionRecorder(Protocol):
    def record_exception(self, summary: str, error: BaseException) -> None: ...


def _is_raised_by_user_code(error: BaseException) -> bool:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    return traceback is not None and not traceback.tb_frame.f_globals.get("__name__", "").startswith("tailrace.")


class JobContext:
    """What a job's callbacks share. The C API calls it the job's `owner`."""

    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.metrics = JobMetrics()
        self._exceptions: dict[str, BaseException] = {}
        self._thread_indexes: dict[int, int] = {}
        self._lock = threading.Lock()

    def get_thread_index(self) -> int:
        """Threads are numbered from 0, in the order of their first call."""
        with self._lock:
            return self._thread_indexes.setdefault(threading.get_ident(), len(self._thread_indexes))

    def write_printed_text(self, fd: int, text: bytes) -> None:
        """Takes the lines of the print connector."""
        if (stream := sys.stdout if fd == 1 else sys.stderr) is not None:
            with self._lock:
                stream.write(text.decode(errors="replace"))
                stream.flush()

    def get_time_zone(self) -> tzinfo | None:
        """The value of table.local-time-zone, or None for the system zone."""
        name = self.settings.get("table.local-time-zone", "default")
        if match := re.fullmatch(r"(?:GMT|UTC)?(?:([+-])(\d\d?)(?::?(\d\d))?)?", name):
            offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        if name == "default":
            return None
        from zoneinfo import ZoneInfo

        return ZoneInfo(name)

    def record_exception(self, summary: str, error: BaseException) -> None:
        self._exceptions.setdefault(summary[:_SUMMARY_CHARACTERS], error)

    def take_exception(self, message: str) -> BaseException:
        """The exception to raise for the engine's `message`. The garbage collector cannot see that the native job
        references this object, so the recorded exceptions, whose tracebacks lead back to the job, are released."""
        cause = next((error for summary, error in self._exceptions.items() if summary in message), None)
        self._exceptions.clear()
        if cause is not None and not isinstance(cause, StopIteration):  # StopIteration would end the result silently.
            if not _is_raised_by_user_code(cause) and (function_name := find_function_name(message)):
                cause.add_note(f"in the function '{function_name}'")
            return add_py4j_base(cause)
        failure = TableException(hide_generated_sql(message))
        failure.__cause__ = cause
        return failure


def initialize_thread() -> None:
    """Runs once on each engine thread, and installs the hooks of debuggers and profilers there."""
    sys.settrace(threading.gettrace())
    sys.setprofile(threading.getprofile())


def record_exception(recorder: ExceptionRecorder | None, error: BaseException) -> str:
    """Returns the summary of `error` that the engine includes in its message."""
    summary = str(error) if isinstance(error, JavaException) else f"{type(error).__name__}: {error}"
    summary = summary.encode(errors="replace").decode().replace("\0", " ")
    if recorder is not None:
        recorder.record_exception(summary, error)
    return summary


def is_transient(error: BaseException) -> bool:
    """Whether a network error caused the exception. Client libraries wrap those in classes of their own."""
    visited: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in visited:
        if isinstance(cause, ConnectionError | TimeoutError):
            return True
        visited.add(id(cause))
        cause = cause.__cause__ or cause.__context__
    return False
