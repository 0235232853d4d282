"""The program's side of a worker process, which runs one instance of one function."""

import logging
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from tailrace._core.worker_codec import Codec
from tailrace._core.worker_eligibility import EligibilityCheck
from tailrace._core.worker_main import Failure, InterpreterState, Reply

# A new interpreter, since a fork would inherit the locks of the engine's threads, and the memory of its state.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[2:]; import tailrace._core.worker_main as m; m.main(int(sys.argv[1]))"
_EXIT_TIMEOUT_S = 5
_HINT = "set 'python.execution-mode' to 'thread' to keep functions in the program's process"


def measure_encoding_time_s(sample: object) -> float:
    codec = Codec()
    codec.encode(sample)  # Only the first encoding includes the classes.
    start_s = time.thread_time()
    pickle.dumps(codec.encode(sample))
    return time.thread_time() - start_s


class WorkerProcess:
    def __init__(
        self, name: str, adapter: object, apply: object, close: Callable[[], None] | None, metrics: object
    ) -> None:
        """Fails if the function cannot be pickled or loaded, or if its results could differ in the worker."""
        self._name, self._codec = name, Codec()
        self._rows: list[Any] = []
        self._is_reply_pending = False
        check = EligibilityCheck(metrics)
        encoded_function = self._codec.encode_function((adapter, apply, close), check)
        self._connection, child_end = Pipe()
        with child_end:
            options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            command = [sys.executable, *options, "-P", "-c", _BOOTSTRAP, str(child_end.fileno()), *map(str, sys.path)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[child_end.fileno()])
        try:
            self._send_request((encoded_function, InterpreterState(check.uses_hash)))
        except BaseException:
            self._disconnect()
            raise

    def submit(self, arguments: tuple[Any, ...]) -> None:
        """Adds a call to the batch."""
        try:
            self._rows.append(self._codec.encode(arguments))
        except Exception as error:
            error.add_note(f"The input of '{self._name}' must be picklable; otherwise {_HINT}.")
            raise

    def run(self, emit: Callable[[int, Any], None]) -> None:
        """Runs the batch, and passes each result to `emit` with the index of its call."""
        rows, self._rows = self._rows, []
        if rows:
            self._send_request(rows, emit)

    def close(self) -> None:
        try:
            if not self._is_reply_pending:  # Otherwise the worker closes the function when it is disconnected.
                self._send_request(None)
        finally:
            self._disconnect()

    def _disconnect(self) -> None:
        self._connection.close()
        try:
            self._process.wait(_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _send_request(self, request: object, emit: Callable[[int, Any], None] = lambda *_: None) -> None:
        self._is_reply_pending = True
        with suppress(OSError):  # The worker has exited, which _receive_reply reports.
            self._connection.send(request)
        while self._is_reply_pending:
            reply = self._receive_reply()
            self._is_reply_pending = not reply.is_last
            self._forward_output(reply)
            for index, result in reply.results:
                emit(index, self._codec.decode(result))
            if reply.failure:
                raise self._rebuild_exception(reply.failure)

    def _receive_reply(self) -> Reply:
        try:
            reply: Reply = self._connection.recv()
        except EOFError, OSError:
            self._disconnect()
            status = self._process.returncode
            cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise RuntimeError(f"the worker process of '{self._name}' {cause}; {_HINT}") from None
        return reply

    def _forward_output(self, reply: Reply) -> None:
        for stream, text in ((sys.stdout, reply.stdout), (sys.stderr, reply.stderr)):
            if text and stream is not None:
                stream.write(text)
                stream.flush()
        for record in map(logging.makeLogRecord, self._codec.decode(reply.log_records)):
            logging.getLogger(record.name).handle(record)

    def _rebuild_exception(self, failure: Failure) -> BaseException:
        error: BaseException | None = None
        with suppress(Exception):
            error = self._codec.decode(failure.encoded_exception)
        if error is None:
            error = RuntimeError(f"'{self._name}' raised an exception that cannot be pickled")
        cause_class = ConnectionError if failure.is_transient else Exception  # The restart strategy reads the cause.
        error.__cause__ = cause_class(f"in the worker process of '{self._name}':\n{failure.traceback}")
        return error
