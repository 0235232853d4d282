"""Values, parameters, errors and sessions on the PostgreSQL port, through psycopg."""

import itertools
import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest
from postgres_wire import SLOW_TABLE, UNBOUNDED_TABLE
from psycopg import errors
from psycopg.pq import TransactionStatus

EXAMPLE_UUID = UUID("0d9f6c1e-52b7-4a83-9c40-7be1a2f35d68")
AWKWARD_STRINGS = ["", "NULL", " a,b ", '{"}\\', "'); DROP TABLE orders; --", "$1 ${HOME} `x` /*", "é😀\t\r\n", "\\."]
DECIMALS = ["0", "0.000", "-0.00001", "10000", "12345.67890", "-" + "9" * 38, "0." + "9" * 38, "100000000.00000001"]


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def connection(server, tmp_path):
    with server.connect() as opened:
        opened.execute(
            'CREATE TABLE orders (id BIGINT, "item name" STRING, price DECIMAL(10, 2), placed TIMESTAMP(3)) '
            f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/orders', 'format' = 'json');"
            "INSERT INTO orders VALUES (1, 'tea', 2.50, TIMESTAMP '2026-03-01 10:00:00'), "
            "(2, 'jam', 4.25, TIMESTAMP '2026-03-02 10:00:00'), (3, NULL, NULL, NULL)"
        )
        yield opened


@pytest.mark.parametrize("is_binary", [False, True])
def test_every_type_has_its_postgresql_type_and_value(server, is_binary):
    cases = [
        ("TRUE", "bool", True),
        ("CAST(-7 AS TINYINT)", "int2", -7),
        ("CAST(-300 AS SMALLINT)", "int2", -300),
        ("-70000", "int4", -70000),
        ("-9223372036854775807", "int8", -9223372036854775807),
        ("CAST(1.5 AS FLOAT)", "float4", 1.5),
        ("1.25E100", "float8", 1.25e100),
        ("CAST('-Infinity' AS DOUBLE)", "float8", -math.inf),
        ("-12.50", "numeric(4,2)", Decimal("-12.50")),
        ("'é'", "bpchar(1)", "é"),
        ("CAST('a' AS VARCHAR(9))", "varchar(9)", "a"),
        ("CAST(NULL AS STRING)", "text", None),
        ("x'00ff'", "bytea", b"\0\xff"),
        ("DATE '1969-12-31'", "date", date(1969, 12, 31)),
        ("TIME '23:59:58.12'", "time(2)", time(23, 59, 58, 120000)),
        ("TIMESTAMP '1960-01-02 03:04:05.123456789'", "timestamp(6)", datetime(1960, 1, 2, 3, 4, 5, 123456)),
        ("TO_TIMESTAMP_LTZ(1500, 3)", "timestamptz(3)", datetime(1970, 1, 1, 0, 0, 1, 500000, UTC)),
        ("INTERVAL '-1 02:00:00.5' DAY TO SECOND", "interval", -timedelta(days=1, hours=2, seconds=0.5)),
        ("INTERVAL '0' SECOND", "interval", timedelta()),
        ("INTERVAL '2' MONTH", "interval", timedelta(days=60)),
        (f"UUID '{EXAMPLE_UUID}'", "uuid", EXAMPLE_UUID),
        ("PARSE_JSON('{\"a\": [1]}')", "json", {"a": [1]}),
        ("ARRAY[1, NULL]", "int4[]", [1, None]),
        ("ARRAY[x'5c22']", "bytea[]", [b'\\"']),
        ("ARRAY[ARRAY[1], ARRAY[2, 3]]", "json", [[1], [2, 3]]),
        ("MAP[1, DATE '2026-01-02']", "json", {"1": "2026-01-02"}),
        ("CAST(ROW(1.50, NULL) AS ROW<a DECIMAL(3, 2), b STRING>)", "json", {"a": 1.5, "b": None}),
    ]
    with server.connect(options="-c TimeZone=Asia/Kolkata") as connection:
        cursor = connection.execute("SELECT " + ", ".join(case[0] for case in cases), binary=is_binary)
        actual = zip(
            (case[0] for case in cases),
            (column.type_display for column in cursor.description),
            cursor.fetchone(),
            strict=True,
        )
        assert list(actual) == cases


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_return_unchanged(server, placeholder):
    values = [
        *AWKWARD_STRINGS,
        *map(Decimal, DECIMALS),
        *[None, True, -5, -(2**31), -(2**63), 10**30, Decimal("1E+3"), -0.1, math.inf, b"", b"\0\\'\xff", EXAMPLE_UUID],
        *[date(1, 1, 1), date(9999, 12, 31), time(1, 2, 3, 4000), datetime(1969, 12, 31, 23, 59, 59, 999999)],
        *[datetime(2026, 7, 1, 12, tzinfo=UTC), timedelta(days=-3, milliseconds=5), timedelta(days=40000)],
        *[[1, None, 70000], [date(2026, 1, 2)], [b"\\"], [Decimal("1.5"), Decimal("22.25")]],
    ]
    with server.connect(options="-c TimeZone=America/New_York") as connection:
        for is_binary in (False, True):
            sql = f"SELECT {placeholder}::text[], {placeholder}::int[], " + ", ".join([placeholder] * len(values))
            actual = connection.execute(sql, [AWKWARD_STRINGS, "{}", *values], binary=is_binary).fetchone()
            assert list(actual) == [AWKWARD_STRINGS, [], *values]
        assert connection.execute(
            f"SELECT {placeholder} * {placeholder}, 1-{placeholder}", [300, 300, -1]
        ).fetchone() == (90000, 2)
        for value in (Decimal("NaN"), 10**38):
            with pytest.raises(errors.DataError, match=r"parameter \$1"):
                connection.execute(f"SELECT {placeholder}", [value])


