"""Checkpoint storage descriptors. A job uses only their directories."""

from dataclasses import dataclass

__all__ = ["CheckpointStorage", "FileSystemCheckpointStorage", "JobManagerCheckpointStorage"]


@dataclass
class CheckpointStorage:
    checkpoint_path: str | None = None

    def get_checkpoint_path(self) -> str | None:
        return self.checkpoint_path

    def get_savepoint_path(self) -> str | None:
        return None


@dataclass
class JobManagerCheckpointStorage(CheckpointStorage):
    DEFAULT_MAX_STATE_SIZE = 5 << 20

    max_state_size: int | None = None

    def get_max_state_size(self) -> int:
        return self.max_state_size or self.DEFAULT_MAX_STATE_SIZE


@dataclass
class FileSystemCheckpointStorage(CheckpointStorage):
    MAX_FILE_STATE_THRESHOLD = 1 << 20

    file_state_size_threshold: int | None = None
    write_buffer_size: int = -1

    def __post_init__(self) -> None:
        if self.checkpoint_path is None:
            raise ValueError(f"a {type(self).__name__} needs the path of its checkpoint directory")

    def get_min_file_size_threshold(self) -> int:
        return 20 << 10 if self.file_state_size_threshold is None else self.file_state_size_threshold

    def get_write_buffer_size(self) -> int:
        return 4 << 10 if self.write_buffer_size < 0 else self.write_buffer_size
