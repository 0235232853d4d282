"""ANALYZE TABLE stores statistics in the catalog, and the join order follows them."""

import re
import subprocess

BATCH = "SET 'execution.runtime-mode' = 'batch';"


def run_with_catalog(tailrace, sql, status=0):
    command = [tailrace.program, "run", "--catalog", "catalog.json", "-e", sql]
    result = subprocess.run(command, cwd=tailrace.directory, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def create_table(tailrace, name, columns, lines):
    (tailrace.directory / name).write_text("".join(f"{line}\n" for line in lines))
    options = f"'connector' = 'filesystem', 'path' = '{name}', 'format' = 'csv', 'csv.null-literal' = ''"
    run_with_catalog(tailrace, f"CREATE TABLE {name} ({columns}) WITH ({options})")


def test_statistics_are_stored_for_the_selected_columns(tailrace):
    columns = "id INT, `it's` STRING, day DATE, price DECIMAL(5, 2), absent INT, tags ARRAY<INT>, twice AS id * 2"
    create_table(tailrace, "t", columns, ["1,a,1970-01-03,1.50,,1;2", "5,a,1970-01-04,-2.00,,3"])

    def analyze(selection):
        shown = run_with_catalog(tailrace, f"ANALYZE TABLE t COMPUTE STATISTICS {selection}; SHOW CREATE TABLE t")
        return {key: int(value) for key, value in re.findall(r"'tailrace\.statistics\.(.*)' = '(.*)'", shown)}

    expected = {"row-count": 2}
    assert analyze("") == expected
    expected |= {"distinct-count.id": 2, "min.id": 1, "max.id": 5, "distinct-count.it''s": 1}
    assert analyze("FOR COLUMNS id, `it's`") == expected
    expected |= {"distinct-count.day": 2, "min.day": 2, "max.day": 3, "distinct-count.absent": 0}
    assert analyze("FOR ALL COLUMNS") == expected | {"distinct-count.price": 2, "min.price": -200, "max.price": 150}

    for sql, expected_error in {
        "ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS missing": "'missing', which is not a column",
        "CREATE VIEW v AS SELECT 1; ANALYZE TABLE v COMPUTE STATISTICS": "is a view",
        "CREATE TEMPORARY TABLE s (id INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');"
        "ANALYZE TABLE s COMPUTE STATISTICS": "unbounded",
        "ALTER TABLE t SET ('tailrace.statistics.min.id' = 'low'); SELECT * FROM t": "a finite number",
    }.items():
        assert expected_error in run_with_catalog(tailrace, sql, status=1)


def test_join_order_follows_the_statistics_of_an_earlier_session(tailrace):
    create_table(tailrace, "facts", "a INT, b INT", (f"{n % 200},{n % 300}" for n in range(3000)))
    create_table(tailrace, "same", "id INT, flag INT", (f"{n},1" for n in range(200)))
    create_table(tailrace, "varied", "id INT, flag INT", (f"{n},{n}" for n in range(300)))
    query = """SELECT COUNT(*) FROM facts JOIN same ON a = same.id JOIN varied ON b = varied.id
        WHERE same.flag = 1 AND varied.flag = 1"""

    def get_first_join_key():
        return re.search(r"Join.*?\b([ab])\b", run_with_catalog(tailrace, f"{BATCH} EXPLAIN {query}"))[1]

    assert get_first_join_key() == "a"
    names = ("facts", "same", "varied")
    run_with_catalog(tailrace, "".join(f"ANALYZE TABLE {name} COMPUTE STATISTICS FOR ALL COLUMNS;" for name in names))
    assert get_first_join_key() == "b"
    assert '"10"' in run_with_catalog(tailrace, BATCH + query)