def test_untyped_parameters_take_their_type_from_the_context(connection):
    cases = {
        "SELECT $4 FROM orders WHERE id = $1 AND $2 < placed AND $3": "int8 timestamp bool text",
        "SELECT * FROM orders WHERE price BETWEEN $1 AND $2 OR id IN ($3, 1) LIMIT $4": "numeric numeric int8 int8",
        'SELECT SUBSTRING("item name", $1), COALESCE($2, price), CAST($3 AS DATE) FROM orders': "int4 numeric date",
        "SELECT CASE WHEN $1 THEN id ELSE $2 END, placed + $3, $4::uuid FROM orders": "bool int8 interval uuid",
        "SELECT id + $1 FROM orders GROUP BY id + $1 HAVING SUM(price) > $2": "int8 numeric",
        'SELECT 1 FROM orders WHERE id = ANY ($1) AND "item name" LIKE $2': "int8[] text",
        "SELECT 1 FROM orders WHERE (id, placed) > ($1, $2)": "int8 timestamp",
        "SELECT 1 FROM orders WHERE $1 IN (SELECT id FROM orders)": "int8",
        "SELECT ARRAY[1][$1], MAP[DATE '2026-01-01', 1][$2] FROM orders WHERE $3 IS NULL OR id = $3": "int4 date int8",
        "INSERT INTO orders VALUES ($1, $2, $3, $4)": "int8 text numeric timestamp",
        "INSERT INTO orders (placed, id) SELECT $1, id FROM orders WHERE price > $2": "timestamp numeric",
    }
    actual = {}
    for sql in cases:
        assert connection.pgconn.prepare(b"", sql.encode()).error_message == b""
        description = connection.pgconn.describe_prepared(b"")
        assert description.error_message == b""
        oids = map(description.param_type, range(description.nparams))
        actual[sql] = " ".join(connection.adapters.types[oid].get_type_display(oid) for oid in oids)
    assert actual == cases


def test_parameters_are_planned_as_literals_are(connection):
    def select_ids(condition, *values):
        return [row[0] for row in connection.execute(f"SELECT id FROM orders WHERE {condition}", values)]

    cursor = connection.cursor()
    cursor.executemany(
        "INSERT INTO orders VALUES (%s, %s, %s, %s)", [(4, "'", "1.5", "2026-03-04"), (5, None, 1, None)]
    )
    assert cursor.rowcount == 2
    assert select_ids('"item name" = %s AND placed > %s', "'", "2026-03-03T00:00") == [4]
    assert select_ids("id = ANY (%s) ORDER BY id DESC LIMIT %s OFFSET %s::INTEGER", [1, 2, 9], 1, "1") == [1]
    assert select_ids("TRUE ORDER BY id OFFSET (%s) ROWS FETCH FIRST ('1'::int) ROWS ONLY", 2) == [3]
    assert select_ids("id < ALL (%s) AND id != ALL (%s)", [3, 4], [1]) == [2]
    assert select_ids("placed::date::text = DATE '2026-03-02'::text AND id = %s", 2) == [2]
    assert select_ids("id = ANY (%s)", []) == []
    assert select_ids("id <> ALL (%s) ORDER BY id LIMIT %s", [], None) == [1, 2, 3, 4, 5]
    assert select_ids("price::int = ABS(orders.id)::text::int + %s::numeric(2, 0)", Decimal("1.6")) == [2]
    explain = "EXPLAIN SELECT price FROM orders WHERE id = {} AND `item name` {}"
    expected_plan = connection.execute(explain.format("2", "IN ('jam', 'tea')")).fetchall()
    assert connection.execute(explain.format("%s", "= ANY (%s)"), [2, ["jam", "tea"]]).fetchall() == expected_plan


