"""Model providers, and the prediction that appends a model's output to each row."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from tailrace.dataframe._arguments import (
    check_columns_exist,
    check_name,
    check_names_unused,
    check_options,
    check_type,
    to_names,
)
from tailrace.dataframe._options import Options, OptionSet
from tailrace.dataframe.datatype import DataType, resolve_type
from tailrace.table import Model, ModelDescriptor, Schema, Table
from tailrace.table.types import RowField, RowType

__all__ = [
    "GenericProvider",
    "ModelProvider",
    "OpenAIProvider",
    "TritonProvider",
    "list_model_providers",
    "set_default_model_provider",
    "set_model_provider",
]


class ModelProvider(ABC):
    @abstractmethod
    def provider_identifier(self) -> str: ...

    @abstractmethod
    def to_options(self) -> dict[str, str]: ...

    def model_option_key(self) -> str:
        return "model"

    def _override_options(self, overrides: Mapping[str, Any]) -> dict[str, str]:
        """An override of None removes its option."""
        options = {**self.to_options(), **overrides}
        return check_options({key: value for key, value in options.items() if value is not None}, "the options")


class GenericProvider(ModelProvider):
    def __init__(self, identifier: str, options: Options = None, /, **kwargs: str) -> None:
        self._identifier = check_name(identifier, "identifier")
        self._options = OptionSet(check_options(options, "options")).add_prefixed(kwargs, "kwargs").values

    def provider_identifier(self) -> str:
        return self._identifier

    def to_options(self) -> dict[str, str]:
        return dict(self._options)


class _TypedProvider(GenericProvider):
    """Each keyword is an option's key, with underscores. The engine validates the values."""

    _KEYWORDS: ClassVar[dict[type, str]]

    def __init__(self, identifier: str, options: Options, keywords: dict[str, Any]) -> None:
        self._keywords, self._other_options = keywords, options
        super().__init__(identifier, self._merge_options(options, keywords))

    def _merge_options(self, options: Options, keywords: Mapping[str, Any]) -> dict[str, str]:
        known_keywords = {
            keyword: (keyword.replace("_", "-"), value_class)
            for value_class, names in self._KEYWORDS.items()
            for keyword in names.split()
        }
        if keywords.get("custom_headers") is not None:
            keywords = {
                **keywords,
                "custom_headers": json.dumps(check_options(keywords["custom_headers"], "custom_headers")),
            }
        return OptionSet(check_options(options, "options")).add_keywords(keywords, known_keywords).values

    def _override_options(self, overrides: Mapping[str, Any]) -> dict[str, str]:
        keywords = {**self._keywords, **overrides}
        raw_overrides = check_options(keywords.pop("options", None), "options")
        overridden_keys = {keyword.replace("_", "-") for keyword in overrides}
        options = {key: value for key, value in (self._other_options or {}).items() if key not in overridden_keys}
        return self._merge_options(options, keywords) | raw_overrides


class OpenAIProvider(_TypedProvider):
    _KEYWORDS: ClassVar[dict[type, str]] = {
        str: """endpoint api_key model system_prompt stop response_format context_overflow_action
            error_handling_strategy retry_fallback_strategy""",
        int: "max_tokens n seed dimension max_context_size retry_num",
        float: "temperature top_p presence_penalty",
    }

    def __init__(self, endpoint: str, api_key: str, *, options: Options = None, **keywords: Any) -> None:
        required = {"endpoint": check_name(endpoint, "endpoint"), "api_key": check_name(api_key, "api_key")}
        super().__init__("openai", options, required | keywords)


class TritonProvider(_TypedProvider):
    _KEYWORDS: ClassVar[dict[type, str]] = {
        str: """endpoint model_name model_version timeout sequence_id compression auth_token custom_headers
            retry_initial_backoff retry_max_backoff default_value health_check_interval circuit_breaker_timeout""",
        bool: "flatten_batch_dim sequence_start sequence_end health_check_enabled circuit_breaker_enabled",
        int: "priority max_retries circuit_breaker_half_open_requests",
        float: "circuit_breaker_failure_threshold",
    }

    def __init__(self, endpoint: str, *, options: Options = None, **keywords: Any) -> None:
        super().__init__("triton", options, {"endpoint": check_name(endpoint, "endpoint")} | keywords)

    def model_option_key(self) -> str:
        return "model-name"


class _Registry:
    providers: ClassVar[dict[str, ModelProvider]] = {}
    default_name: str | None = None


def set_model_provider(name: str | ModelProvider | None = None, provider: ModelProvider | None = None) -> None:
    """Takes a provider, optionally after its name. The default name is its identifier."""
    if provider is None and isinstance(name, ModelProvider):
        name, provider = None, name
    if not isinstance(provider, ModelProvider):
        raise TypeError(f"provider must be a ModelProvider, not {type(provider).__name__}")
    _Registry.providers[check_name(provider.provider_identifier() if name is None else name, "name")] = provider


def list_model_providers() -> list[str]:
    return list(_Registry.providers)


def _get_provider(name: str | None) -> ModelProvider:
    names = list_model_providers()
    if name is None:
        name = _Registry.default_name or (names[0] if len(names) == 1 else None)
    if name is None or check_name(name, "provider") not in names:
        raise ValueError(f"provider must be one of {names}, not {name!r}; set_model_provider adds one")
    return _Registry.providers[name]


def set_default_model_provider(name: str) -> None:
    _get_provider(check_name(name, "name"))
    _Registry.default_name = name


class LLMAccessor[Frame]:
    def __init__(self, table: Table, create_frame: Callable[[Table], Frame]) -> None:
        self._table, self._create_frame = table, create_frame

    def predict(
        self,
        *input_cols: str,
        provider: str | None = None,
        model: str | None = None,
        output_type: str | DataType | None = None,
        config: Options = None,
        **kwargs: Any,
    ) -> Frame:
        """Appends the column `output`, or the fields of a struct `output_type`. `kwargs` override the provider's."""
        table, input_names = self._table, to_names(input_cols, "input_cols")
        check_columns_exist(table, input_names, "input_cols")
        selected = _get_provider(provider)
        options = selected._override_options(kwargs) | {"provider": selected.provider_identifier()}
        if model is not None:
            options[selected.model_option_key()] = check_name(model, "model")
        output = resolve_type(
            "STRING" if output_type is None else check_type(output_type, "output_type", str, DataType)
        )
        is_struct = isinstance(output_type, DataType) and isinstance(output, RowType)
        output_row = output if is_struct and isinstance(output, RowType) else RowType([RowField("output", output)])
        check_names_unused(table._get_column_names(), output_row.names, "predict")
        row = table.get_resolved_schema().to_source_row_data_type()
        descriptor = ModelDescriptor(options)._copy_with(
            _input_schema=Schema.new_builder().from_row_data_type(RowType([row[name] for name in input_names])).build(),
            _output_schema=Schema.new_builder().from_row_data_type(output_row).build(),
        )
        return self._create_frame(
            Model(table._context, descriptor).predict(table, input_names, check_options(config, "config"))
        )
