"""The members of CheckpointConfig that PyFlink 2 removed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from tailrace.common.configuration import Configuration
from tailrace.datastream.checkpoint_storage import CheckpointStorage, FileSystemCheckpointStorage
from tailrace.datastream.checkpointing_mode import CheckpointingMode
from tailrace.datastream.externalized_checkpoint_retention import ExternalizedCheckpointRetention

ExternalizedCheckpointCleanup = ExternalizedCheckpointRetention
_DIRECTORY_KEY = "execution.checkpointing.dir"


class LegacyCheckpointConfig(ABC):
    DEFAULT_MODE = CheckpointingMode.EXACTLY_ONCE
    DEFAULT_TIMEOUT = 600_000
    DEFAULT_MIN_PAUSE_BETWEEN_CHECKPOINTS = 0
    DEFAULT_MAX_CONCURRENT_CHECKPOINTS = 1

    _settings: Configuration
    _storage: CheckpointStorage | None = None

    @abstractmethod
    def set_externalized_checkpoint_retention(self, retention_mode: ExternalizedCheckpointRetention) -> Self: ...

    @abstractmethod
    def get_externalized_checkpoint_retention(self) -> ExternalizedCheckpointRetention: ...

    def set_externalized_checkpoint_cleanup(self, cleanup_mode: ExternalizedCheckpointRetention) -> Self:
        return self.set_externalized_checkpoint_retention(cleanup_mode)

    enable_externalized_checkpoints = set_externalized_checkpoint_cleanup

    def get_externalized_checkpoint_cleanup(self) -> ExternalizedCheckpointRetention:
        return self.get_externalized_checkpoint_retention()

    def set_checkpoint_storage(self, storage: CheckpointStorage) -> Self:
        if not isinstance(storage, CheckpointStorage):
            raise TypeError(
                f"storage must be a CheckpointStorage, not {storage!r}; pass a path to set_checkpoint_storage_dir"
            )
        if checkpoint_path := storage.get_checkpoint_path():
            self._settings.set_string(_DIRECTORY_KEY, checkpoint_path)
        if savepoint_path := storage.get_savepoint_path():
            self._settings.set_string("execution.checkpointing.savepoint-dir", savepoint_path)
        self._storage = storage
        return self

    def set_checkpoint_storage_dir(self, checkpoint_path: str) -> Self:
        return self.set_checkpoint_storage(FileSystemCheckpointStorage(checkpoint_path))

    def get_checkpoint_storage(self) -> CheckpointStorage | None:
        directory = self._settings.get_string(_DIRECTORY_KEY, None)
        return self._storage or (FileSystemCheckpointStorage(directory) if directory else None)
