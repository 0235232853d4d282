"""The faker connector."""

import json
import re
from datetime import UTC, datetime, timedelta

PATTERNS = {
    "#{Number.number_between '-2','1'}": r"-2|-1|0",
    "#{number.randomDouble '2','1','3'}": r"[12]\.\d\d|3\.00",
    "#{number.randomNumber '3','true'}/#{number.digits '4'}": r"[1-9]\d\d/\d{4}",
    "#{Options.option 'it''s','a,b}','#{numerify '#x'}')}": r"it's|a,b\}|\dx",
    r"#{regexify '(GET|PUT){1} /\w+\.[^a-z]?[α-γ]{2,3}'}": r"(GET|PUT) /\w{1,9}\.[^a-z]?[α-γ]{2,3}",
    "#{bothify '#?é','true'} #{letterify '#?'} #{examplify 'Ab-1'}": r"\d[A-Z]é #[a-z] [A-Z][a-z]-\d",
    "#{date.between '2024-02-28 00:00:00','2024-02-29 23:00:00','dd/MM'}": r"2[89]/02",
    "#{time.future '15','5','SECONDS'} #{time.past '1','HOURS','HH'}": r"\d\d:\d\d:\d\d\.\d{3} \d\d",
    "#{code.ean13}": r"\d{13}",
    "#{Internet.UUID}": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "#{Internet.emailAddress} #{Internet.publicIpV4Address}": r"[a-z]+\.[a-z]+@example\.\w+ \d+(\.\d+){3}",
    "#{Address.fullAddress}": r"\d+ \w+ \w+, [\w ]+, [A-Z]{2} \d{5}",
    "#{Lorem.sentence '3','1'}": r"[A-Z][a-z]*( [a-z]+){2,3}\.",
    "#{superhero.name}": r"[A-Z][a-z]{5}",
}


def declare_table(name, columns, fields, row_count=None):
    options = {"connector": "faker"} | {f"fields.{key}": value for key, value in fields.items()}
    if row_count:
        options["number-of-rows"] = str(row_count)
    pairs = ", ".join(f"'{key}' = '{value.replace("'", "''")}'" for key, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({pairs});"


def run_query(tailrace, sql):
    result = tailrace("run", "--output", "json", "-e", sql)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_expressions_generate_matching_text(tailrace):
    fields = {f"c{index}.expression": expression for index, expression in enumerate(PATTERNS)}
    columns = ", ".join(f"c{index} STRING" for index in range(len(PATTERNS)))
    table = declare_table("t", columns, fields | {"removed.expression": "-"}, 400)
    rows, notices = run_query(tailrace, f"{table} SELECT * FROM t")
    assert len(rows) == 400
    for index, pattern in enumerate(PATTERNS.values()):
        values = {row[f"c{index}"] for row in rows}
        assert len(values) > 1 and [value for value in values if not re.fullmatch(pattern, value)] == []
    assert len({row[f"c{len(PATTERNS) - 1}"] for row in rows}) <= 100
    assert "'superhero.name' is not built in" in notices and "fields.removed.expression" in notices


def test_types_nulls_and_lookups(tailrace):
    columns = """id BIGINT, ts TIMESTAMP(3), a ARRAY<INT>, m MAP<STRING, BOOLEAN>, s MULTISET<STRING>,
        r ROW<d DATE, p DECIMAL(3, 1)>, n DOUBLE, pt AS PROCTIME()"""
    expressions = {
        "id": "#{number.numberBetween '126','130'}",
        "ts": "#{date.past '15','5','SECONDS'}",
        "a": "7",
        "m.key": "k",
        "m.value": "true",
        "s": "x",
        "r.d": "2024-02-29 23:00:00",
        "r.p": "1.25",
        "n": "0.5",
    }
    fields = {f"{name}.expression": expression for name, expression in expressions.items()}
    fields |= {"a.length": "2", "m.length": "3", "s.length": "3", "n.null-rate": "0.5"}
    sql = declare_table("t", columns, fields, 200)
    sql += declare_table("u", "id TINYINT, name STRING", {"id.expression": "1", "name.expression": "found"})
    sql += "SELECT t.*, u.id AS uid, u.name FROM t LEFT JOIN u FOR SYSTEM_TIME AS OF t.pt ON t.id = u.id"
    start = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    rows, _ = run_query(tailrace, sql)
    end = datetime.now(UTC).replace(tzinfo=None)
    assert len(rows) == 200 and {row["n"] for row in rows} == {None, 0.5}
    expected_matches = {(126, 126, "found"), (127, 127, "found"), (128, None, None), (129, None, None)}
    assert {(row["id"], row["uid"], row["name"]) for row in rows} == expected_matches
    for row in rows:
        assert start - timedelta(seconds=15) <= datetime.fromisoformat(row["ts"]) <= end - timedelta(seconds=5)
        assert [row[name] for name in "amsr"] == [[7, 7], {"k": True}, {"x": 3}, {"d": "2024-02-29", "p": 1.3}]


def test_invalid_expressions_name_their_cause(tailrace):
    expected_errors = {
        "#{name.firstName}": "which is not a value of type INT",
        "#{number.numberBetween '1'}": "has 1 arguments, but takes at least 2",
        "#{number.numberBetween 1,2}": "expected a quoted argument",
        "#{numerify '#}": "no closing quote",
        "#{date.past '1','WEEKS'}": "the unit is 'WEEKS'",
        "#{regexify '(1'}": "expected ')' at offset 2",
        "#{regexify '(1{9999}){9999}'}": "could exceed the limit",
        "#{csv '1'}": "'csv' is not supported",
    }
    sql = "".join(
        declare_table(f"t{index}", "n INT", {"n.expression": expression}) + f"SELECT * FROM t{index};\n"
        for index, expression in enumerate(expected_errors)
    )
    result = tailrace("check", "-e", sql + declare_table("t", "n INT", {}) + "SELECT * FROM t")
    assert [error for error in expected_errors.values() if error not in result.stderr] == []
    assert result.returncode == 1 and f"{len(expected_errors) + 1} problems" in result.stderr
