"""Tests against real servers. `make test-services` runs them on the build with sanitizers; $TAILRACE names another."""

import pytest
from cdc_fixtures import captured, captured_mysql, captured_postgresql  # noqa: F401
from iceberg_fixtures import java  # noqa: F401
from jdbc_fixtures import (  # noqa: F401
    database,
    mysql,
    mysql_family,
    mysql_server,
    oracle_mysql,
    oracle_mysql_server,
    postgresql,
    postgresql_server,
    server_database,
    sqlite,
)
from materialized import connect_tables  # noqa: F401
from runner import Tailrace
from s3_fixtures import bucket, closed_port, fault_proxy, s3, scan_query  # noqa: F401
from s3_window_job import window_job  # noqa: F401
from served import start_server  # noqa: F401
from servers.kafka import Kafka
from web.served_jobs import server_client, sql_session, web_server  # noqa: F401


@pytest.fixture
def tailrace(tmp_path):
    runner = Tailrace(tmp_path)
    yield runner
    runner.kill_jobs()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        yield broker.start()
    finally:
        broker.stop()
