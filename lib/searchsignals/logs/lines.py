"""The lines of JSON, delimited and Parquet logs, each as a JSON record."""

import csv
import io
import json
import re
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from searchsignals.errors import UserError
from searchsignals.logs.files import Split

MAX_LINE_BYTES = 8 << 20
MAX_NESTING = 200
NOT_JSON = "not a JSON object"
NOT_UTF8 = "not UTF-8 text (see ingest.encoding)"
TOO_LONG = f"longer than {MAX_LINE_BYTES >> 20} MiB"

# Small enough that the Python objects of a batch stay in the processor's cache.
_BATCH_BYTES = 1 << 20
_SCRIBE_NOTE = b"scribe_meta"
_BOM = b"\xef\xbb\xbf"
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_HEADER_WITHIN_LINES = 50
_QUOTED_FIELD_LINES = 20
_SETTLED_SECONDS = 3600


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


def read_split(split: Split, reader: Reader) -> Iterator[Batch]:
    """The batches of a split. A fault travels as a value, since Spark would bury an exception's message."""
    read = {"json": _json_batches, "delimited": _delimited_batches, "parquet": _parquet_batches}
    try:
        yield from read[reader.source](split, reader)
    except UserError as error:
        yield Batch(split, fault=f"{split.file.path}: {error}")
    except UnicodeError:
        yield Batch(split, fault=f"{split.file.path} is not {reader.encoding} text; correct ingest.encoding")
    except (OSError, pa.ArrowInvalid) as error:
        yield Batch(split, fault=f"cannot read {split.file.path} ({error}); replace it or move it away")


def strict_json(record: bytes) -> bytes:
    """The record with NaN and Infinity, which Python and Java loggers write, as null. Else a ValueError."""
    try:
        msgspec.json.decode(record)
    except msgspec.DecodeError:
        return msgspec.json.encode(json.loads(record.decode()))
    return record


def _open(split: Split, reader: Reader) -> IO[bytes]:
    if split.file.seekable:
        stream = reader.fs.open_input_file(split.file.path)
    else:
        stream = reader.fs.open_input_stream(split.file.path, compression=split.file.codec)
        stream = pa.transcoding_input_stream(stream, reader.encoding, "utf-8")
    return io.BufferedReader(stream, _BATCH_BYTES)


def _skip_line(stream: IO[Any]) -> tuple[int, bool]:
    """Passes the rest of a line in bounded memory. Returns its length, and whether it had an end."""
    skipped = 0
    while part := stream.readline(_BATCH_BYTES):
        skipped += len(part)
        if part[-1:] in (b"\n", "\n", "\r"):
            return skipped, True
    return skipped, False


def _json_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    with _open(split, reader) as stream:
        at, stop = split.start, split.stop or float("inf")
        if at:
            stream.seek(at - 1)
            # The line under the start is the previous split's. Where a run resumes, only its end can be left.
            if at > split.file.mark.offset or stream.peek(2)[1:2] in b"\r\n":  # type: ignore[attr-defined]
                at += _skip_line(stream)[0] - 1
            else:
                stream.read(1)
        if at >= stop and split.start > split.file.mark.offset:
            return
        batch, full_at = Batch(split), at + _BATCH_BYTES
        while at < stop and (raw := stream.readline(MAX_LINE_BYTES + 1)):
            size, whole = len(raw), raw[-1] == 10
            if size > MAX_LINE_BYTES and not whole:
                skipped, whole = _skip_line(stream)
                size += skipped
            line = raw.rstrip()
            if line[:1] != b"{":
                line = line.removeprefix(_BOM).lstrip(b"\0 \t")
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
                batch, full_at = Batch(split), at + _BATCH_BYTES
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
    depth = 0
    for token in _JSON_TOKEN.findall(line):
        depth += (token in b"[{") - (token in b"]}")
        if depth > MAX_NESTING:
            return True
    return False


def _account_for(line: bytes, batch: Batch) -> None:
    """Scribe puts padding, a closing note and the category's name between its messages."""
    *folders, name = batch.split.file.path.encode().split(b"/")
    if not line:
        batch.ignored["blank line"] += 1
    elif line.startswith(_SCRIBE_NOTE) or line in folders or name.startswith((line + b"-", line + b"_")):
        batch.ignored["Scribe's own line"] += 1
    else:
        batch.rejected.append((NOT_UTF8 if b"\0" in line[:4] else NOT_JSON, line))


