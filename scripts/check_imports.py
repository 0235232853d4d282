#!/usr/bin/env python3
"""Check that each package of python/tailrace imports only its allowed dependencies, and that modules form no cycle.

Every import statement is an edge, including those inside functions and under `if TYPE_CHECKING`.
"""

import ast
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent / "python" / "tailrace"

# Names are relative to `tailrace`, and "" is its __init__.py.
ALLOWED_DEPENDENCIES: dict[str, set[str]] = {
    "_native": set(),
    "_alias": {"_core", "_compat"},
    "_compat": {"_core", "common", "datastream"},
    "": {"_native", "_alias"},
    "_core": {"_native"},
    "util": {"_core"},
    "metrics": {"_core"},
    "common": {"_native", "_core"},
    "datastream": {"_native", "_core", "util", "metrics", "common"},
    "_bridge": {"_native", "_core", "util", "common", "datastream"},
    "table": {"_native", "_core", "util", "metrics", "common", "_bridge"},
    "_import_path": {""},
    "install_alias": set(),
    "dataframe": {"_native", "_core", "util", "common", "table"},
    "_launch": {"", "_core", "table"},
}

# Where PyFlink's public classes reference each other. These imports are for annotations only, and never run.
MUTUAL_REFERENCES = {
    ("datastream.connected_streams", "datastream.data_stream"),  # DataStream.connect, ConnectedStreams.map
    ("datastream.joins", "datastream.data_stream"),  # KeyedStream.interval_join, IntervalJoined.process
    ("datastream.windowed_stream", "datastream.data_stream"),  # KeyedStream.window, WindowedStream.reduce
    ("datastream.data_stream", "datastream.stream_execution_environment"),  # get_execution_environment
    ("datastream.windowed_stream", "datastream.stream_execution_environment"),  # get_execution_environment
    ("datastream.functions", "datastream.state"),  # RuntimeContext.get_reducing_state, ReducingStateDescriptor
    ("table._changelog_functions", "table.table"),  # Table.partition_by, PartitionedTable.to_changelog
    ("table._grouped", "table.table"),  # Table.group_by, GroupedTable.select
}
# StreamTableEnvironment's signatures name DataStream.
ANNOTATION_DEPENDENCIES = {("table.table_environment", "datastream.data_stream")}


class Import(NamedTuple):
    source: str
    target: str
    location: str
    is_annotation_only: bool


def find_modules(directory: Path) -> dict[str, Path]:
    paths = sorted([*directory.rglob("*.py"), *directory.rglob("*.pyi")])
    return {
        ".".join(part for part in path.relative_to(directory).with_suffix("").parts if part != "__init__"): path
        for path in paths
    }


def list_imported_names(statement: ast.AST, package: list[str]) -> list[str]:
    """Absolute names, each of a module or of a module's attribute."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if not isinstance(statement, ast.ImportFrom):
        return []
    base = package[: len(package) + 1 - statement.level] if statement.level else []
    return [".".join(filter(None, [*base, statement.module, alias.name])) for alias in statement.names]


def find_imports(module: str, modules: dict[str, Path]) -> Iterator[Import]:
    path = modules[module]
    tree = ast.parse(path.read_text(encoding="utf-8"))
    package = ["tailrace", *filter(None, module.split("."))]
    if path.stem != "__init__":
        package.pop()
    annotation_only = {
        statement
        for node in ast.walk(tree)
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        for statement in node.body
    }
    for node in ast.walk(tree):
        for name in list_imported_names(node, package):
            root, _, target = name.partition(".")
            if root == "tailrace":
                while target not in modules:
                    target = target.rpartition(".")[0]
                yield Import(module, target, f"{path}:{getattr(node, 'lineno', 0)}", node in annotation_only)


def find_violations(directory: Path) -> Iterator[str]:
    modules = find_modules(directory)
    graph: dict[str, set[str]] = {module: set() for module in modules}
    unused_exceptions = MUTUAL_REFERENCES | ANNOTATION_DEPENDENCIES
    for module, path in modules.items():
        package = module.partition(".")[0]
        if package not in ALLOWED_DEPENDENCIES:
            yield f"{path}: '{package}' is missing from ALLOWED_DEPENDENCIES"
            continue
        for edge in find_imports(module, modules):
            pair, target_package = (edge.source, edge.target), edge.target.partition(".")[0]
            unused_exceptions.discard(pair)
            if not (edge.is_annotation_only and pair in MUTUAL_REFERENCES):
                graph[module].add(edge.target)
            is_allowed = target_package == package or target_package in ALLOWED_DEPENDENCIES[package]
            if not is_allowed and not (edge.is_annotation_only and pair in ANNOTATION_DEPENDENCIES):
                yield f"{edge.location}: '{package}' may not import '{edge.target}'"
    for source, target in sorted(unused_exceptions):
        yield f"'{source}' does not import '{target}'; remove that exception from {Path(__file__).name}"
    for dependencies in (ALLOWED_DEPENDENCIES, graph):
        try:
            TopologicalSorter(dependencies).prepare()
        except CycleError as error:
            yield f"import cycle: {' -> '.join(reversed(error.args[1]))}"


def main() -> int:
    violations = list(find_violations(Path(sys.argv[1]) if sys.argv[1:] else PACKAGE_DIRECTORY))
    print("\n".join(violations) or "The Python imports follow the allowed dependencies.")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
