"""Unbounded tables, for jobs that are monitored while they run."""

import itertools
import json

from runner import format_with_clause

NOW = "t AS LOCALTIMESTAMP, WATERMARK FOR t AS t"
PRINT_NUMBERS = "CREATE TABLE printer (n BIGINT) WITH ('connector' = 'print'); INSERT INTO printer SELECT n FROM g"


class InputDirectory:
    """A watched directory, so that a test decides which rows come and when."""

    def __init__(self, directory):
        self.directory, self.numbers = directory, itertools.count()
        directory.mkdir()

    def define_table(self, name, columns, options=None):
        extra_options = {
            "connector": "filesystem",
            "path": self.directory,
            "format": "json",
            "source.monitor-interval": "20 ms",
        }
        return f"CREATE TABLE {name} ({columns}) {format_with_clause(extra_options | (options or {}))};"

    def put(self, *rows):
        """Add a file with `rows`. A row that is a string is written verbatim."""
        hidden = self.directory / ".next"
        hidden.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
        hidden.rename(self.directory / f"{next(self.numbers):05}.json")


def define_random_numbers(name, per_second, more_columns=""):
    """Return the DDL of a table whose column n is random, from 0 to 10^9."""
    options = {"connector": "datagen", "rows-per-second": per_second, "fields.n.min": 0, "fields.n.max": 10**9}
    return f"CREATE TABLE {name} (n BIGINT{more_columns and ', '}{more_columns}) {format_with_clause(options)};"


def define_blackhole_job(name, query):
    return f"CREATE TABLE {name} WITH ('connector' = 'blackhole') AS {query};"


def define_count_per_second(table):
    """Return a job that counts the rows of `table` per second of its column t, into the table `counts`."""
    windows = f"TABLE(TUMBLE(TABLE {table}, DESCRIPTOR(t), INTERVAL '1' SECOND))"
    return define_blackhole_job("counts", f"SELECT COUNT(*) AS n FROM {windows} GROUP BY window_start, window_end")
