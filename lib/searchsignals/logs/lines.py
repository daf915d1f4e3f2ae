"""The lines of a text log in batches, and JSON lines as Scribe leaves them."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow.fs import FileSystem

from searchsignals.logs.files import Split

MAX_LINE_BYTES = 8 << 20
MAX_NESTING = 200
NOT_JSON = "not a JSON object"
NOT_UTF8 = "not UTF-8 text (see ingest.encoding)"
TOO_LONG = f"longer than {MAX_LINE_BYTES >> 20} MiB"

# Small enough that the Python objects of a batch stay in the processor's cache.
BATCH_BYTES = 1 << 19
_SCRIBE_NOTE = b"scribe_meta"
BOM = b"\xef\xbb\xbf"
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


@dataclass(frozen=True)
class Reader:
    """How to read a format's files. `columns` are the fields wanted of delimited text or Parquet."""

    fs: FileSystem
    source: str
    columns: tuple[str, ...]
    encoding: str


@dataclass
class Batch:
    """Lines of one split: `records[i]` is `lines[i]` as JSON, and the other lines are accounted for.

    A split's last batch says where reading `ended`, and whether a half-written line is `waiting` there.
    """

    split: Split
    lines: list[bytes] = field(default_factory=list)
    records: list[bytes] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    rejected: list[tuple[str, bytes]] = field(default_factory=list)
    ended: int | None = None
    waiting: bool = False
    fault: str | None = None


def strict_json(record: bytes) -> bytes:
    """The record with NaN and Infinity, which Python and Java loggers write, as null. Else a ValueError."""
    try:
        msgspec.json.decode(record)
    except msgspec.DecodeError:
        return msgspec.json.encode(json.loads(record.decode()))
    return record


def open_split(split: Split, reader: Reader) -> IO[bytes]:
    if split.file.seekable:
        stream = reader.fs.open_input_file(split.file.path)
    else:
        stream = reader.fs.open_input_stream(split.file.path, compression=split.file.codec)
        stream = pa.transcoding_input_stream(stream, reader.encoding, "utf-8")
    return io.BufferedReader(stream, BATCH_BYTES)


def skip_line(stream: IO[Any]) -> tuple[int, bool]:
    """Passes the rest of a line in bounded memory. Returns its length, and whether it had an end."""
    skipped = 0
    while part := stream.readline(BATCH_BYTES):
        skipped += len(part)
        if part[-1:] in (b"\n", "\n", "\r"):
            return skipped, True
    return skipped, False


def json_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    with open_split(split, reader) as stream:
        at, stop = split.start, split.stop or float("inf")
        if at:
            stream.seek(at - 1)
            # The line under the start is the previous split's. Where a run resumes, only its end can be left.
            if at > split.file.mark.offset or stream.peek(2)[1:2] in b"\r\n":  # type: ignore[attr-defined]
                at += skip_line(stream)[0] - 1
            else:
                stream.read(1)
        if at >= stop and split.start > split.file.mark.offset:
            return
        batch, full_at = Batch(split), at + BATCH_BYTES
        while at < stop and (raw := stream.readline(MAX_LINE_BYTES + 1)):
            size, whole = len(raw), raw[-1] == 10
            if size > MAX_LINE_BYTES and not whole:
                skipped, whole = skip_line(stream)
                size += skipped
            line = raw.rstrip()
            if line[:1] != b"{":
                line = line.removeprefix(BOM).lstrip(b"\0 \t")
            if not whole and split.file.seekable and not _is_complete(line):
                batch.waiting = True
                break
            at += size
            if size > MAX_LINE_BYTES + 1:
                batch.rejected.append((TOO_LONG, line))
            elif line[:1] != b"{":
                _account_for(line, batch)
            elif _is_too_deep(line):
                batch.rejected.append((f"nested more than {MAX_NESTING} deep", line))
            else:
                batch.lines.append(line)
            if at >= full_at:
                batch.records = batch.lines
                yield batch
                batch, full_at = Batch(split), at + BATCH_BYTES
        batch.records, batch.ended = batch.lines, at
        yield batch


def _is_complete(line: bytes) -> bool:
    """Whether a last line is whole, or can never become an event, like a file that is one JSON array."""
    if line.startswith((_SCRIBE_NOTE, b"[")) or b"\r" in line:
        return True
    try:
        return line[:1] == b"{" and not _is_too_deep(line) and bool(strict_json(line))
    except ValueError:
        return False


def _is_too_deep(line: bytes) -> bool:
    if len(line) <= MAX_NESTING or line.count(b"{") + line.count(b"[") <= MAX_NESTING:
        return False
    # With escapes gone, every other piece between quotes lies outside the strings.
    marks = line.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NO_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    return np.frombuffer(brackets.translate(_DEPTH_STEPS), np.int8).cumsum().max(initial=0) > MAX_NESTING


def _account_for(line: bytes, batch: Batch) -> None:
    """Scribe puts padding, a closing note and the category's name between its messages."""
    *folders, name = batch.split.file.path.encode().split(b"/")
    if not line:
        batch.ignored["blank line"] += 1
    elif line.startswith(_SCRIBE_NOTE) or line in folders or name.startswith((line + b"-", line + b"_")):
        batch.ignored["Scribe's own line"] += 1
    else:
        batch.rejected.append((NOT_UTF8 if b"\0" in line[:4] else NOT_JSON, line))
