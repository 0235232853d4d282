"""`python -m tailrace.install_alias` lets plain Python, editors and type checkers resolve `pyflink.*` to Tailrace.

It writes a directory of stubs into the environment, and a .pth file that names it. That directory comes after
site-packages on the path, so an installed PyFlink takes precedence.
"""

import argparse
import ast
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
_DIRECTORY_NAME = "tailrace-pyflink-alias"


def _iter_public_names(source: str) -> Iterator[str]:
    """Includes the names that the module imports from Tailrace, since programs import those from it too."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef):
            yield statement.name
        elif isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith("tailrace"):
            yield from (alias.asname or alias.name for alias in statement.names)


def _write_stubs(directory: Path) -> None:
    for package in _PACKAGE_DIRECTORY.glob("[a-z]*/"):
        for path in package.rglob("*.py"):
            relative_path = path.relative_to(_PACKAGE_DIRECTORY)
            parts = [part for part in relative_path.with_suffix("").parts if part != "__init__"]
            if any(part.startswith("_") for part in parts):
                continue
            names = {name for name in _iter_public_names(path.read_text("utf-8")) if name[0].isalpha()}
            imports = ["*", *(f"{name} as {name}" for name in sorted(names))]
            stub = directory / relative_path.with_suffix(".pyi")
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text("".join(f"from tailrace.{'.'.join(parts)} import {text}\n" for text in imports))
    (directory / "__init__.pyi").touch()
    (directory / "py.typed").touch()


def main() -> None:
    parser = argparse.ArgumentParser("python -m tailrace.install_alias", description=__doc__)
    parser.add_argument("--remove", action="store_true", help="remove the alias")
    should_remove = parser.parse_args().remove
    site_packages = Path(sysconfig.get_path("purelib"))
    directory, path_file = site_packages / _DIRECTORY_NAME, site_packages / f"{_DIRECTORY_NAME}.pth"
    if not should_remove and (site_packages / "pyflink/__init__.py").exists():
        parser.exit(1, f"PyFlink is installed in {site_packages}; uninstall apache-flink, or use another environment\n")
    try:
        path_file.unlink(missing_ok=True)
        if directory.exists():
            shutil.rmtree(directory)
        if not should_remove:
            shutil.copytree(_PACKAGE_DIRECTORY / "_import_path", directory, ignore=shutil.ignore_patterns("py4j"))
            _write_stubs(directory / "pyflink")
            path_file.write_text(f"{_DIRECTORY_NAME}\n")
    except OSError as error:
        parser.exit(1, f"cannot change {site_packages}: {error.strerror}; use a virtual environment\n")


if __name__ == "__main__":
    main()
