import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

MANUAL_PAGE = Path(__file__).parents[2] / "docs/tailrace.1"


def test_manual_page_has_every_command_and_option_of_the_help(tailrace):
    help_text = tailrace("--help").stdout
    names = {*re.findall(r"(?m)^  tailrace ([a-z]+)", help_text), *re.findall(r"(?<= )--?[a-z][\w-]*", help_text)}
    assert {"run", "serve", "-p", "--tls-key"} <= names
    bold_names = set(re.findall(r"\\fB([\w-]+)", MANUAL_PAGE.read_text().replace("\\-", "-")))
    assert names - bold_names == {"-f"}  # That is an option of tail, in an example.


@pytest.mark.parametrize(
    ("line", "expected_words"),
    [
        ("s", ["savepoint", "serve", "state", "stop"]),
        ("serve --tls", ["--tls-certificate", "--tls-key"]),
        ("run --output c", ["changelog", "csv"]),
        ("run -D execution.checkpointing.di", ["execution.checkpointing.dir="]),
        ("deploy k", ["kubernetes"]),
        ("deploy kubernetes --im", ["--image"]),
        ("run jo", []),  # Bash then completes a file name.
    ],
)
def test_bash_completes(program, line, expected_words):
    script = f"""source <(tailrace completion); COMP_WORDS=(tailrace {shlex.join(line.split())})
        COMP_CWORD={len(line.split())}; _tailrace_complete; echo "${{COMPREPLY[@]}}" """
    environment = os.environ | {"PATH": f"{Path(program).parent}:{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert (result.stdout.split(), result.stderr) == (expected_words, "")
