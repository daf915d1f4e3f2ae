"""Reading a file of known events."""

import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd

from searchsignals.errors import UserError
from searchsignals.text import normalise_query
from searchsignals.trends.clock import minute_of
from searchsignals.trends.events import EVENT_COLUMNS

_COLUMNS = ("query", "start", "end")


def read_known_events(path: str, timezone: str) -> pd.DataFrame:
    """Events from a CSV file of `query`, `start` and `end`. Times without an offset are in `timezone`."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            lines = list(file)
            delimiter = max(",;\t", key="".join(lines[:1]).count)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            records = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise UserError(
            f"cannot read trends.known_events ({error}); name a CSV file saved as UTF-8"
        ) from None
    header = [name.strip().lower() for name in records[0][1]] if records else []
    if any(header.count(name) != 1 for name in _COLUMNS):
        raise UserError(f"{path} does not begin with the header query,start,end; make that its first line")

    def minute(text: str) -> int:
        time = datetime.fromisoformat(text.strip())
        return minute_of(time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone)))

    events = []
    for line, cells in records[1:]:
        try:
            if len(cells) != len(header):
                raise ValueError(f"{len(cells)} cells under {len(header)} headings")
            query, start, end = (cells[header.index(name)] for name in _COLUMNS)
            event = (normalise_query(query), minute(start), minute(end))
            if not event[0] or event[1] >= event[2]:
                raise ValueError("no query, or a start that is not before the end")
        except (ValueError, OverflowError) as error:
            example = "mr robot,2026-03-01T20:00,2026-03-02T01:00"
            raise UserError(f"{path}, line {line}: {error}; write it like {example}") from None
        events.append(event)
    return (
        pd.DataFrame(events, columns=list(EVENT_COLUMNS))
        .astype(EVENT_COLUMNS)
        .drop_duplicates(ignore_index=True)
    )
