"""The main loop of a worker process. It receives a function, then batches of arguments, and then None."""

import decimal
import io
import locale
import logging
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from tailrace._core.callbacks import is_transient
from tailrace._core.worker_codec import Codec

_MAX_REPLY_RESULTS = 4096  # A call may yield any number of results.


class Failure(NamedTuple):
    encoded_exception: Any  # None if it cannot be pickled.
    traceback: str
    is_transient: bool


class Reply(NamedTuple):
    results: list[tuple[int, Any]]  # The index of a call in its batch, and one of its results.
    stdout: str
    stderr: str
    log_records: list[dict[str, Any]]
    is_last: bool
    failure: Failure | None


class InterpreterState:
    """The settings of the standard library that a worker takes from the program's calling thread."""

    def __init__(self, uses_hash: bool) -> None:
        loggers = {"": logging.root} | logging.root.manager.loggerDict
        self._log_levels = {name: item.level for name, item in loggers.items() if isinstance(item, logging.Logger)}
        self._arguments, self._locale = sys.argv, locale.setlocale(locale.LC_ALL)
        self._decimal_context = decimal.getcontext()
        self._recursion_limit, self._max_int_digits = sys.getrecursionlimit(), sys.get_int_max_str_digits()
        self._sample_hash = hash(__name__) if uses_hash else None

    def restore(self) -> None:
        if self._sample_hash not in (None, hash(__name__)):
            raise RuntimeError("it calls hash(), whose results differ unless Python starts with PYTHONHASHSEED set")
        for name, level in self._log_levels.items():
            logging.getLogger(name).setLevel(level)
        sys.argv = self._arguments
        locale.setlocale(locale.LC_ALL, self._locale)
        decimal.setcontext(self._decimal_context)
        sys.setrecursionlimit(self._recursion_limit)
        sys.set_int_max_str_digits(self._max_int_digits)


def _take_text(stream: io.TextIOWrapper[io.BytesIO]) -> str:
    stream.flush()
    content = stream.buffer.getvalue()
    stream.seek(0)
    stream.truncate()
    return content.decode(errors="replace")


class _Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._codec = connection, Codec(is_worker=True)
        self._results: list[tuple[int, Any]] = []
        self._close: Callable[[], None] | None = None
        # The program writes the output, since it may have replaced its streams or configured logging.
        self._stdout = sys.stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
        self._stderr = sys.stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
        self._log_records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        logging.root.addHandler(QueueHandler(self._log_records))

    def _send_reply(self, is_last: bool, failure: Failure | None = None) -> None:
        results, self._results = self._results, []
        records = [vars(self._log_records.get()) for _ in range(self._log_records.qsize())]
        output = _take_text(self._stdout), _take_text(self._stderr)
        self._connection.send(Reply(results, *output, self._codec.encode(records or ()), is_last, failure))

    def _load_function(self, request: tuple[Any, InterpreterState]) -> None:
        encoded_function, interpreter_state = request
        interpreter_state.restore()
        (self._adapter, self._apply, self._close), _ = self._codec.decode(encoded_function)

    def _run_batch(self, rows: list[Any] | None) -> None:
        if rows is None:
            return self.close_function()
        encode, decode = self._codec.encode, self._codec.decode
        for index, row in enumerate(rows):
            for result in self._adapter(self._apply, *decode(row)):
                self._results.append((index, encode(result)))
                if len(self._results) == _MAX_REPLY_RESULTS:
                    self._send_reply(is_last=False)

    def close_function(self) -> None:
        close, self._close = self._close, None
        if close:
            close()

    def serve(self) -> None:
        """Raises EOFError or OSError when the program has closed the connection."""
        handle: Callable[[Any], None] = self._load_function
        while True:
            request, failure = self._connection.recv(), None
            try:
                handle(request)
            except BaseException as error:
                failure = Failure(None, traceback.format_exc(), is_transient(error))
                with suppress(Exception):
                    failure = failure._replace(encoded_exception=self._codec.encode(error))
            self._send_reply(True, failure)
            handle = self._run_batch


def main(fd: int) -> None:
    # These may be sent to all of the program's processes, and its last checkpoint still needs this one.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    worker = _Worker(Connection(fd))
    with suppress(EOFError, OSError):
        worker.serve()
    worker.close_function()
