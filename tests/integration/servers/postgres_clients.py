"""PostgreSQL's JDBC driver from Maven Central, and its latest psql from conda-forge."""

from servers import ensure_installed, install_conda_packages
from servers.kafka import fetch_jars

PGJDBC_VERSION = "42.7.15"
PSQL_VERSION = "18"


def get_pgjdbc_class_path():
    def install(directory):
        fetch_jars(directory, f"org.postgresql:postgresql:{PGJDBC_VERSION}")

    return f"{ensure_installed(f'pgjdbc-{PGJDBC_VERSION}', install)}/jars/*"


def find_latest_psql():
    def install(directory):
        install_conda_packages(directory, f"postgresql={PSQL_VERSION}")

    return ensure_installed(f"psql-{PSQL_VERSION}", install) / "env/bin/psql"
