"""Flink's table API and runtime from Maven Central, laid out as a FLINK_HOME, and a compiler for functions."""

import subprocess

from servers import ensure_installed
from servers.kafka import fetch_jars

VERSION = "2.3.0"  # The latest for which Maven Central has all modules.


def install(directory):
    artifacts = (f"org.apache.flink:flink-table-{name}:{VERSION}" for name in ("api-java", "runtime"))
    fetch_jars(directory, *artifacts, "org.slf4j:slf4j-nop:2.0.17", "org.slf4j:slf4j-api:2.0.17")
    (directory / "lib").symlink_to("jars")


def get_flink_home():
    return ensure_installed(f"flink-table-{VERSION}", install)


def compile_jar(source, flink_home, jar):
    """Compile one source file against the jars of `flink_home`, into `jar`."""
    classes = jar.with_suffix("")
    options = ["-J-XX:TieredStopAtLevel=1", "--release", "17", "-proc:none", "-g", "-cp", f"{flink_home}/lib/*"]
    subprocess.run(["javac", *options, "-d", classes, source], check=True)
    subprocess.run(["jar", "-J-XX:TieredStopAtLevel=1", "cf", jar, "-C", classes, "."], check=True)
    return jar
