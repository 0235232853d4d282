"""The peer that runs Iceberg's Java library, and SQL for the tests of Iceberg tables."""

import json

import pytest
from pyiceberg.table import StaticTable
from runner import format_with_clause
from servers.iceberg import Iceberg

BATCH = "execution.runtime-mode=batch"
UPSERT = "'write.upsert.enabled' = 'true'"


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    peer = Iceberg(tmp_path_factory.mktemp("iceberg"))
    try:
        yield peer.start()
    finally:
        peer.stop()


def use_catalog(options, name="lake"):
    return f"CREATE CATALOG {name} {format_with_clause({'type': 'iceberg'} | options)}; USE CATALOG {name};"


def use_hadoop(warehouse):
    return use_catalog({"catalog-type": "hadoop", "warehouse": warehouse, "default-database": "db"})


def use_rest(uri, **options):
    return use_catalog({"catalog-type": "rest", "uri": uri, "default-database": "db"} | options)


def define_sequence(first, last, name="numbers"):
    options = {"connector": "datagen", "rows-per-second": 10**8, "fields.n.kind": "sequence"}
    bounds = {"fields.n.start": first, "fields.n.end": last}
    return f"CREATE TEMPORARY TABLE {name} (n INT) {format_with_clause(options | bounds)};"


def query_all(tailrace, sql, *settings):
    """Run the queries of `sql` in one process, and return the sorted rows of each."""
    results = []
    for line in map(json.loads, tailrace.run(sql, BATCH, *settings).stdout.splitlines()):
        if isinstance(line, dict):
            results.append([])
        elif isinstance(line, list):
            results[-1].append(line[1:])
    return [sort_rows(rows) for rows in results]


def sort_rows(rows):
    return sorted(rows, key=str)


def make_schema(types):
    fields = [
        {"id": index, "name": name, "required": False, "type": type}
        for index, (name, type) in enumerate(types.items(), 2)
    ]
    return {"type": "struct", "fields": [{"id": 1, "name": "id", "required": True, "type": "int"}, *fields]}


def load_with_pyiceberg(table_directory):
    version = (table_directory / "metadata/version-hint.text").read_text()
    return StaticTable.from_metadata(f"{table_directory}/metadata/v{version}.metadata.json")
