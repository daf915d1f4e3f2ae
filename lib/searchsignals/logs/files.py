"""Which bytes of which log files are new."""

import posixpath
import zlib
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyarrow.fs import FileInfo, FileSelector, FileSystem

from searchsignals.errors import UserError

_SAMPLE_BYTES = 4096
_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_LOGS = ("_current", "scribe_stats", ".tmp", ".crc", "._COPYING_")
# Text shrinks about this much, which matters only for balancing tasks.
_COMPRESSION_RATIO = 8


class Mark(NamedTuple):
    """What the warehouse remembers of a file: enough to tell growth from a rewrite, and to know a copy."""

    size: int
    modified_ns: int
    head_size: int
    head_crc: int
    tail_crc: int
    offset: int = 0
    events: int = 0

    @property
    def content(self) -> tuple[int, int, int]:
        return self.size, self.head_crc, self.tail_crc


@dataclass(frozen=True)
class LogFile:
    """A file with unread bytes, from `mark.offset` on.

    A `replay` was rewritten or begins like another file, as after a rotation, so it may repeat lines.
    """

    path: str
    mark: Mark
    codec: str | None
    seekable: bool
    replay: bool
    first_seen: bool


@dataclass(frozen=True)
class Split:
    """The lines of a file that begin at or after `start` and before `stop`; None is the end of the file."""

    number: int
    file: LogFile
    start: int
    stop: int | None

    @property
    def weight(self) -> int:
        size = (self.stop or self.file.mark.size) - self.start
        return size * _COMPRESSION_RATIO if self.file.codec else size


def list_logs(fs: FileSystem, root: str, warehouse: str) -> tuple[list[FileInfo], int]:
    """The log files at or under `root`, and the number of other files. The warehouse may lie among them."""
    if root == warehouse:
        raise UserError(f"the logs and the warehouse are both {root}; give --warehouse a folder of its own")
    if (info := fs.get_file_info(root)).is_file:
        return [info], 0
    try:
        found = [file for file in fs.get_file_info(FileSelector(root, recursive=True)) if file.is_file]
    except OSError as error:
        raise UserError(f"cannot list the logs ({error}); make all of {root} readable") from None
    if warehouse.startswith(f"{root}/"):
        found = [file for file in found if not file.path.startswith(f"{warehouse}/")]
    logs = [file for file in found if _is_log(posixpath.relpath(file.path, root))]
    return sorted(logs, key=lambda file: file.path), len(found) - len(logs)


def _is_log(relative_path: str) -> bool:
    hidden = any(part.startswith((".", "_")) for part in relative_path.split("/"))
    return not hidden and not relative_path.endswith(_NOT_LOGS)


def unread_files(
    fs: FileSystem, listed: list[FileInfo], ledger: Mapping[str, Mark], resumable: bool
) -> list[LogFile]:
    """The files that are not wholly read. Only those that changed, or end in a waiting line, are opened."""

    def is_read(info: FileInfo) -> bool:
        mark = ledger.get(info.path)
        return mark is not None and mark[:2] == (info.size, info.mtime_ns or 0) and mark.offset >= mark.size

    changed = [info for info in listed if info.size and not is_read(info)]
    # For each length and checksum of a beginning, the files that have it. A header alone proves nothing.
    heads: dict[int, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, mark in ledger.items():
        if mark.events:
            heads[mark.head_size][mark.head_crc].add(path)
    finished = {mark.content: mark for mark in ledger.values() if mark.offset == mark.size}
    files, met = [], set()
    with ThreadPoolExecutor(16) as pool:
        inspected = pool.map(lambda info: _inspect(fs, info, ledger.get(info.path), resumable), changed)
        for file, head in inspected:
            alike = {path for size, paths in heads.items() for path in paths.get(zlib.crc32(head[:size]), ())}
            if same := finished.get(file.mark.content):
                file = replace(file, mark=same._replace(modified_ns=file.mark.modified_ns), replay=False)
            elif alike - {file.path} or head in met:
                file = replace(file, replay=True)
            files.append(file)
            met.add(head)
    return files


def _inspect(fs: FileSystem, info: FileInfo, old: Mark | None, resumable: bool) -> tuple[LogFile, bytes]:
    """The file's state, and the beginning of its text, by which it is known even after it is compressed."""
    try:
        with fs.open_input_file(info.path) as file:

            def tail_crc(size: int) -> int:
                return zlib.crc32(file.read_at(min(size, _SAMPLE_BYTES), max(size - _SAMPLE_BYTES, 0)))

            head = file.read_at(min(info.size, _SAMPLE_BYTES), 0)
            if codec := next((name for magic, name in _CODECS.items() if head.startswith(magic)), None):
                with fs.open_input_stream(info.path, compression=codec) as text:
                    head = text.read(_SAMPLE_BYTES)
            mark = Mark(info.size, info.mtime_ns or 0, len(head), zlib.crc32(head), tail_crc(info.size))
            seekable = resumable and codec is None
            if (
                old
                and seekable
                and old.size <= info.size
                and (zlib.crc32(head[: old.head_size]), tail_crc(old.size)) == (old.head_crc, old.tail_crc)
            ):
                mark = mark._replace(offset=old.offset, events=old.events)
                return LogFile(info.path, mark, codec, seekable, replay=False, first_seen=False), head
    except OSError as error:
        raise UserError(f"cannot read {info.path} ({error}); replace it or move it away") from None
    return LogFile(info.path, mark, codec, seekable, replay=old is not None, first_seen=old is None), head


def cut(files: list[LogFile], split_bytes: int | None) -> list[Split]:
    """Splits of at most `split_bytes` where a file can be entered midway, and whole files elsewhere."""
    splits = []
    for number, file in enumerate(files):
        start, size = file.mark.offset, file.mark.size
        if file.seekable:
            step = split_bytes or size
            splits += [Split(number, file, at, min(at + step, size)) for at in range(start, size, step)]
        elif start < size:
            splits.append(Split(number, file, 0, None))
    return splits
