"""A session of the engine: catalogs, settings and registered functions."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tailrace import _native
from tailrace._core.callbacks import JobContext
from tailrace._core.enums import UNNAMED_ROWS, FunctionFlag, FunctionRole
from tailrace._core.exceptions import JavaException, TableException
from tailrace._core.files import add_python_files
from tailrace._core.job import ColumnInfo, Job, SinkListener
from tailrace._core.messages import USER_STATEMENT, hide_generated_sql
from tailrace._core.metrics import Sample
from tailrace._core.settings import SessionDefaults, update_log_format
from tailrace._core.sql import quote_string

# Prefixes of the settings that only this package reads.
_PYTHON_KEYS = (
    "python.fn-execution.arrow.batch.size",
    "pipeline.global-job-parameters.",
    "table.display.max-column-width",
    "table.exec.async-scalar.",
)
# These import the user's modules, which must happen on the caller's thread.
_FUNCTION_STATEMENT = re.compile(r"\bCREATE\s+(\w+\s+){0,2}FUNCTION\b", re.IGNORECASE)


def _create_orc_runner(role: FunctionRole, context: JobContext | None) -> object:
    try:
        from tailrace._core import orc  # Importing pyarrow is slow.
    except ImportError as error:
        raise TableException(f"the orc format needs pyarrow ({error}); pip install pyarrow") from None
    return orc.OrcReader() if role is FunctionRole.FILE_READER else orc.OrcWriter()


@contextmanager
def _hide_generated_sql() -> Iterator[None]:
    try:
        yield
    except JavaException as error:
        error.args = (hide_generated_sql(str(error)),)
        raise


class Session(_native.Session):
    """Thread-safe: `lock` serializes the calls into the engine."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.settings: dict[str, str] = {}
        self.on_function_statement: Callable[[str, str | None, bool, bool, bool], None] | None = None
        self.sink_listeners: list[SinkListener] = []
        self._last_exception: BaseException | None = None
        self._factories: list[object] = []  # The engine only borrows them.
        self._generated_name_count = 0
        self._script_context = JobContext(self.settings)  # For the jobs of `_run_script`, which have no other.
        for role in (FunctionRole.FILE_READER, FunctionRole.FILE_WRITER):
            self._factories.append(factory := partial(_create_orc_runner, role))
            _native.register(self, "orc", factory, role, 0, None, None, False)
        if SessionDefaults.config_file:
            self._read_config(SessionDefaults.config_file)
            self.reload_settings()
        for key, value in SessionDefaults.settings.items():
            self.set(key, value, is_default=True)
        if SessionDefaults.catalog_file:
            self._open_catalog(SessionDefaults.catalog_file)

    # ---- Settings ----

    def set(self, key: str, value: str, is_default: bool = False) -> None:
        """With `is_default`, RESET restores this value."""
        with self.lock, _hide_generated_sql():
            if key == "python.files":
                add_python_files(value)
            elif key.startswith(_PYTHON_KEYS):
                pass
            elif is_default:
                self._set(key, value)
            else:
                self._prepare("<setting>", f"SET {quote_string(key)} = {quote_string(value)}")
            self.settings[key] = value
            update_log_format(self.settings)

    def reset(self, key: str) -> None:
        with self.lock:
            if not key.startswith(_PYTHON_KEYS):
                self._prepare("<setting>", f"RESET {quote_string(key)}")
            self.settings.pop(key, None)

    def reload_settings(self) -> None:
        """Updates `settings` after a change that bypassed `set` and `reset`."""
        engine_settings = {key: value for key, value in self.fetch_rows("SET")}
        python_settings = {key: value for key, value in self.settings.items() if key.startswith(_PYTHON_KEYS)}
        self.settings.clear()
        self.settings.update(python_settings | engine_settings)
        update_log_format(self.settings)

    # ---- Statements ----

    def _call_interruptibly[T](self, sql: str, call: Callable[[], T]) -> T:
        """Calls `call` under the lock. A statement may wait for a catalog's server, and Python handles Ctrl-C only on
        its main thread, so that thread delegates the call. An interrupted call continues, and keeps the lock."""
        outcome: list[tuple[Any, BaseException | None]] = []

        def run() -> None:
            try:
                with self.lock, _hide_generated_sql():
                    outcome.append((call(), None))
            except BaseException as error:
                outcome.append((None, error))

        is_locked = self.lock._is_owned()  # type: ignore[attr-defined]
        if is_locked or threading.current_thread() is not threading.main_thread() or _FUNCTION_STATEMENT.search(sql):
            run()
        else:
            thread = threading.Thread(target=run, name="tailrace statement", daemon=True)
            thread.start()
            thread.join()
        result: T
        result, error = outcome.pop()
        try:
            if error is not None:
                raise error
        finally:
            del error  # Its traceback refers to this frame.
        return result

    def prepare(self, sql: str, name: str = USER_STATEMENT) -> Job | None:
        """Returns a job that has not started, or None for a statement that needs no job and has taken effect."""

        def prepare_locked() -> Job | None:
            self._last_exception = None
            try:
                native_job = self._prepare(name, sql)
            except JavaException as error:
                raise error from self._last_exception
            job = None if native_job is None else Job(native_job, self, self.lock, self.settings)
            if job is not None and job.columns is None:
                job.sink_listeners = [listener for listener in self.sink_listeners if listener.is_target(job, sql)]
            return job

        return self._call_interruptibly(sql, prepare_locked)

    def prepare_job(self, sql: str, name: str = USER_STATEMENT) -> Job:
        """For a query or an INSERT."""
        job = self.prepare(sql, name)
        assert job is not None
        return job

    def fetch_rows(self, sql: str, name: str = "<query>") -> list[Any]:
        job = self.prepare(sql, name)
        return [row for rows in job.start().iter_batches(UNNAMED_ROWS) for row in rows] if job else []

    def describe_query(self, sql: str, name: str = "<query>") -> list[ColumnInfo]:
        return self._call_interruptibly(sql, lambda: self._describe_query(name, sql))

    def generate_name(self, prefix: str) -> str:
        """A name that SHOW omits. Checkpoints store it, so a program must get the same sequence on every run."""
        with self.lock:
            self._generated_name_count += 1
            return f"${prefix}_{self._generated_name_count}"

    # ---- Arrow ----

    def convert_arrow_schema(self, schema: object) -> str:
        """The SQL type for a schema capsule."""
        with self.lock:
            return self._convert_arrow_schema(schema)

    def hash_arrow(self, batches: Iterable[Any]) -> int:
        """A hash of the rows in `batches`, each of which has __arrow_c_array__."""
        result = 0
        for batch in batches:
            schema, array = batch.__arrow_c_array__()
            with self.lock:
                result = self._hash_arrow(schema, array, result)
        return result

    # ---- Functions and processes ----

    def register(
        self,
        name: str,
        factory: Callable[[JobContext], object],
        role: FunctionRole,
        flags: FunctionFlag = FunctionFlag.NONE,
        *,
        argument_types: str | None = None,
        result_type: str | None = None,
        can_merge: bool = False,
    ) -> None:
        """`factory` creates a runner for each thread that needs one. See python/native/functions.c."""

        def create_runner(context: JobContext | None) -> object:
            return factory(context or self._script_context)

        with self.lock:
            self._factories.append(create_runner)
            _native.register(self, name, create_runner, role, flags, argument_types, result_type, can_merge)

    def unregister(self, name: str) -> None:
        with self.lock:
            _native.register(self, name, None, 0, 0, None, None, False)

    def define_process(
        self,
        name: str,
        uid: str | None,
        inputs: Iterable[tuple[str, int]],
        outputs: Iterable[tuple[str, str, int]],
        factory: Callable[[_native.Task, JobContext, int, int], object],
    ) -> None:
        """See python/native/process.c."""
        with self.lock:
            self._factories.append(factory)
            _native.define_process(self, name, uid, tuple(inputs), tuple(outputs), factory)

    # ---- Called by the extension module ----

    def record_exception(self, summary: str, error: BaseException) -> None:
        self._last_exception = error

    def _collect_samples(self, context: JobContext | None) -> list[Sample]:
        return (context or self._script_context).metrics.collect_samples()

    def _handle_function_statement(
        self, name: str, identifier: str | None, is_temporary: int, is_system: int, is_conditional: int
    ) -> None:
        if self.on_function_statement is None:
            raise TableException("functions can be created only through a TableEnvironment")
        self.on_function_statement(name, identifier, bool(is_temporary), bool(is_system), bool(is_conditional))
