"""The methods of TableEnvironment for models."""

from tailrace._core.sql import quote_identifier
from tailrace.table._context import TableContext
from tailrace.table.model import Model
from tailrace.table.model_descriptor import ModelDescriptor


class ModelMethods:
    _context: TableContext

    def from_model(self, model_path: str | ModelDescriptor) -> Model:
        return Model(self._context, model_path)

    def _create_model(self, kind: str, path: str, descriptor: ModelDescriptor, ignore_if_exists: bool | None) -> None:
        condition = "IF NOT EXISTS " * bool(ignore_if_exists)
        self._context.execute_ddl(f"CREATE {kind} {condition}{self._context.resolve_path(path)} {descriptor._to_ddl()}")

    def create_model(
        self, model_path: str, model_descriptor: ModelDescriptor, ignore_if_exists: bool | None = False
    ) -> None:
        self._create_model("MODEL", model_path, model_descriptor, ignore_if_exists)

    def create_temporary_model(
        self, model_path: str, model_descriptor: ModelDescriptor, ignore_if_exists: bool | None = False
    ) -> None:
        self._create_model("TEMPORARY MODEL", model_path, model_descriptor, ignore_if_exists)

    def list_models(self) -> list[str]:
        return [name for name in self._context.fetch_column("SHOW MODELS") if not name.startswith("$model_")]

    def list_temporary_models(self) -> list[str]:
        context = self._context
        return [
            name
            for name in self.list_models()
            if context.is_temporary(context.resolve_path(quote_identifier(name)), ["MODEL"])
        ]

    def drop_model(self, model_path: str, ignore_if_not_exists: bool = True) -> bool:
        return self._context.drop("MODEL", model_path, ignore_if_not_exists)

    def drop_temporary_model(self, model_path: str) -> bool:
        return self._context.drop("TEMPORARY MODEL", model_path)
