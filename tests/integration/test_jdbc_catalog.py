"""The JDBC catalog, on PostgreSQL and MariaDB."""

from runner import format_with_clause


def define_catalog(database):
    base_url, _, rest = database.url.rpartition("/")
    name, separator, parameters = rest.partition("?")
    options = {"type": "jdbc", "base-url": base_url + separator + parameters, "default-database": name}
    return f"CREATE CATALOG db {format_with_clause(options | database.credentials)}; USE CATALOG db;"


def test_postgresql_tables_are_listed_described_read_and_upserted(tailrace, postgresql):
    postgresql.run(
        'CREATE SCHEMA "Sales"',
        "CREATE TYPE mood AS ENUM ('calm')",
        'CREATE TABLE "Sales"."a.""b" (id int, shop text, total numeric(9, 2) NOT NULL, PRIMARY KEY (shop, id))',
        "CREATE TABLE kinds (a smallint, b real, c numeric, d varchar(5), e timestamp(3), f timestamptz, g int[], "
        "h uuid, i mood, j bytea, k time, l date, m boolean, n jsonb, o numeric(40, 1))",
        "INSERT INTO kinds VALUES (1, 1.5, 2.5, 'x', '2025-01-02 03:04:05.678', '2025-01-02 03:04:05+00', '{1,2}', "
        "NULL, 'calm', NULL, '01:02:03', '2025-01-02', true, '{}', 7)",
        "CREATE TABLE shapes (p point, address inet)",
    )
    catalog, table = define_catalog(postgresql), '`Sales.a."b`'
    assert tailrace.query_rows(catalog + "SHOW TABLES") == [['Sales.a."b'], ["public.kinds"], ["public.shapes"]]
    assert [row[1] for row in tailrace.query_rows(catalog + "DESCRIBE kinds")] == [
        *("SMALLINT", "FLOAT", "DECIMAL(38, 18)", "VARCHAR(5)", "TIMESTAMP(3)", "TIMESTAMP_LTZ(6)", "ARRAY<INT>"),
        *("STRING", "STRING", "BYTES", "TIME(3)", "DATE", "BOOLEAN", "STRING", "STRING"),
    ]
    [row] = tailrace.query_rows(catalog + "SELECT * FROM `public.kinds`")
    assert (row[4], row[6], row[8], row[13], row[14]) == ("2025-01-02 03:04:05.678", "[1, 2]", "calm", "{}", "7.0")
    tailrace.run(catalog + f"INSERT INTO {table} VALUES (1, 'x', 2.5); INSERT INTO {table} VALUES (1, 'x', 3.5)")
    assert postgresql.query_rows('SELECT * FROM "Sales"."a.""b"') == [(1, "x", 3.5)]
    shown = tailrace.run(catalog + f"SHOW CREATE TABLE {table}; EXPLAIN SELECT * FROM {table}").stdout
    assert "PRIMARY KEY (`shop`, `id`)" in shown and "hunter2" not in shown
    other_types = """INSERT INTO shapes VALUES ('(1,2)', '10.0.0.1'), ('(3,4)', '10.0.0.2');
        SELECT * FROM shapes WHERE p = '(1,2)' AND address > '10.0.0' AND address <> 'text'"""
    assert tailrace.query_rows(catalog + other_types) == [["(1,2)", "10.0.0.1"]]
    assert "cannot store the statistics" in tailrace.query_error(catalog + "ANALYZE TABLE kinds COMPUTE STATISTICS")
    assert "cannot be changed" in tailrace.query_error(catalog + "DROP TABLE kinds")


def test_mysql_tables_are_listed_described_and_read(tailrace, mysql):
    mysql.run(
        "CREATE TABLE kinds (a bigint unsigned PRIMARY KEY, b tinyint(1), c int unsigned zerofill, d datetime(3), "
        "e enum('x)', 'y'), f decimal(9, 2), g year, h bit(1), i varchar(5))",
        "INSERT INTO kinds VALUES (18446744073709551615, 1, 4294967295, '2025-01-02 03:04:05.678', 'y', 2.5, 2025, "
        "0, 'z')",
    )
    catalog = define_catalog(mysql)
    assert tailrace.query_rows(catalog + "SHOW TABLES; SELECT * FROM kinds") == [
        ["kinds"],
        ["18446744073709551615", "TRUE", "4294967295", "2025-01-02 03:04:05.678", "y", "2.50", "2025", "FALSE", "z"],
    ]
    assert tailrace.query_rows(catalog + "DESCRIBE kinds")[0][:4] == ["a", "DECIMAL(20, 0)", "FALSE", "PRI(a)"]
    mysql.run("CREATE TABLE shapes (p point)", "CREATE TABLE flags (f bit(8))", "INSERT INTO flags VALUES (5)")
    assert tailrace.query_rows(catalog + "SHOW VIEWS; SELECT * FROM flags") == [["x'05'"]]
    assert "the type 'point' of column 'p'" in tailrace.query_error(catalog + "SELECT * FROM shapes")
    assert "missing" in tailrace.query_error(catalog + "SELECT * FROM missing")
    assert "cannot be changed" in tailrace.query_error(catalog + "CREATE TABLE t (a INT) WITH ('connector' = 'print')")