def _delimited_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    # Latin-1 makes a character of each byte, which gives byte offsets and all three kinds of line end.
    with io.TextIOWrapper(_open(split, reader), "latin-1", newline="") as stream:
        at, skipped_lines, delimiter, header = _find_header(stream, reader.columns)
        batch = Batch(split)
        if split.start > at:
            at = stream.seek(split.start)
        elif not split.start:
            batch.ignored["title or header"] += skipped_lines
        names = _column_names(header)
        wanted = [(name, names.index(name)) for name in reader.columns if name in names]
        full_at = at + _BATCH_BYTES
        for raw, size, cells in _rows(stream, delimiter, len(header)):
            if at >= (split.stop or float("inf")):
                break
            if not raw.endswith(("\n", "\r")) and size == len(raw) and _may_grow(split, cells, header):
                batch.waiting = True
                break
            at += size
            line = raw.rstrip("\r\n").encode("latin-1")
            if size > MAX_LINE_BYTES + 1:
                batch.rejected.append((TOO_LONG, line))
            elif not "".join(cells).strip(" \t"):
                batch.ignored["blank line"] += 1
            elif cells == header:
                batch.ignored["title or header"] += 1
            elif len(cells) < len(header) or any(cells[len(header) :]):
                batch.rejected.append(("not as many columns as the header", line))
            else:
                try:
                    record = {name: cells[index].encode("latin-1").decode() for name, index in wanted}
                    batch.records.append(msgspec.json.encode(record))
                    batch.lines.append(line)
                except UnicodeError:
                    batch.rejected.append((NOT_UTF8, line))
            if at >= full_at:
                yield batch
                batch, full_at = Batch(split), at + _BATCH_BYTES
        batch.ended = at
        yield batch


def _may_grow(split: Split, cells: list[str], header: list[str]) -> bool:
    """Whether a last row with no line end is half written. Saved files often end so too."""
    recent = time.time() - split.file.mark.modified_ns / 1e9 < _SETTLED_SECONDS
    return split.file.seekable and recent and (split.start > 0 or len(cells) < len(header))


def _column_names(cells: list[str]) -> list[str]:
    texts = (cell.encode("latin-1").decode(errors="replace") for cell in cells)
    return [re.sub(r"[\s-]+", "_", text.strip().lower()) for text in texts]


def _find_header(stream: IO[str], columns: tuple[str, ...]) -> tuple[int, int, str, list[str]]:
    """The bytes and lines up to the end of the first line that names two columns; its delimiter and cells."""
    at = 0
    for number in range(1, _HEADER_WITHIN_LINES + 1):
        line = stream.readline(1 << 16)
        at += len(line)
        line = line.removeprefix(_BOM.decode("latin-1"))
        try:
            delimiter = csv.Sniffer().sniff(line.replace('"', "").replace("'", ""), ",;\t|").delimiter
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        if len(set(columns) & set(_column_names(cells))) >= min(2, len(columns)):
            while not cells[-1]:
                cells.pop()
            return at, number, delimiter, cells
    raise UserError(
        f"no header in the first {_HEADER_WITHIN_LINES} lines; name the columns ({', '.join(columns)}), "
        "separated by commas, semicolons, tabs or bars, and set ingest.encoding if the text is not UTF-8"
    )


def _rows(stream: IO[str], delimiter: str, width: int) -> Iterator[tuple[str, int, list[str]]]:
    """Each row's text, size and cells.

    People type lone quotes into queries and many loggers do not escape them. Such a quote is taken as text,
    where a CSV reader would swallow the rows after it.
    """

    def lines() -> Iterator[tuple[str, int]]:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            cut_short = len(line) > MAX_LINE_BYTES and line[-1] not in "\r\n"
            yield line, len(line) + (_skip_line(stream)[0] if cut_short else 0)

    source = lines()
    ahead: deque[tuple[str, int]] = deque()
    while first := (ahead.popleft() if ahead else next(source, None)):
        line, size = first
        cells = line.rstrip("\r\n").split(delimiter)
        if '"' in line:
            ahead.extend(islice(source, _QUOTED_FIELD_LINES - len(ahead)))
            texts = chain([line], (text for text, _ in ahead))
            rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                quoted = next(rows)
            except csv.Error:
                quoted = []
            if quoted and (
                rows.line_num == 1 or (len(quoted) >= width and not _whole(cells, ahead, delimiter, width))
            ):
                cells = quoted
                for _ in range(rows.line_num - 1):
                    text, more = ahead.popleft()
                    line, size = line + text, size + more
        yield line, size, cells


def _whole(cells: list[str], ahead: deque[tuple[str, int]], delimiter: str, width: int) -> bool:
    """Whether this line and the next are each a full row, so that their quotes only seem to pair up."""
    return len(cells) == width == len(ahead[0][0].split(delimiter))


def _parquet_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    with reader.fs.open_input_file(split.file.path) as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        columns = [name for name in file.schema_arrow.names if name in reader.columns]
        for rows in file.iter_batches(1000, columns=columns, use_threads=False):
            records = [msgspec.json.encode(row) for row in rows.to_pylist(maps_as_pydicts="lossy")]
            yield Batch(split, records, records)
    yield Batch(split, ended=split.file.mark.size)
