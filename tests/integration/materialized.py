"""A client for the tests of materialized tables."""

import contextlib
import threading

import psycopg
import pytest
from servers import wait_until

EVERY_SECOND = "FRESHNESS = INTERVAL '1' SECOND"


class TableClient:
    def __init__(self, server):
        self.server, self.connection = server, server.connect()

    def execute(self, *statements):
        """Return the sorted rows of the last statement, or None."""
        for statement in statements:
            cursor = self.connection.execute(statement)
        return sorted(cursor.fetchall(), key=repr) if cursor.description else None

    def get_error(self, statement):
        with pytest.raises(psycopg.Error) as raised:
            self.execute(statement)
        return str(raised.value)

    def create(self, name, query, clauses=EVERY_SECOND):
        self.execute(f"CREATE MATERIALIZED TABLE {name} {clauses} AS {query}")

    def list_job_states(self):
        """Return the name of the table and the state, for each job."""
        return sorted((name.rsplit(".", 1)[-1], state) for _, name, state, _ in self.execute("SHOW JOBS"))

    def wait_for_rows(self, table, expected_rows):
        expected_rows = sorted(expected_rows, key=repr)
        actual_rows = []

        def has_expected_rows():
            actual_rows[:] = self.execute(f"SELECT * FROM {table}")
            return actual_rows == expected_rows or ("FAILED" in dict(self.list_job_states()).values())

        with contextlib.suppress(AssertionError):  # The next assertion shows the difference.
            wait_until(has_expected_rows, poll_seconds=0.1)
        assert actual_rows == expected_rows, f"{table}: {actual_rows} != {expected_rows}\n{self.server.job.stderr}"

    def close(self):
        self.connection.close()


@pytest.fixture
def connect_tables():
    clients = []

    def connect(server):
        clients.append(TableClient(server))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@contextlib.contextmanager
def repeat_in_background(action, pause_seconds):
    """Call `action` on a thread until the block ends, and then raise its exception, if any."""
    is_done, errors = threading.Event(), []

    def repeat():
        try:
            while not is_done.wait(pause_seconds):
                action()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
    if errors:
        raise errors[0]
