"""Printing a table."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Annotated, Any

import msgspec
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
from searchsignals.window import Window

_PREVIEW_ROWS, _PREVIEW_WIDTH, _BATCH_ROWS = 20, 40, 1000
_JSON = msgspec.json.Encoder()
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
        sys.stdout.writelines(map(_json_lines, _batches(parts, declared.key, _BATCH_ROWS)))
    elif as_csv:
        writer = csv.writer(sys.stdout)
        writer.writerow(declared.names)
        for rows in _batches(parts, declared.key, _BATCH_ROWS):
            writer.writerows(map(_csv_cell, row.values()) for row in rows)
    else:
        _preview(table, chain.from_iterable(_batches(parts, declared.key, _PREVIEW_ROWS + 1)))


def _batches(parts: Iterable[Any], key: tuple[str, ...], size: int) -> Iterator[list[Row]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    for part in parts:
        part = part.sort_by([(name, "ascending") for name in key]) if key else part
        # Arrow spells times far sooner than it makes Python objects of them.
        for index, column in enumerate(part.schema):
            if pa.types.is_timestamp(column.type):
                text = part[index].cast(pa.timestamp("us")).cast(pa.string())
                text = pc.replace_substring_regex(text, r"^(\S+) (.*?)(\.0+)?$", r"\1T\2Z")
                part = part.set_column(index, column.name, text)
        for batch in part.to_batches(max_chunksize=size):
            rows = batch.to_pylist()
            # Asking Arrow for its maps as dictionaries makes the whole conversion four times slower.
            for result in chain.from_iterable(row.get("results") or () for row in rows):
                if result["features"] is not None:
                    result["features"] = dict(result["features"])
            yield rows


def _json_lines(rows: list[Row]) -> str:
    """JSON may hold these characters bare, but terminals obey them and some readers end a line at them."""
    text = _JSON.encode_lines(rows).decode()
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else _JSON.encode(value).decode()


def _csv_cell(value: Any) -> str:
    return spreadsheet_safe(value) if isinstance(value, str) else _text(value)


def _preview(name: str, rows: Iterator[Row]) -> None:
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
