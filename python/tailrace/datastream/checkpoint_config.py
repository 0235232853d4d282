"""Getters and setters for the checkpoint settings."""

from __future__ import annotations

from tailrace._core.sql import format_option_value
from tailrace.common._settings import get_duration_ms, set_duration_ms
from tailrace.common.configuration import Configuration
from tailrace.common.time import Duration, to_ms
from tailrace.datastream._legacy_checkpoints import ExternalizedCheckpointCleanup, LegacyCheckpointConfig
from tailrace.datastream.checkpointing_mode import CheckpointingMode
from tailrace.datastream.externalized_checkpoint_retention import ExternalizedCheckpointRetention

__all__ = ["CheckpointConfig", "ExternalizedCheckpointCleanup"]

_KEY_PREFIX = "execution.checkpointing."


class CheckpointConfig(LegacyCheckpointConfig):
    """Checkpoints are taken if an interval or a directory is set. They are aligned and exactly-once, are taken
    one at a time, and are kept; the engine logs a notice for conflicting settings."""

    def __init__(self, settings: Configuration) -> None:
        self._settings = settings

    def _set(self, key: str, value: object) -> CheckpointConfig:
        self._settings.set_string(_KEY_PREFIX + key, format_option_value(value))
        return self

    def _set_duration_ms(self, key: str, duration_ms: int) -> CheckpointConfig:
        set_duration_ms(self._settings, _KEY_PREFIX + key, duration_ms)
        return self

    def is_checkpointing_enabled(self) -> bool:
        return self.get_checkpoint_interval() > 0

    def get_checkpointing_mode(self) -> CheckpointingMode:
        if not self.is_checkpointing_enabled():
            return CheckpointingMode.AT_LEAST_ONCE
        return CheckpointingMode[self._settings.get_string(_KEY_PREFIX + "mode", "EXACTLY_ONCE").upper()]

    def set_checkpointing_mode(self, checkpointing_mode: CheckpointingMode) -> CheckpointConfig:
        return self._set("mode", checkpointing_mode.name)

    def get_checkpoint_interval(self) -> int:
        return get_duration_ms(self._settings, _KEY_PREFIX + "interval", -1)

    def set_checkpoint_interval(self, checkpoint_interval: int) -> CheckpointConfig:
        return self._set_duration_ms("interval", checkpoint_interval)

    def get_checkpoint_timeout(self) -> int:
        return get_duration_ms(self._settings, _KEY_PREFIX + "timeout", self.DEFAULT_TIMEOUT)

    def set_checkpoint_timeout(self, checkpoint_timeout: int) -> CheckpointConfig:
        return self._set_duration_ms("timeout", checkpoint_timeout)

    def get_min_pause_between_checkpoints(self) -> int:
        return get_duration_ms(self._settings, _KEY_PREFIX + "min-pause", 0)

    def set_min_pause_between_checkpoints(self, min_pause_between_checkpoints: int) -> CheckpointConfig:
        return self._set_duration_ms("min-pause", min_pause_between_checkpoints)

    def get_max_concurrent_checkpoints(self) -> int:
        return self._settings.get_integer(_KEY_PREFIX + "max-concurrent-checkpoints", 1)

    def set_max_concurrent_checkpoints(self, max_concurrent_checkpoints: int) -> CheckpointConfig:
        return self._set("max-concurrent-checkpoints", max_concurrent_checkpoints)

    def get_tolerable_checkpoint_failure_number(self) -> int:
        return self._settings.get_integer(_KEY_PREFIX + "tolerable-failed-checkpoints", 0)

    def set_tolerable_checkpoint_failure_number(self, tolerable_checkpoint_failure_number: int) -> CheckpointConfig:
        return self._set("tolerable-failed-checkpoints", tolerable_checkpoint_failure_number)

    def is_fail_on_checkpointing_errors(self) -> bool:
        return self.get_tolerable_checkpoint_failure_number() == 0

    def set_fail_on_checkpointing_errors(self, fail_on_checkpointing_errors: bool) -> CheckpointConfig:
        return self.set_tolerable_checkpoint_failure_number(0 if fail_on_checkpointing_errors else (1 << 31) - 1)

    def get_externalized_checkpoint_retention(self) -> ExternalizedCheckpointRetention:
        name = self._settings.get_string(
            _KEY_PREFIX + "externalized-checkpoint-retention", "NO_EXTERNALIZED_CHECKPOINTS"
        )
        return ExternalizedCheckpointRetention[name.upper()]

    def set_externalized_checkpoint_retention(
        self, retention_mode: ExternalizedCheckpointRetention
    ) -> CheckpointConfig:
        return self._set("externalized-checkpoint-retention", retention_mode.name)

    def is_externalized_checkpoints_enabled(self) -> bool:
        return (
            self.get_externalized_checkpoint_retention()
            is not ExternalizedCheckpointRetention.NO_EXTERNALIZED_CHECKPOINTS
        )

    def is_unaligned_checkpoints_enabled(self) -> bool:
        return self._settings.get_boolean(_KEY_PREFIX + "unaligned.enabled", False)

    def enable_unaligned_checkpoints(self, enabled: bool = True) -> CheckpointConfig:
        return self._set("unaligned.enabled", enabled)

    def disable_unaligned_checkpoints(self) -> CheckpointConfig:
        return self.enable_unaligned_checkpoints(False)

    def is_force_unaligned_checkpoints(self) -> bool:
        return self._settings.get_boolean(_KEY_PREFIX + "unaligned.forced", False)

    def set_force_unaligned_checkpoints(self, force_unaligned_checkpoints: bool = True) -> CheckpointConfig:
        return self._set("unaligned.forced", force_unaligned_checkpoints)

    def get_aligned_checkpoint_timeout(self) -> Duration:
        return Duration.of_millis(get_duration_ms(self._settings, _KEY_PREFIX + "aligned-checkpoint-timeout", 0))

    def set_aligned_checkpoint_timeout(self, alignment_timeout: Duration) -> CheckpointConfig:
        return self._set_duration_ms("aligned-checkpoint-timeout", to_ms(alignment_timeout))

    get_alignment_timeout = get_aligned_checkpoint_timeout
    set_alignment_timeout = set_aligned_checkpoint_timeout