def test_numbers_are_narrowed_to_their_columns(connection, tmp_path):
    connection.execute(
        "CREATE TABLE narrow (a TINYINT, b SMALLINT, c FLOAT, d ARRAY<FLOAT>) "
        f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/narrow', 'format' = 'json')"
    )
    insert = "INSERT INTO narrow VALUES (%s, %s::SMALLINT, %s, %s)"
    connection.cursor().executemany(insert, [(-128, 300, 0.5, [1.5]), ("-128", "300", "0.5", "{1.5}")])
    for values in [(128, 0, 0.0, None), (0, 40000, 0.0, None), (0, 0, 1e39, None)]:
        with pytest.raises(errors.DataError, match="out of range"):
            connection.execute(insert, values)
    assert connection.execute("SELECT * FROM narrow").fetchall() == [(-128, 300, 0.5, [1.5])] * 2


def test_definitions_with_double_quotes_and_parameters_are_stored_as_flink_sql(server, connection, tailrace):
    connection.execute('CREATE VIEW "a""b`" AS SELECT id FROM orders WHERE "item name" = %s', ["tea"])
    server.stop()
    job = tailrace.spawn(
        "run",
        "--catalog",
        server.data_directory / "catalog.json",
        "--output",
        "changelog",
        "-e",
        'SELECT * FROM `a"b```',
    )
    assert job.finish().read_changes() == [["+I", "1"]]


def test_errors_have_a_code_a_position_and_a_hint(connection):
    connection.execute(UNBOUNDED_TABLE)
    for sql, values, sqlstate, marked_text in [
        ("SELECT 'é', %s,\r\n \"id\"::text, nope FROM orders", ["a long value"], "42703", "nope"),
        ("SELECT 'é'; SELECT * FROM \"missing\"", None, "42P01", '"missing"'),
        ("SELECT * FROM orders WHERE ) ", None, "42601", ")"),
        ('SELECT "open', None, "42601", '"open'),
        ("SELECT nope FROM pg_class", None, "42703", "nope"),
        ("SELECT NOPE(1)", None, "42883", "NOPE"),
        ("CREATE TABLE orders (a INT)", None, "42P07", "orders"),
        ("SELECT 'x'::date", None, "22P02", "'x'"),
        ("SELECT 1::point", None, "0A000", "point"),
        ("COPY orders FROM STDIN", None, "0A000", "orders"),
        ("SUBSCRIBE SHOW TABLES", None, "42601", "SHOW"),
    ]:
        with pytest.raises(psycopg.Error) as raised:
            connection.execute(sql, values)
        position = int(raised.value.diag.statement_position)
        assert (raised.value.sqlstate, sql[position - 1 :][: len(marked_text)]) == (sqlstate, marked_text)
    with pytest.raises(errors.DivisionByZero) as raised:
        connection.execute("CREATE VIEW v AS SELECT 1 / (id - 2) AS q FROM orders; SELECT q FROM v")
    assert (raised.value.diag.statement_position, "1 / (id - 2)" in raised.value.diag.context) == (None, True)
    with pytest.raises(errors.ProgrammingError, match="no final result") as raised:
        connection.execute("SELECT * FROM ticks")
    assert "SUBSCRIBE" in raised.value.diag.message_hint


def test_rollback_fails_if_it_cannot_undo_a_write(server, connection):
    insert = "INSERT INTO orders (id) VALUES (9)"
    with server.connect(autocommit=False) as block:
        warnings = []
        block.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        block.execute("SELECT 1; SET 'parallelism.default' = '1'")
        with pytest.raises(errors.UndefinedTable):
            block.execute("INSERT INTO missing VALUES (1)")
        assert block.info.transaction_status == TransactionStatus.INTRANS
        block.rollback()

        block.execute(f"{insert}; SAVEPOINT a; SELECT 1; ROLLBACK TO a; {insert}")
        with pytest.raises(errors.FeatureNotSupported, match="cannot undo 1 statement that"):
            block.execute("ROLLBACK TO SAVEPOINT a")
        with pytest.raises(errors.InvalidSavepointSpecification):
            block.execute("RELEASE a; RELEASE a")
        with pytest.raises(errors.FeatureNotSupported, match="cannot undo 2 statements"):
            block.rollback()
        assert block.info.transaction_status == TransactionStatus.IDLE
        assert warnings == []

        block.read_only, block.isolation_level = True, psycopg.IsolationLevel.SERIALIZABLE
        for write in (insert, "DROP TABLE orders"):
            with pytest.raises(errors.ReadOnlySqlTransaction):
                block.execute(write)
        assert block.execute("SELECT COUNT(*) FROM orders WHERE id = 9").fetchone() == (2,)
        assert "isolation level has no effect" in warnings[0]


