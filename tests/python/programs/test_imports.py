"""scripts/check_imports.py, and the modules that each API loads."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.parametrize(
    ("module", "code", "expected_message"),
    [
        ("_core/sql.py", "import tailrace.metrics", "'_core' may not import 'metrics'"),
        ("datastream/state.py", "from ..table import types", "'datastream' may not import 'table.types'"),
        ("table/types.py", "def f():\n    from tailrace.table.table import Table", "import cycle: table."),
        ("table/types.py", "if TYPE_CHECKING:\n    from tailrace.table.udf import udf", "import cycle: table."),
        ("datastream/joins.py", "from tailrace.datastream import data_stream", "import cycle: datastream."),
        ("extra.py", "", "'extra' is missing from ALLOWED_DEPENDENCIES"),
    ],
)
def test_check_reports_a_forbidden_import(tmp_path, module, code, expected_message):
    package = shutil.copytree(ROOT / "python/tailrace", tmp_path / "p", ignore=shutil.ignore_patterns("__pycache__"))
    with (package / module).open("a") as file:
        file.write(f"{code}\n")
    command = [sys.executable, ROOT / "scripts/check_imports.py", package]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert expected_message in result.stdout


@pytest.mark.parametrize(("api", "other_api"), [("table", "datastream"), ("datastream", "table")])
def test_each_api_loads_without_the_other(tailrace, tmp_path, api, other_api):
    program = tmp_path / "job.py"
    program.write_text(f"import sys, tailrace.{api}\nprint(*sys.modules)")
    modules = set(subprocess.check_output([tailrace, "run", program], text=True).split())
    assert f"tailrace.{api}" in modules
    assert not modules & {f"tailrace.{other_api}", "tailrace._bridge", "asyncio", "pyarrow"}


def test_spawned_process_imports_py4j_before_pyflink(tailrace, tmp_path):
    program = tmp_path / "job.py"
    program.write_text(
        "import multiprocessing, sys\n"
        "from py4j.protocol import Py4JJavaError\n"
        "import pyflink.table\n"
        "if __name__ == '__main__':\n"
        "    (child := multiprocessing.get_context('spawn').Process()).start()\n"
        "    child.join()\n"
        "    sys.exit(child.exitcode)\n"
    )
    assert subprocess.run([tailrace, "run", program], check=False).returncode == 0
