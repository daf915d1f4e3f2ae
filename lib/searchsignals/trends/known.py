"""Reading a file of known events."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd

from searchsignals.sheets import read_sheet
from searchsignals.text import normalise_query
from searchsignals.trends.clock import minute_of
from searchsignals.trends.events import EVENT_COLUMNS


def read_known_events(path: str, timezone: str) -> pd.DataFrame:
    """Events from a CSV file of `query`, `start` and `end`. Times without an offset are in `timezone`."""

    def minute(text: str) -> int:
        time = datetime.fromisoformat(text)
        return minute_of(time if time.tzinfo else time.replace(tzinfo=ZoneInfo(timezone)))

    def event(query: str, start: str, end: str) -> tuple[str, int, int]:
        if not query or minute(start) >= minute(end):
            raise ValueError("no query, or a start that is not before the end")
        return normalise_query(query), minute(start), minute(end)

    example = "mr robot,2026-03-01T20:00,2026-03-02T01:00"
    events = read_sheet("trends.known_events", path, ("query", "start", "end"), event, example)
    return (
        pd.DataFrame(events, columns=list(EVENT_COLUMNS))
        .astype(EVENT_COLUMNS)
        .drop_duplicates(ignore_index=True)
    )