def test_variables_control_the_session(server, connection):
    def query_text(sql):
        result = session.pgconn.exec_(sql.encode())
        assert result.error_message == b""
        return result.get_value(0, 0).decode()

    connection.execute("CREATE DATABASE shop")
    epoch = "SELECT TO_TIMESTAMP_LTZ(0, 3)"
    with server.connect(dbname="shop", application_name="first", options="-c TimeZone=Asia/Tokyo") as session:
        assert query_text("SHOW search_path") == "shop"
        assert query_text(epoch) == "1970-01-01 09:00:00+09"
        assert query_text(f"SET TIME ZONE -3.5; {epoch}") == "1969-12-31 20:30:00-03:30"
        assert query_text(f"SET timezone TO 'GMT+2'; {epoch}") == "1969-12-31 22:00:00-02"
        session.execute("SET 'table.local-time-zone' = 'Europe/Paris'")
        assert session.info.parameter_status("TimeZone") == "Europe/Paris"
        assert query_text("RESET ALL; SHOW TIME ZONE") == "Asia/Tokyo"
        assert query_text("SET search_path = public, default_database; SELECT MAX(id) FROM orders") == "3"

        for sql, error in [
            ("SET work_mem = '1GB'", errors.UndefinedObject),
            ("SET client_encoding = 'LATIN1'", errors.InvalidParameterValue),
            ("SET server_version = '1'", errors.CantChangeRuntimeParam),
            ("SET search_path = missing", errors.InvalidSchemaName),
            (f"{SLOW_TABLE}; SET statement_timeout = '1ms'; SELECT COUNT(*) FROM slow", errors.QueryCanceled),
        ]:
            with pytest.raises(error):
                session.execute(sql)

        assert query_text("SET statement_timeout = 0; RESET search_path; SHOW search_path") == "shop"
        session.execute("SET statement_timeout = 1; SET application_name = second; DISCARD ALL")
        actual = [query_text(f"SHOW {name}") for name in ("application_name", "search_path", "statement_timeout")]
        assert actual == ["first", "shop", "0"]
        with pytest.raises(errors.UndefinedTable):
            session.execute("SELECT * FROM default_database.slow")


def test_subscription_streams_changes_until_it_is_cancelled(connection):
    connection.execute(UNBOUNDED_TABLE + "; SET 'parallelism.default' = '1'")
    sql = "SUBSCRIBE SELECT n, COUNT(*) AS total FROM ticks WHERE n = %s GROUP BY n"

    def check_changes(changes):
        """Rows that arrive together may be counted in one change."""
        assert [change[:2] for change in changes] == [("+I", 7), ("-U", 7), ("+U", 7)]
        assert 0 < changes[0][2] == changes[1][2] < changes[2][2]

    rows = connection.cursor().stream(sql, [7])
    check_changes(list(itertools.islice(rows, 3)))
    rows.close()

    with connection.transaction(), connection.cursor("changes") as cursor:
        check_changes(cursor.execute(sql, [7]).fetchmany(3))
        assert [column.name for column in cursor.description] == ["op", "n", "total"]

    with pytest.raises(errors.QueryCanceled), connection.cursor().copy(f"COPY ({sql}) TO STDOUT", [7]) as copy:
        assert copy.read_row()[:2] == ("+I", "7")
        connection.cancel()
        list(copy)
    assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_copy_escapes_text_and_csv(connection):
    def copy_out(options):
        with connection.cursor().copy(
            f"COPY (SELECT %s AS \"a,b\", '' AS c, NULLIF(1, 1) AS d) TO STDOUT {options}", ['"\\\t\n']
        ) as copy:
            return b"".join(copy)

    with connection.cursor().copy("COPY (SELECT U&'a\\0000\\000A') TO STDOUT") as copy:
        assert b"".join(copy) == b"a\0\\n\n"
    assert copy_out("") == b'"\\\\\\t\\n\t\t\\N\n'
    assert copy_out("WITH (FORMAT csv, HEADER true)") == copy_out("CSV HEADER") == b'"a,b",c,d\n"""\\\t\n","",\n'


def test_statement_set_is_one_statement(connection):
    inserts = "INSERT INTO orders (id) VALUES (7); INSERT INTO orders (id) VALUES (8);"
    cursor = connection.execute(f"EXECUTE STATEMENT SET BEGIN {inserts} END; SELECT COUNT(*) FROM orders")
    assert cursor.nextset()
    assert cursor.fetchall() == [(5,)]
