"""The PostgreSQL port through psql, pgjdbc and asyncpg."""

import asyncio
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import asyncpg
import pytest
from postgres_wire import UNBOUNDED_TABLE
from runner import Job
from servers import TIMEOUT_SECONDS
from servers.kafka import JAVA
from servers.postgres_clients import find_latest_psql, get_pgjdbc_class_path


@pytest.fixture
def server(start_server, tmp_path):
    started = start_server()
    with started.connect() as connection:
        connection.execute(
            "CREATE TABLE events (id BIGINT, name STRING, amount DECIMAL(10, 2), due DATE, created TIMESTAMP(3), "
            "received TIMESTAMP_LTZ(3), payload BYTES, tags ARRAY<INT>) "
            f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/events', 'format' = 'json')"
        )
    return started


def test_psql_runs_a_script_and_follows_a_subscription(server, tmp_path):
    (tmp_path / "script.sql").write_text(
        f"""{UNBOUNDED_TABLE};
        INSERT INTO events (id, name) VALUES (1, 'tea'), (2, 'jam');
        SELECT "name" FROM events WHERE id = $1 \\bind 2 \\g
        SELECT nope FROM events;
        COPY (SUBSCRIBE SELECT n FROM ticks) TO STDOUT (FORMAT csv, HEADER);
        """
    )
    target = f"host=localhost port={server.ports['postgres']} max_protocol_version=latest"
    psql = Job(["stdbuf", "-oL", find_latest_psql(), "-XAt", "-f", "script.sql", target], tmp_path, "psql", {})
    try:
        psql.wait_until(lambda: "+I,7\n" in psql.stdout, "psql prints a change")
    finally:
        psql.process.kill()
        psql.process.wait()
    assert psql.stdout.startswith("CREATE TABLE\nINSERT 0 2\njam\nop,n\n+I,7\n")
    assert "unknown column 'nope'\nLINE 1: SELECT nope FROM events;\n               ^\nHINT:" in psql.stderr


def test_pgjdbc_binds_prepares_cancels_and_subscribes(server):
    url = f"jdbc:postgresql://127.0.0.1:{server.ports['postgres']}/"
    source = Path(__file__).parent / "servers/JdbcClient.java"
    command = [*JAVA, "-Duser.timezone=GMT+08:00", "-cp", get_pgjdbc_class_path(), source, url, UNBOUNDED_TABLE]
    completed = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    row = "2|it's|-10000.05|2026-03-01|2026-03-01 10:00:00.5|2026-03-01 08:00:00.0|00ff|[2, null]"
    assert completed.returncode == 0, completed.stderr
    assert completed.stdout.splitlines() == [
        "valid: true 2",
        "batch: [1, 1]",
        f"select 1: {row}",
        f"select 7: {row}",
        "changed view: text|2.5",
        "cancelled: 57014",
        "subscription: +I|7|+I|7",
    ]


def test_asyncpg_relies_on_inferred_types(server):
    row = (
        1,
        "tea",
        Decimal("2.50"),
        date(2026, 3, 1),
        datetime(2026, 3, 1, 10),
        datetime(2026, 3, 1, tzinfo=UTC),
        b"\0",
        [1, None],
    )

    async def insert_and_select():
        async with asyncpg.create_pool(host="127.0.0.1", port=server.ports["postgres"], min_size=1) as pool:
            assert (
                await pool.execute("INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", *row) == "INSERT 0 1"
            )
            return await pool.fetch(
                "SELECT * FROM events WHERE name = ANY ($1) AND due < $2 LIMIT $3", ["tea"], date(2027, 1, 1), 5
            )

    assert [tuple(record) for record in asyncio.run(insert_and_select())] == [row]
