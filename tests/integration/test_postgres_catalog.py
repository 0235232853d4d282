"""Catalog queries on the PostgreSQL port. Most expected results come from a real PostgreSQL with the same tables."""

import asyncio
import os
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote_plus

import asyncpg
import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import make_conninfo
from psycopg.types import TypeInfo
from servers.databases import find_program
from servers.kafka import JAVA
from servers.postgres_clients import find_latest_psql, get_pgjdbc_class_path

DATAGEN = "WITH ('connector' = 'datagen', 'number-of-rows' = '3', 'rows-per-second' = '1000')"
DEFINITIONS = [
    f"""CREATE TABLE orders (
        id BIGINT, shop VARCHAR(20), price DECIMAL(10, 2) COMMENT 'In euros.', `Placed At` TIMESTAMP(3) NOT NULL,
        tags ARRAY<STRING>, is_paid BOOLEAN, weight DOUBLE, due DATE, double_price AS CAST(price * 2 AS DECIMAL(12, 2)),
        CONSTRAINT orders_key PRIMARY KEY (shop, id) NOT ENFORCED) COMMENT 'All orders.' {DATAGEN}""",
    "CREATE VIEW large_orders COMMENT 'Over 100.' AS SELECT price, due FROM orders WHERE price > 100",
    "CREATE DATABASE sales COMMENT 'By region.'",
    f"CREATE TABLE sales.`Regions` (code INT PRIMARY KEY NOT ENFORCED, name STRING) {DATAGEN}",
]
REFERENCE_DEFINITIONS = """
    DROP SCHEMA public; CREATE SCHEMA default_database; CREATE SCHEMA sales; SET search_path = default_database;
    CREATE TABLE orders (
        id bigint, shop varchar(20), price numeric(10, 2), "Placed At" timestamp(3) NOT NULL, tags text[],
        is_paid boolean, weight float8, due date, double_price numeric(12, 2),
        CONSTRAINT orders_key PRIMARY KEY (shop, id));
    CREATE VIEW large_orders AS SELECT price, due FROM orders WHERE price > 100;
    CREATE TABLE sales."Regions" (code int PRIMARY KEY, name text);
    COMMENT ON TABLE orders IS 'All orders.'; COMMENT ON COLUMN orders.price IS 'In euros.';
    COMMENT ON VIEW large_orders IS 'Over 100.'; COMMENT ON SCHEMA sales IS 'By region.'"""
USER_SCHEMAS = "('default_database', 'sales')"


@pytest.fixture
def reference(postgresql):
    """A connection to the real PostgreSQL."""
    with postgresql.connect() as connection:
        connection.execute(REFERENCE_DEFINITIONS)
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET search_path = default_database")
        yield connection


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def connection(server, postgresql_server):
    with postgresql_server.connect() as other:
        user = other.info.user
    with server.connect(user=user) as connection:
        for statement in DEFINITIONS:
            connection.execute(statement)
        yield connection


