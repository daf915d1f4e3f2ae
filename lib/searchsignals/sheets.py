"""Small CSV files that people keep in a spreadsheet, such as known events and judgments."""

import csv
from collections.abc import Callable, Sequence
from typing import TypeVar

from searchsignals.errors import UserError

T = TypeVar("T")


def read_sheet(
    setting: str, path: str, columns: Sequence[str], parse: Callable[..., T], example: str
) -> list[T]:
    """`parse(*cells)` of each row, with the cells in the order of `columns`. It refuses with a ValueError."""
    parsed, line = [], 1
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            lines = list(file)
        delimiter = max(",;\t", key="".join(lines[:1]).count)
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        header = [name.strip().lower() for name in next(rows, [])]
        if any(header.count(name) != 1 for name in columns):
            raise ValueError("this is not the header")
        for cells in rows:
            line = rows.line_num
            if not "".join(cells).strip():
                continue
            if len(cells) > len(header):
                raise ValueError(f"{len(cells)} cells under {len(header)} headings")
            named = dict(zip(header, cells, strict=False))
            parsed.append(parse(*(named.get(name, "").strip() for name in columns)))
    except (OSError, UnicodeError, csv.Error) as error:
        raise UserError(f"{setting}: cannot read {path} ({error}); name a CSV file saved as UTF-8") from None
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{setting}: {path}, line {line}: {error}; begin with the header {','.join(columns)}, "
            f"and write rows like {example}"
        ) from None
    return parsed
