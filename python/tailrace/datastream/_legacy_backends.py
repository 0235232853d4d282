"""PyFlink 1's state backends, each of which also names a checkpoint directory."""

from __future__ import annotations

from tailrace.datastream.checkpoint_storage import (
    CheckpointStorage,
    FileSystemCheckpointStorage,
    JobManagerCheckpointStorage,
)
from tailrace.datastream.state_backend import EmbeddedRocksDBStateBackend, StateBackend

__all__ = ["FsStateBackend", "MemoryStateBackend", "RocksDBStateBackend"]


class _StorageBackend(StateBackend, CheckpointStorage):
    _savepoint_path: str | None
    _is_asynchronous: bool

    def _get_checkpoint_storage(self) -> CheckpointStorage:
        return self

    def get_savepoint_path(self) -> str | None:
        return self._savepoint_path

    def is_using_asynchronous_snapshots(self) -> bool:
        return self._is_asynchronous


class MemoryStateBackend(_StorageBackend, JobManagerCheckpointStorage):
    def __init__(
        self,
        checkpoint_path: str | None = None,
        savepoint_path: str | None = None,
        max_state_size: int | None = None,
        using_asynchronous_snapshots: bool | None = None,
    ) -> None:
        JobManagerCheckpointStorage.__init__(self, checkpoint_path, max_state_size)
        self._savepoint_path, self._is_asynchronous = savepoint_path, using_asynchronous_snapshots is not False


class FsStateBackend(_StorageBackend, FileSystemCheckpointStorage):
    def __init__(
        self,
        checkpoint_directory_uri: str | None = None,
        default_savepoint_directory_uri: str | None = None,
        file_state_size_threshold: int | None = None,
        write_buffer_size: int | None = None,
        using_asynchronous_snapshots: bool | None = None,
    ) -> None:
        FileSystemCheckpointStorage.__init__(
            self, checkpoint_directory_uri, file_state_size_threshold, write_buffer_size or -1
        )
        self._savepoint_path = default_savepoint_directory_uri
        self._is_asynchronous = using_asynchronous_snapshots is not False


class RocksDBStateBackend(EmbeddedRocksDBStateBackend):
    def __init__(
        self,
        checkpoint_data_uri: str | None = None,
        enable_incremental_checkpointing: bool | None = None,
        checkpoint_stream_backend: StateBackend | None = None,
    ) -> None:
        super().__init__(enable_incremental_checkpointing)
        self._checkpoint_backend = checkpoint_stream_backend or FsStateBackend(checkpoint_data_uri)

    def _get_checkpoint_storage(self) -> CheckpointStorage | None:
        return self._checkpoint_backend._get_checkpoint_storage()

    def get_checkpoint_backend(self) -> StateBackend:
        return self._checkpoint_backend

    get_number_of_transfering_threads = EmbeddedRocksDBStateBackend.get_number_of_transfer_threads
    set_number_of_transfering_threads = EmbeddedRocksDBStateBackend.set_number_of_transfer_threads
