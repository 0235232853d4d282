"""COMPILE PLAN and EXECUTE PLAN."""

import json

import pytest

SOURCE = "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');"
TABLES = SOURCE + "CREATE TABLE p (n INT) WITH ('connector' = 'print');"
INSERT = "INSERT INTO p SELECT n + 4321 FROM t"


@pytest.fixture
def run(tailrace, tmp_path):
    (tmp_path / "in.csv").write_text("1\n")
    return lambda sql, tables=TABLES, subcommand="run": tailrace(
        subcommand, "-D", "parallelism.default=1", "-e", tables + sql
    )


def test_execute_plan_runs_the_stored_plan_without_replanning(run, tmp_path):
    script, file = f"COMPILE PLAN 'p.json' FOR {INSERT};", tmp_path / "p.json"
    assert run(script + "EXECUTE PLAN 'p.json'", subcommand="check").returncode == 0 and not file.exists()
    compiled = run(script)
    assert (compiled.returncode, compiled.stdout) == (0, "")
    assert "in.csv" not in file.read_text()
    stored = json.loads(file.read_text())
    stored["plan"] = json.loads(json.dumps(stored["plan"]).replace("4321", "1000"))
    file.write_text(json.dumps(stored))
    assert run("EXECUTE PLAN 'p.json'").stdout == "+I[1001]\n"
    assert "1000" in run("EXPLAIN PLAN 'p.json'").stdout
    assert run(f"COMPILE AND EXECUTE PLAN 'p.json' FOR {INSERT}").stdout == "+I[1001]\n"
    assert "exists already" in run(script).stderr
    assert run(script.replace("FOR", "IF NOT EXISTS FOR") + "EXECUTE PLAN 'p.json'").stdout == "+I[1001]\n"
    assert run(f"SET 'table.plan.force-recompile' = 'true'; {script} EXECUTE PLAN 'p.json'").stdout == "+I[4322]\n"


def test_statement_set_takes_its_options_from_the_script(run, tmp_path):
    script = f"COMPILE AND EXECUTE PLAN 'p.json' FOR STATEMENT SET BEGIN {INSERT}; INSERT INTO p VALUES (7); END"
    assert sorted(run(script).stdout.split()) == ["+I[4322]", "+I[7]"]
    (tmp_path / "new.csv").write_text("2\n")
    assert sorted(run("EXECUTE PLAN 'p.json'", TABLES.replace("in.csv", "new.csv")).stdout.split()) == [
        "+I[4323]",
        "+I[7]",
    ]
    assert (
        "compiled for other tables" in run("EXECUTE PLAN 'p.json'", TABLES.replace("t (n INT)", "t (n TINYINT)")).stderr
    )


def test_invalid_plans_and_statements_are_rejected(run, tmp_path):
    assert run(f"COMPILE PLAN 'p.json' FOR {INSERT}").returncode == 0
    valid_plan = json.loads((tmp_path / "p.json").read_text())
    contents = {
        "is not a compiled plan": "",
        "compiled by Flink": {"flinkVersion": "2.1"},
        "has version 3": valid_plan | {"tailrace_plan": 3},
        "its statement is not an INSERT": valid_plan | {"statement": "DROP TABLE t"},
        "cannot use the plan": valid_plan | {"plan": valid_plan["plan"] | {"sinks": [99]}},
    }
    for expected_message, content in contents.items():
        (tmp_path / "bad").write_text(content and json.dumps(content))
        assert expected_message in run("EXECUTE PLAN 'bad'").stderr
    assert "'absent'" in run("EXECUTE PLAN 'absent'").stderr
    assert "INSERT or STATEMENT SET" in run("COMPILE PLAN 'q' FOR SELECT 1").stderr
    secret = run(f"COMPILE PLAN 'q' FOR {INSERT} /*+ OPTIONS('path' = 'file://me:s3cret@x', 'path' = 'in.csv') */")
    assert "holds a secret" in secret.stderr and not (tmp_path / "q").exists()
