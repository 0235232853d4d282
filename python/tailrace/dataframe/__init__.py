"""The DataFrame API of PyFlink 2.4, on the Table API."""

from tailrace.dataframe.catalog import (
    create_catalog,
    get_catalog,
    get_current_catalog,
    get_current_database,
    list_catalogs,
    list_databases,
    use_catalog,
    use_database,
)
from tailrace.dataframe.context import (
    config,
    create_statement_set,
    get_or_create_table_environment,
    get_table_environment,
    set_table_environment,
)
from tailrace.dataframe.convert import from_arrow, from_dict, from_pandas, from_records, from_table, range
from tailrace.dataframe.dataframe import DataFrame, GroupedDataFrame, col, lit, proctime
from tailrace.dataframe.datatype import DataType
from tailrace.dataframe.io import read_catalog_table, read_generic, read_json, read_kafka, read_parquet
from tailrace.dataframe.iteration import CloseableIterator
from tailrace.dataframe.llm import (
    GenericProvider,
    ModelProvider,
    OpenAIProvider,
    TritonProvider,
    list_model_providers,
    set_default_model_provider,
    set_model_provider,
)
from tailrace.dataframe.over_window import following, preceding
from tailrace.dataframe.sql import sql
from tailrace.dataframe.udaf import udaf
from tailrace.dataframe.udf import udf
from tailrace.dataframe.udtf import udtf

__all__ = [
    "CloseableIterator",
    "DataFrame",
    "DataType",
    "GenericProvider",
    "GroupedDataFrame",
    "ModelProvider",
    "OpenAIProvider",
    "TritonProvider",
    "col",
    "config",
    "create_catalog",
    "create_statement_set",
    "following",
    "from_arrow",
    "from_dict",
    "from_pandas",
    "from_records",
    "from_table",
    "get_catalog",
    "get_current_catalog",
    "get_current_database",
    "get_or_create_table_environment",
    "get_table_environment",
    "list_catalogs",
    "list_databases",
    "list_model_providers",
    "lit",
    "preceding",
    "proctime",
    "range",
    "read_catalog_table",
    "read_generic",
    "read_json",
    "read_kafka",
    "read_parquet",
    "set_default_model_provider",
    "set_model_provider",
    "set_table_environment",
    "sql",
    "udaf",
    "udf",
    "udtf",
    "use_catalog",
    "use_database",
]
