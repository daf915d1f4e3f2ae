"""Which events are copies of others, decided from narrow keys alone.

A row is a copy if an earlier one, kept or not, has one of its keys and is less than 24 hours older. More
data can so turn a kept row into a copy but never the reverse, and the order of arrival changes nothing.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs.arrays import codes, flags, micros, run_heads, run_starts
from searchsignals.logs.times import DAY

WITHIN = DAY
KEY_COLUMNS = (
    "event_id",
    "timestamp",
    "action",
    "search_id",
    "query",
    "offset",
    "logged_results",
    "checksum",
)

# Where a row is now. Of two equal rows, the one that is already stored stays.
KEPT, SET_ASIDE, NEW = range(3)
# What to do with it: drop it for having an exact twin, move it to `duplicates`, or give it a donor's results.
DISCARD, MOVE, BORROW = range(3)


def keys_of(rows: pa.Table, replays: bool) -> pa.Table:
    """A row for each key of each event. `rows` has the KEY_COLUMNS, `origin`, `state`, `source` and `row`.

    Only with `replays` does a line with no id get a key, from its time and checksum.
    """
    has_event_id = flags(rows["event_id"].is_valid())
    is_page = flags(pc.and_(pc.equal(rows["action"], "search"), rows["search_id"].is_valid()))
    rows = rows.set_column(
        rows.column_names.index("timestamp"), "timestamp", rows["timestamp"].cast(pa.int64())
    )

    def keyed(chosen: np.ndarray, kind: str, *parts: str) -> pa.Table:
        some = rows.filter(chosen)
        key = pc.binary_join_element_wise(kind, *(some[part].cast(pa.string()) for part in parts), ":")
        found = some.select(["timestamp", "checksum", "logged_results", "state", "source", "row"])
        return (
            found.append_column("key", key)
            .append_column("query", some["query"] if kind == "page" else pa.nulls(len(some), pa.string()))
            .append_column("origin", some["origin"] if kind == "line" else pa.nulls(len(some), pa.int32()))
        )

    return pa.concat_tables(
        [
            keyed(has_event_id, "id", "event_id"),
            keyed(is_page, "page", "offset", "search_id"),
            keyed(~has_event_id & ~is_page & replays, "line", "timestamp", "checksum"),
        ]
    )


def judge(keys: pa.Table) -> pa.Table:
    """From all the rows of some keys: `source`, `row`, `verdict`, `donor_source` and `donor_row`."""
    key = codes(keys["key"])
    shared = np.bincount(key)[key] > 1
    keys, key = keys.filter(shared), key[shared]
    source, row, state, checksum, size = (
        keys[name].to_numpy() for name in ("source", "row", "state", "checksum", "logged_results")
    )
    time, query = micros(keys["timestamp"]), codes(keys["query"])
    repeat = _repeat_number(key, keys["origin"].fill_null(-1).to_numpy(), source, row)
    order = np.lexsort((row, source, state, checksum, time, repeat, key))
    key, repeat, time, checksum, state, source, row, size, query = (
        column[order] for column in (key, repeat, time, checksum, state, source, row, size, query)
    )

    is_first = run_starts(key, repeat) | (np.diff(time, prepend=0) >= WITHIN)
    copies = np.flatnonzero(~is_first & (state != SET_ASIDE))
    has_twin = ~run_starts(key, repeat, time, checksum)[copies]

    first = run_heads(is_first)
    offers = np.flatnonzero((query >= 0) & (query == query[first]) & (time - time[first] < WITHIN))
    offers = offers[np.lexsort((offers, -size[offers], first[offers]))]
    donors = offers[run_starts(first[offers])]
    takers = first[donors]
    is_news = (
        (donors != takers) & (state[takers] != SET_ASIDE) & ((state[donors] == NEW) | (state[takers] == NEW))
    )
    donors, takers = donors[is_news], takers[is_news]

    judged, givers = np.concatenate([copies, takers]), np.concatenate([copies, donors])
    return pa.table(
        {
            "source": source[judged],
            "row": row[judged],
            "verdict": np.concatenate([np.where(has_twin, DISCARD, MOVE), np.full(len(takers), BORROW)]),
            "donor_source": source[givers],
            "donor_row": row[givers],
        }
    )


def _repeat_number(key: np.ndarray, origin: np.ndarray, source: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Within one origin, equal lines with no id are different events. The nth copies another origin's nth."""
    lines = np.flatnonzero(origin >= 0)
    lines = lines[np.lexsort((row[lines], source[lines], origin[lines], key[lines]))]
    repeat = np.zeros(len(key), np.int64)
    repeat[lines] = np.arange(len(lines)) - run_heads(run_starts(key[lines], origin[lines]))
    return repeat
