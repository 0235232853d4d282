"""The catalogs and databases of the process-wide environment."""

from collections.abc import Mapping

from tailrace.common.configuration import Configuration
from tailrace.dataframe._arguments import check_name, check_options, check_type, raise_as_value_error
from tailrace.dataframe.context import get_or_create_table_environment
from tailrace.table.catalog import Catalog, CatalogDescriptor


def create_catalog(name: str, options: Mapping[str, str]) -> None:
    configuration = Configuration.from_dict(check_options(check_type(options, "options", dict), "options"))
    with raise_as_value_error():
        get_or_create_table_environment().create_catalog(
            check_name(name, "name"), CatalogDescriptor(name, configuration)
        )


def get_catalog(name: str) -> Catalog | None:
    return get_or_create_table_environment().get_catalog(check_name(name, "name"))


def use_catalog(name: str) -> None:
    get_or_create_table_environment().use_catalog(check_name(name, "name"))


def get_current_catalog() -> str:
    return get_or_create_table_environment().get_current_catalog()


def list_catalogs() -> list[str]:
    return get_or_create_table_environment().list_catalogs()


def use_database(name: str) -> None:
    get_or_create_table_environment().use_database(check_name(name, "name"))


def get_current_database() -> str:
    return get_or_create_table_environment().get_current_database()


def list_databases() -> list[str]:
    return get_or_create_table_environment().list_databases()
