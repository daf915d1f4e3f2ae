"""Delimited text as people and spreadsheets save it, with each row as a JSON record."""

import csv
import io
import re
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import msgspec

from searchsignals.errors import UserError
from searchsignals.logs.files import Split
from searchsignals.logs.lines import (
    BATCH_BYTES,
    BOM,
    MAX_LINE_BYTES,
    NOT_UTF8,
    TOO_LONG,
    Batch,
    Reader,
    open_split,
    skip_line,
)

_HEADER_WITHIN_LINES = 50
_QUOTED_FIELD_LINES = 20
_SETTLED_SECONDS = 3600


def delimited_batches(split: Split, reader: Reader) -> Iterator[Batch]:
    # Latin-1 makes a character of each byte, which gives byte offsets and all three kinds of line end.
    with io.TextIOWrapper(open_split(split, reader), "latin-1", newline="") as stream:
        at, skipped_lines, delimiter, header = _find_header(stream, reader.columns)
        batch = Batch(split)
        if split.start > at:
            at = stream.seek(split.start)
        elif not split.start:
            batch.ignored["title or header"] += skipped_lines
        names = _column_names(header)
        wanted = [(name, names.index(name)) for name in reader.columns if name in names]
        full_at = at + BATCH_BYTES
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
                batch, full_at = Batch(split), at + BATCH_BYTES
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
        line = line.removeprefix(BOM.decode("latin-1"))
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
            yield line, len(line) + (skip_line(stream)[0] if cut_short else 0)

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
