"""The dialects of SQL. Only DEFAULT is supported."""

__all__ = ["SqlDialect"]


class SqlDialect:
    DEFAULT = 0
    HIVE = 1
