"""The exceptions that Tailrace raises. An exception from a user function propagates unchanged."""

from tailrace._core.exceptions import JavaException as JavaException
from tailrace._core.exceptions import Py4JJavaError as Py4JJavaError
from tailrace._core.exceptions import TableException as TableException
from tailrace._core.exceptions import ValidationException as ValidationException


class CatalogException(JavaException):
    """A catalog operation has failed."""


class DatabaseAlreadyExistException(CatalogException):
    pass


class DatabaseNotEmptyException(CatalogException):
    pass


class DatabaseNotExistException(CatalogException):
    pass


class FunctionAlreadyExistException(CatalogException):
    pass


class FunctionNotExistException(CatalogException):
    pass


class ModelAlreadyExistException(CatalogException):
    pass


class ModelNotExistException(CatalogException):
    pass


class TableAlreadyExistException(CatalogException):
    pass


class TableNotExistException(CatalogException):
    pass


class TableNotPartitionedException(CatalogException):
    pass


class PartitionNotExistException(CatalogException):
    pass


class PartitionSpecInvalidException(CatalogException):
    pass


class PartitionAlreadyExistsException(CatalogException):
    pass
