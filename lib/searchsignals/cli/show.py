"""Printing a table."""

import base64
import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Annotated, Any

from typer import Argument, Option

from searchsignals.cli.options import (
    ConfOption,
    EndOption,
    SetOption,
    StartOption,
    WarehouseOption,
    existing_warehouse,
    settings_from,
)
from searchsignals.errors import UserError
from searchsignals.tables import TABLES
from searchsignals.text import printable, spreadsheet_safe
from searchsignals.window import Window, iso

_PREVIEW_ROWS, _PREVIEW_WIDTH = 20, 40
Row = dict[str, Any]


def command(
    table: Annotated[str, Argument(metavar="TABLE", help=", ".join(TABLES))],
    jsonl: Annotated[bool, Option("--jsonl", help="Every row, as a JSON object a line.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Every row, as CSV.")] = False,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
    start: StartOption = None,
    end: EndOption = None,
) -> None:
    """Preview a table, or print all of it."""
    if table not in TABLES:
        raise UserError(f"there is no table {table!r}; choose one of {', '.join(TABLES)}")
    if jsonl and as_csv:
        raise UserError("--jsonl and --csv exclude each other; give one of them")
    declared, window = TABLES[table], Window.parse(start, end)
    source = existing_warehouse(settings_from(conf, assignments, warehouse=warehouse))
    parts = source.scan(declared, window)
    if jsonl:
        sys.stdout.writelines(f"{_json(row)}\n" for row in _rows(parts, declared.key))
    elif as_csv:
        writer = csv.writer(sys.stdout)
        writer.writerow(declared.names)
        writer.writerows(map(_csv_cell, row.values()) for row in _rows(parts, declared.key))
    else:
        _preview(table, _rows(parts, declared.key))


def _rows(parts: Iterable[Any], key: tuple[str, ...]) -> Iterator[Row]:
    for part in parts:
        ordered = part.sort_by([(name, "ascending") for name in key]) if key else part
        for batch in ordered.to_batches(max_chunksize=1000):
            yield from batch.to_pylist(maps_as_pydicts="lossy")


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    if isinstance(value, date):
        return iso(value) if isinstance(value, datetime) else value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: Any) -> str:
    return json.dumps(_plain(value))


def _text(value: Any) -> str:
    value = _plain(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _csv_cell(value: Any) -> str:
    return spreadsheet_safe(value) if isinstance(value, str) else _text(value)


def _preview(name: str, rows: Iterator[Row]) -> None:
    from itertools import islice

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    first = list(islice(rows, _PREVIEW_ROWS + 1))
    if not first:
        print(f"{name} has no rows here.")
        return
    grid = Table(box=None, pad_edge=False)
    for column in first[0]:
        grid.add_column(column, max_width=_PREVIEW_WIDTH, no_wrap=True)
    for row in first[:_PREVIEW_ROWS]:
        cells = (f"{value:.4g}" if isinstance(value, float) else _text(value) for value in row.values())
        grid.add_row(*(Text(printable(" ".join(cell.split()))) for cell in cells))
    Console(width=_PREVIEW_WIDTH * (len(first[0]) + 2)).print(grid)
    if len(first) > _PREVIEW_ROWS:
        print(f"The first {_PREVIEW_ROWS} rows. --start picks later ones; --jsonl or --csv prints them all.")
