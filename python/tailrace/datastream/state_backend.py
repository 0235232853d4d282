"""State backend descriptors. With any of them, state is in memory and spills to disk above a limit."""

from dataclasses import dataclass, field
from enum import Enum

from tailrace.datastream.checkpoint_storage import CheckpointStorage

__all__ = ["EmbeddedRocksDBStateBackend", "HashMapStateBackend", "PredefinedOptions", "StateBackend"]


class PredefinedOptions(Enum):
    DEFAULT = 0
    SPINNING_DISK_OPTIMIZED = 1
    SPINNING_DISK_OPTIMIZED_HIGH_MEM = 2
    FLASH_SSD_OPTIMIZED = 3


class StateBackend:
    def _get_checkpoint_storage(self) -> CheckpointStorage | None:
        return None


@dataclass
class HashMapStateBackend(StateBackend):
    pass


@dataclass
class EmbeddedRocksDBStateBackend(StateBackend):
    enable_incremental_checkpointing: bool | None = None
    _paths: list[str] = field(default_factory=list, init=False)
    _predefined: PredefinedOptions = field(default=PredefinedOptions.DEFAULT, init=False)
    _transfer_threads: int = field(default=4, init=False)
    _options_factory: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.enable_incremental_checkpointing not in (None, True, False):
            raise TypeError(
                f"enable_incremental_checkpointing must be a bool, not {self.enable_incremental_checkpointing!r}"
            )

    def set_options(self, options_factory_class_name: str) -> None:
        self._options_factory = options_factory_class_name

    def get_options(self) -> str | None:
        return self._options_factory

    def is_incremental_checkpoints_enabled(self) -> bool:
        return bool(self.enable_incremental_checkpointing)

    def set_db_storage_paths(self, *paths: str) -> None:
        self._paths = list(paths)

    def get_db_storage_paths(self) -> list[str]:
        return self._paths

    def set_predefined_options(self, options: PredefinedOptions) -> None:
        self._predefined = options

    def get_predefined_options(self) -> PredefinedOptions:
        return self._predefined

    def set_number_of_transfer_threads(self, number_of_transfering_threads: int) -> None:
        self._transfer_threads = number_of_transfering_threads

    def get_number_of_transfer_threads(self) -> int:
        return self._transfer_threads