def run_psql(psql, connection, *commands):
    info = connection.info
    address = make_conninfo(host=info.host, port=info.port, user=info.user, dbname=info.dbname)
    arguments = [psql, "-X", "-v", "ON_ERROR_STOP=1", address, *(f"--command={command}" for command in commands)]
    result = subprocess.run(arguments, env=os.environ | {"PGPASSWORD": info.password}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("find_psql", [lambda: find_program("psql"), find_latest_psql], ids=["debian", "latest"])
def test_psql_describes_objects_as_on_postgresql(connection, reference, find_psql):
    psql = find_psql()
    commands = [r"\d", r"\dt", r"\dv", r"\di", r"\dn+", r"\dt sales.*", r"\d orders", r"\d large_orders"]
    commands += [r'\d sales."Regions"', r"\d orders_key", r"\df", r"\dT", r"\dD", r"\dp orders"]
    assert run_psql(psql, connection, *commands) == run_psql(psql, reference, *commands)

    commands = [r"\l", r"\l+", r"\d+", r"\dt+", r"\d+ orders", r"\d+ large_orders", r"\du", r"\dx", r"\ds", r"\dE"]
    output = run_psql(psql, connection, *commands)
    for expected in ["default_catalog", "All orders.", "In euros.", "Over 100.", "FROM orders WHERE price > 100"]:
        assert expected in output


def test_pgjdbc_reports_metadata_as_on_postgresql(connection, reference):
    urls = [
        f"jdbc:postgresql://{info.host}:{info.port}/{info.dbname}?user={info.user}&password={quote_plus(info.password)}"
        for info in (connection.info, reference.info)
    ]
    source = Path(__file__).parent / "java/CatalogMetadata.java"
    result = subprocess.run([*JAVA, "-cp", get_pgjdbc_class_path(), source, *urls], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    actual, expected = (text.splitlines() for text in result.stdout.strip().split("\n\n"))

    def remove_server_rows(lines):
        """PostgreSQL has other databases, more types and privileges, and a row type for each table."""
        return [line for line in lines if not line.startswith(("catalog|", "type|", "privilege|", "udt|"))]

    assert remove_server_rows(actual) == remove_server_rows(expected)
    assert set(actual) - set(expected) == {"catalog|default_catalog"}
    assert {"type|int4|4", "type|_text|2003", "key|shop|1|orders_key", "privilege|orders|SELECT"} <= set(actual)


def create_engine(connection):
    info = connection.info
    url = sqlalchemy.URL.create("postgresql+psycopg", info.user, info.password, info.host, info.port, info.dbname)
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)


def inspect_catalog(connection):
    inspector = sqlalchemy.inspect(create_engine(connection))
    return [
        inspector.default_schema_name,
        inspector.get_schema_names(),
        inspector.get_table_names(),
        inspector.get_table_names("sales"),
        inspector.get_view_names(),
        [inspector.has_table("orders"), inspector.has_table("Regions"), inspector.has_schema("sales")],
        repr(inspector.get_columns("orders")),
        repr(inspector.get_columns("large_orders")),
        inspector.get_pk_constraint("orders"),
        inspector.get_pk_constraint("Regions", "sales"),
        inspector.get_table_comment("orders"),
        inspector.get_indexes("orders"),
        inspector.get_foreign_keys("orders"),
        inspector.get_unique_constraints("orders"),
        inspector.get_check_constraints("orders"),
        [inspector.get_enums(), inspector.get_domains(), inspector.get_sequence_names()],
    ]


def test_sqlalchemy_inspects_reflects_and_selects(connection, reference):
    assert inspect_catalog(connection) == inspect_catalog(reference)

    connection.execute("CREATE VIEW sales.totals (code, name) AS VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
    engine, metadata = create_engine(connection), sqlalchemy.MetaData()
    metadata.reflect(engine, schema="sales", views=True)
    assert sorted(metadata.tables) == ["sales.Regions", "sales.totals"]
    totals = metadata.tables["sales.totals"]
    query = totals.select().where(totals.c.code > 1, totals.c.name != "c").order_by(totals.c.code).limit(5)
    with engine.connect() as session:
        assert session.execute(query).all() == [(2, "b"), (4, "d")]


def test_materialized_table_is_a_materialized_view(connection):
    connection.execute(
        """CREATE MATERIALIZED TABLE totals (PRIMARY KEY (code) NOT ENFORCED) COMMENT 'By code.'
        FRESHNESS = INTERVAL '1' HOUR AS SELECT code, COUNT(*) AS row_count FROM (VALUES 1) AS t (code) GROUP BY code"""
    )
    output = run_psql(find_program("psql"), connection, r"\dm+", r"\d+ totals")
    for expected in ['Materialized view "default_database.totals"', "By code.", "btree (code)", "GROUP BY code"]:
        assert expected in output
    assert sqlalchemy.inspect(create_engine(connection)).get_materialized_view_names() == ["totals"]
    query = """SELECT table_type, column_name, data_type, is_nullable FROM information_schema.tables
        JOIN information_schema.columns USING (table_name) WHERE table_name = 'totals' ORDER BY ordinal_position"""
    expected_rows = [("BASE TABLE", "code", "integer", "NO"), ("BASE TABLE", "row_count", "bigint", "NO")]
    assert connection.execute(query).fetchall() == expected_rows


QUERIES = [
    f"SELECT schema_name FROM information_schema.schemata WHERE schema_name IN {USER_SCHEMAS} ORDER BY 1",
    f"""SELECT table_schema, table_name, table_type FROM information_schema.tables
        WHERE table_schema IN {USER_SCHEMAS} ORDER BY 1, 2""",
    f"""SELECT table_name, column_name, ordinal_position, is_nullable, data_type, udt_name, character_maximum_length,
        character_octet_length / 1000, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision
        FROM information_schema.columns WHERE table_schema IN {USER_SCHEMAS} AND data_type <> 'text' ORDER BY 1, 3""",
    f"SELECT table_name, check_option FROM information_schema.views WHERE table_schema IN {USER_SCHEMAS}",
    f"""SELECT c.constraint_name, c.table_name, k.column_name, k.ordinal_position
        FROM information_schema.table_constraints c JOIN information_schema.key_column_usage k
        USING (constraint_schema, constraint_name)
        WHERE constraint_type = 'PRIMARY KEY' AND c.table_schema IN {USER_SCHEMAS} ORDER BY 1, 4""",
    f"""SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN {USER_SCHEMAS}
        UNION SELECT schemaname, viewname FROM pg_views WHERE viewname ~* '^LARGE' ORDER BY 2 DESC LIMIT 2 OFFSET 1""",
    # psql's completion of a name.
    r"""SELECT c.relname, NULL::pg_catalog.text FROM pg_catalog.pg_class c WHERE c.relkind IN ('r', 'v')
        AND (c.relname) LIKE 'or%' AND pg_catalog.pg_table_is_visible(c.oid)
        AND c.relnamespace <> (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = 'pg_catalog') UNION ALL
        SELECT NULL::pg_catalog.text, n.nspname FROM pg_catalog.pg_namespace n
        WHERE n.nspname LIKE 's%' AND n.nspname NOT LIKE E'pg\\_%' LIMIT 1000""",
    """SELECT attname, format_type(atttypid, atttypmod), col_description(attrelid, attnum), attnum = ANY(indkey)
        FROM pg_index RIGHT JOIN pg_attribute ON indrelid = attrelid
        WHERE attrelid = 'orders'::regclass AND attnum > 0 ORDER BY attnum""",
    f"""WITH c (id, kind, space) AS (SELECT oid, relkind::text, relnamespace FROM pg_class)
        SELECT nspname, count(*), count(DISTINCT kind),
        string_agg(id::regclass::text, ',' ORDER BY kind DESC, id::regclass::text),
        array_agg(kind ORDER BY kind) FILTER (WHERE kind <> 'i'), bool_or(kind = 'v'), bool_and(kind = 'v'), max(kind)
        FROM c, pg_namespace n WHERE n.oid = space AND nspname IN {USER_SCHEMAS}
        GROUP BY 1 HAVING count(*) > 1 ORDER BY count(*)""",
    """SELECT k, n, indkey, indkey[0], row_number() OVER (PARTITION BY k % 2 ORDER BY n DESC)
        FROM pg_index, LATERAL unnest(indkey) WITH ORDINALITY u (k, n)
        WHERE indrelid = to_regclass('orders') ORDER BY n""",
    """SELECT x, (SELECT count(*) FROM pg_type WHERE oid = x), EXISTS (SELECT 1 FROM pg_type t WHERE t.typelem = x)
        FROM (VALUES (23), (NULL), (5)) v (x) LEFT JOIN (pg_type a JOIN pg_type b ON b.oid = a.typarray) ON a.oid = x
        WHERE b.typname IS DISTINCT FROM 'x' ORDER BY x DESC""",
    r"""SELECT current_schema, current_schemas(true), current_user, pg_catalog.quote_ident('A"b'), 'int'::regtype::text,
        1 IN (2, NULL), 1 NOT IN (2, 3), NULL OR true, NULL AND true, NULL IS NOT TRUE, -7 / 2, -7 % 2, 6 & 3 | 8,
        'aé%' LIKE '_%\%', 'ab' NOT LIKE ALL (ARRAY['b%', 'a_']), 'AB' ILIKE 'a#B' ESCAPE '#', '' LIKE '%',
        2 BETWEEN 1 AND 3,
        substring('héllo' FROM 2 FOR 3), left('abc', -1), right('abc', 2), trim(BOTH '"' FROM '"a"'), upper('a1'),
        position('l' IN 'héllo'), replace('a.b.', '.', '::'), split_part('a.b', '.', -1), format('%I.%s%%', 'A', 1),
        '{a,"b c",NULL}'::text[], ARRAY['', 'x,y']::text, ARRAY[1] || ARRAY[2], 'n' || 1, concat('a', NULL, 2),
        coalesce(NULL, 2), nullif(1, 1), greatest(1, NULL, 3), CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END""",
    # How drivers find array types.
    """WITH RECURSIVE tree (id, depth) AS (SELECT 1007::oid, 0 UNION ALL
        SELECT typelem, depth + 1 FROM tree JOIN pg_type ON oid = id WHERE typelem <> 0)
        SELECT id::regtype::text, depth, proname, typinput = 'pg_catalog.array_in'::regproc
        FROM tree JOIN pg_type t ON t.oid = id JOIN pg_proc p ON p.oid = typreceive ORDER BY depth""",
    """SELECT parse_ident('A."B c"'), array_remove(ARRAY['a', NULL, 'b'], 'a'), trim(path[i]) FROM
        string_to_array(current_setting('search_path'), ',') path, generate_series(1, array_upper(path, 1)) i""",
    "SELECT count(*), max(relname), 1 AS one FROM pg_class WHERE relname = 'missing'",
]


def test_queries_return_what_postgresql_returns(connection, reference):
    for query in QUERIES:
        actual, expected = connection.execute(query), reference.execute(query)
        assert actual.fetchall() == expected.fetchall(), query
        assert [column.name for column in actual.description] == [column.name for column in expected.description]


def test_parameters_are_bound_in_text_and_binary_format(connection):
    query = """SELECT attname, attnum FROM pg_attribute
        WHERE attrelid = %s::regclass AND attnum = ANY(%b) AND attnotnull = %b"""
    for is_binary in (False, True):
        actual = connection.execute(query, ["orders", [2, 3, 4], True], binary=is_binary, prepare=True).fetchall()
        assert actual == [("shop", 2), ("Placed At", 4)]
    assert TypeInfo.fetch(connection, "timestamp with time zone").array_oid == 1185
    assert TypeInfo.fetch(connection, "hstore") is None
    assert connection.execute("SELECT version()").fetchone()[0].startswith("PostgreSQL ")
    assert connection.execute("SELECT current_setting('server_encoding')").fetchone() == ("UTF8",)


def test_asyncpg_introspects_array_types(server):
    async def fetch_row():
        async with asyncpg.create_pool(host="127.0.0.1", port=server.ports["postgres"], min_size=1) as pool:
            return await pool.fetchrow("SELECT ARRAY[1, 2], ARRAY[TRUE]")

    assert tuple(asyncio.run(fetch_row())) == ([1, 2], [True])


def test_user_objects_with_system_names_are_not_mistaken(connection):
    for statement in [
        "CREATE VIEW pg_class AS SELECT 1 AS relname, 2 AS pg_type",
        "CREATE DATABASE information_schema",
        "CREATE VIEW information_schema.`tables` AS SELECT 3 AS x",
    ]:
        connection.execute(statement)
    for query, expected in [
        ("SELECT relname, pg_type FROM pg_class", (1, 2)),
        ("SELECT x FROM information_schema.`tables`", (3,)),
        (
            "SELECT 'FROM pg_type' /* FROM pg_type */, relname IS DISTINCT FROM pg_type FROM pg_class",
            ("FROM pg_type", True),
        ),
        ("WITH pg_type AS (SELECT relname FROM pg_class) SELECT * FROM pg_type", (1,)),
        ("SELECT relkind FROM pg_catalog.pg_class WHERE relname = 'pg_class'", ("v",)),
    ]:
        assert connection.execute(query).fetchall() == [expected]


def test_listing_survives_broken_objects_and_hides_secrets(server, connection, closed_port):
    notices = []
    connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    for statement in [
        f"""CREATE CATALOG unreachable WITH ('type' = 'jdbc', 'base-url' = 'jdbc:postgresql://127.0.0.1:{closed_port}',
            'default-database' = 'shop', 'username' = 'u', 'password' = 'hunter2')""",
        "CREATE CATALOG other WITH ('type' = 'generic_in_memory', 'default-database' = 'main')",
        f"CREATE TABLE other.main.events (id INT) {DATAGEN}",
        "CREATE TABLE secured (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:x', 'table-name' = 't')",
        "CREATE VIEW hinted AS SELECT id FROM secured /*+ OPTIONS('username' = 'u', 'password' = 'hunter2') */",
        "DROP TABLE orders",
    ]:
        connection.execute(statement)
    tables_query = "SELECT DISTINCT table_name FROM information_schema.columns ORDER BY 1"
    assert connection.execute(tables_query).fetchall() == [("Regions",), ("hinted",), ("secured",)]
    assert any("cannot list the columns of 'large_orders'" in notice for notice in notices)
    output = run_psql(find_program("psql"), connection, r"\l+", r"\d+", r"\d+ secured", r"\d+ hinted")
    assert "unreachable" in output and "large_orders" in output and "FROM secured" in output
    assert "hunter2" not in output and "sqlite" not in output
    with server.connect(dbname="other") as other:
        assert other.execute("SELECT current_database(), current_schema()").fetchone() == ("other", "main")
        assert other.execute(tables_query).fetchall() == [("events",)]


def test_unsupported_and_excessive_queries_fail_with_the_cause(connection):
    for query, expected in [
        ("SELECT * FROM pg_catalog.pg_locks", "pg_locks"),
        ("SELECT * FROM pg_class, orders", '"orders" is not among the supported system relations'),
        ("SELECT pg_read_file('missing.txt') FROM pg_class", r"pg_read_file\(unknown\)"),
        ("SELECT * FROM pg_class FULL JOIN pg_type ON true", "FULL JOIN"),
        ("SELECT oid FROM pg_class, pg_type", "ambiguous"),
        ("SELECT 'missing'::regclass", 'there is no table "missing"'),
        ("SELECT relname, count(*) FROM pg_class GROUP BY relkind", "must be in GROUP BY"),
        ("SELECT 1 / relpages FROM pg_class", "division by zero"),
        ("SELECT 1 FROM pg_class WHERE relname ~ '('", "invalid regular expression"),
        ("SELECT 1 FROM pg_class, generate_series(1, 1000000000000)", "more than 256 MiB"),
        (f"SELECT {'NOT ' * 5000}true FROM pg_class", "levels deep"),
        (f"SELECT 1{' + 1' * 5000} FROM pg_class", "levels deep"),
    ]:
        with pytest.raises(psycopg.Error, match=expected):
            connection.execute(query)


def test_long_query_can_be_cancelled(connection):
    has_ended = threading.Event()

    def cancel_until_ended():
        while not has_ended.wait(0.02):
            connection.cancel_safe()

    canceller = threading.Thread(target=cancel_until_ended)
    canceller.start()
    try:
        with pytest.raises(psycopg.errors.QueryCanceled):
            sources = ", ".join(f"pg_type t{index}" for index in range(12))
            connection.execute(f"SELECT 1 FROM {sources} WHERE t11.typlen < -5")
    finally:
        has_ended.set()
        canceller.join()
