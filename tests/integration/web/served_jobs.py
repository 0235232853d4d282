"""A `tailrace serve` with its web port and a few tables, and jobs on it."""

import pytest

from web.gateway import GatewaySession, ServerClient

TABLES = """CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '50',
        'fields.n.min' = '1', 'fields.n.max' = '3');
    CREATE TABLE watched (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv',
        'source.monitor-interval' = '50 ms');
    CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole')"""


@pytest.fixture
def web_server(tailrace, start_server):
    (tailrace.directory / "input").mkdir()
    return start_server(protocols=["web"])


@pytest.fixture
def server_client(web_server):
    return ServerClient(web_server, "web")


@pytest.fixture
def sql_session(server_client):
    sql_session = GatewaySession(server_client, prefix="/sql")
    for statement in TABLES.split(";"):
        sql_session.execute(statement)
    return sql_session


def start_job(sql_session, name, source="numbers"):
    settings = {"pipeline.name": name, "restart-strategy.type": "none"}
    [[job_id]] = sql_session.execute(f"INSERT INTO nowhere SELECT n FROM {source}", executionConfig=settings)
    return job_id


def start_failing_job(tailrace, server_client, sql_session, name):
    job_id = start_job(sql_session, name, "watched")
    (tailrace.directory / "input/bad.csv").write_text("eleven\n")
    server_client.wait_until(
        lambda: server_client.get(f"/jobs/{job_id}/status") == {"status": "FAILED"}, "the job fails"
    )
    return job_id
