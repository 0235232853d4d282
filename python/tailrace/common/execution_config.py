"""Getters and setters for a job's general settings."""

from __future__ import annotations

from tailrace._core.exceptions import IllegalArgumentError
from tailrace.common._legacy import LegacyExecutionConfig
from tailrace.common._settings import get_duration_ms, set_duration_ms
from tailrace.common.configuration import Configuration

__all__ = ["ExecutionConfig"]

_PARAMETERS_KEY = "pipeline.global-job-parameters"


class ExecutionConfig(LegacyExecutionConfig):
    """Each setter writes Flink's key. When a job starts, the engine reports the keys that have no effect."""

    PARALLELISM_DEFAULT = -1
    PARALLELISM_UNKNOWN = -2

    def __init__(self, settings: Configuration | None = None) -> None:
        super().__init__(Configuration() if settings is None else settings)

    def _set_flag(self, key: str, is_enabled: bool) -> ExecutionConfig:
        self._settings.set_boolean(key, is_enabled)
        return self

    def _set_duration_ms(self, key: str, duration_ms: int) -> ExecutionConfig:
        set_duration_ms(self._settings, key, duration_ms)
        return self

    def get_parallelism(self) -> int:
        return self._settings.get_integer("parallelism.default", self.PARALLELISM_DEFAULT)

    def set_parallelism(self, parallelism: int) -> ExecutionConfig:
        if parallelism == self.PARALLELISM_DEFAULT:
            self._settings.remove_config("parallelism.default")
        elif parallelism >= 1:
            self._settings.set_integer("parallelism.default", parallelism)
        elif parallelism != self.PARALLELISM_UNKNOWN:
            raise IllegalArgumentError(f"the parallelism must be at least 1, or -1 for the default, not {parallelism}")
        return self

    def get_max_parallelism(self) -> int:
        return self._settings.get_integer("pipeline.max-parallelism", -1)

    def set_max_parallelism(self, max_parallelism: int) -> ExecutionConfig:
        if max_parallelism < 1:
            raise IllegalArgumentError(f"max_parallelism must be at least 1, not {max_parallelism}")
        self._settings.set_integer("pipeline.max-parallelism", max_parallelism)
        return self

    def get_global_job_parameters(self) -> dict[str, str]:
        """What `RuntimeContext.get_job_parameter` reads."""
        text = self._settings.get_string(_PARAMETERS_KEY, "")
        pairs = (item.partition(":") for item in text.split(",") if item)
        return {key.strip(): value.strip() for key, _, value in pairs} | {
            key.removeprefix(f"{_PARAMETERS_KEY}."): value
            for key, value in self._settings.to_dict().items()
            if key.startswith(f"{_PARAMETERS_KEY}.")
        }

    def set_global_job_parameters(self, global_job_parameters_dict: dict[str, str]) -> ExecutionConfig:
        """Replaces all parameters. The functions of the Table API read them too."""
        for key in self._settings.key_set():
            if key.startswith(_PARAMETERS_KEY):
                self._settings.remove_config(key)
        self._settings.add_all(Configuration.from_dict(global_job_parameters_dict), f"{_PARAMETERS_KEY}.")
        return self

    def get_auto_watermark_interval(self) -> int:
        return get_duration_ms(self._settings, "pipeline.auto-watermark-interval", 200)

    def set_auto_watermark_interval(self, interval: int) -> ExecutionConfig:
        return self._set_duration_ms("pipeline.auto-watermark-interval", interval)

    def get_latency_tracking_interval(self) -> int:
        return get_duration_ms(self._settings, "metrics.latency.interval", 0)

    def set_latency_tracking_interval(self, interval: int) -> ExecutionConfig:
        return self._set_duration_ms("metrics.latency.interval", interval)

    def get_task_cancellation_interval(self) -> int:
        return get_duration_ms(self._settings, "task.cancellation.interval", 30_000)

    def set_task_cancellation_interval(self, interval: int) -> ExecutionConfig:
        return self._set_duration_ms("task.cancellation.interval", interval)

    def get_task_cancellation_timeout(self) -> int:
        return get_duration_ms(self._settings, "task.cancellation.timeout", 180_000)

    def set_task_cancellation_timeout(self, timeout: int) -> ExecutionConfig:
        return self._set_duration_ms("task.cancellation.timeout", timeout)

    def enable_closure_cleaner(self) -> ExecutionConfig:
        self._settings.set_string("pipeline.closure-cleaner-level", "RECURSIVE")
        return self

    def disable_closure_cleaner(self) -> ExecutionConfig:
        self._settings.set_string("pipeline.closure-cleaner-level", "NONE")
        return self

    def is_closure_cleaner_enabled(self) -> bool:
        return self._settings.get_string("pipeline.closure-cleaner-level", "RECURSIVE") != "NONE"

    def enable_force_kryo(self) -> ExecutionConfig:
        return self._set_flag("pipeline.force-kryo", True)

    def disable_force_kryo(self) -> ExecutionConfig:
        return self._set_flag("pipeline.force-kryo", False)

    def is_force_kryo_enabled(self) -> bool:
        return self._settings.get_boolean("pipeline.force-kryo", False)

    def enable_force_avro(self) -> ExecutionConfig:
        return self._set_flag("pipeline.force-avro", True)

    def disable_force_avro(self) -> ExecutionConfig:
        return self._set_flag("pipeline.force-avro", False)

    def is_force_avro_enabled(self) -> bool:
        return self._settings.get_boolean("pipeline.force-avro", False)

    def enable_generic_types(self) -> ExecutionConfig:
        return self._set_flag("pipeline.generic-types", True)

    def disable_generic_types(self) -> ExecutionConfig:
        return self._set_flag("pipeline.generic-types", False)

    def has_generic_types_disabled(self) -> bool:
        return not self._settings.get_boolean("pipeline.generic-types", True)

    def enable_auto_generated_uids(self) -> ExecutionConfig:
        return self._set_flag("pipeline.auto-generate-uids", True)

    def disable_auto_generated_uids(self) -> ExecutionConfig:
        return self._set_flag("pipeline.auto-generate-uids", False)

    def has_auto_generated_uids_enabled(self) -> bool:
        return self._settings.get_boolean("pipeline.auto-generate-uids", True)

    def enable_object_reuse(self) -> ExecutionConfig:
        return self._set_flag("pipeline.object-reuse", True)

    def disable_object_reuse(self) -> ExecutionConfig:
        return self._set_flag("pipeline.object-reuse", False)

    def is_object_reuse_enabled(self) -> bool:
        return self._settings.get_boolean("pipeline.object-reuse", False)

    def is_use_snapshot_compression(self) -> bool:
        return self._settings.get_boolean("execution.checkpointing.snapshot-compression", False)

    def set_use_snapshot_compression(self, use_snapshot_compression: bool) -> ExecutionConfig:
        return self._set_flag("execution.checkpointing.snapshot-compression", use_snapshot_compression)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExecutionConfig) and self._settings == other._settings

    def __hash__(self) -> int:
        return hash(self._settings)
