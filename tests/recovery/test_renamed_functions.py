"""PARSE_JSON returned text in the first release. stored/text_parse_json.tar.gz has a compiled plan and a checkpoint of
SCRIPT from that release, after the input 1, 2 and 3. It is never regenerated."""

import shutil
from pathlib import Path

import pytest
from workspace import define_sink, define_source

TABLES = define_source() + define_sink(columns="document STRING, row_count BIGINT", file_format="debezium-json")
SCRIPT = """INSERT INTO sink SELECT document, COUNT(*)
FROM (SELECT PARSE_JSON('[ ' || CAST(MOD(id, 2) AS STRING) || '.50 ]') AS document FROM source) GROUP BY document"""


@pytest.fixture(autouse=True)
def unpack_stored_job(workspace):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "text_parse_json.tar.gz", workspace.path)
    workspace.write_input("input/a.csv", [4, 5, 7])


def test_state_is_kept_when_parse_json_becomes_normalize_json(workspace):
    assert "NORMALIZE_JSON" in workspace.run(TABLES + SCRIPT, status=1).stderr
    upgraded_script = TABLES + SCRIPT.replace("PARSE_JSON", "NORMALIZE_JSON")
    workspace.run_until(upgraded_script, {"output": [("[0.50]", 2), ("[1.50]", 4)]})


def test_compiled_plan_still_parses_json_to_text(workspace):
    workspace.run_until(TABLES + "EXECUTE PLAN 'plan.json'", {"output": [("[0.50]", 2), ("[1.50]", 4)]})
