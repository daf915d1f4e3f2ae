"""JSON records in the event schema, checked and turned into Arrow. Every format ends here."""

import re
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.logs.arrays import flags
from searchsignals.logs.lines import NOT_JSON, NOT_UTF8, Batch, strict_json
from searchsignals.logs.times import TIMESTAMP, Clock, read_times, to_micros
from searchsignals.ragged import offsets_of
from searchsignals.tables.logs import EVENTS
from searchsignals.text import normalise_query
from searchsignals.warehouse.layout import arrow_schema

EVENT_SCHEMA = arrow_schema(EVENTS)
UNUSED = "unused action"
MAX_RESULTS = 10_000
MAX_COUNT = 10**12
# Outside these years a time is a zero, a spreadsheet's day number or a count of other units.
FIRST_YEAR, LAST_YEAR = 1980, 2099

_EARLIEST = to_micros(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC))
_LATEST = to_micros(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))
_ACTION_NAME = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_RESULT_TYPE = EVENT_SCHEMA.field("results").type.value_type
# 1.000 is a thousand in one country and one in another.
_AMBIGUOUS_COUNT = re.compile(r"\s*\d+\.000\s*$", re.ASCII)
_GROUPED_DIGITS = re.compile(
    rf"(?!{_AMBIGUOUS_COUNT.pattern})[1-9]\d{{0,2}}([,.' \xa0\u202f]\d{{3}})+", re.ASCII
)
_WITH_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?\d\d?", re.ASCII)

Id = str | int | None
Time = str | float | None


class _Result(msgspec.Struct, gc=False):
    id: str | int
    kind: str | None = None
    author: Id = None
    media: str | None = None
    media_id: Id = None
    height: float | None = None
    created_at: Time = None
    source: str | None = None
    features: dict[str, float | bool | None] | None = None


class _Event(msgspec.Struct, gc=False):
    event_id: Id = None
    timestamp: Time = None
    action: str | None = None
    search_id: Id = None
    user_id: Id = None
    query: str | None = None
    offset: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None
    count: Any = None
    bucket: Id = None
    results: Annotated[list[_Result], msgspec.Meta(max_length=MAX_RESULTS)] | None = None
    result_id: Id = None
    position: Any = None


class _Action(msgspec.Struct):
    action: Any = None


_decode = msgspec.json.Decoder(_Event, strict=False).decode


@dataclass(frozen=True)
class Rules:
    """What counts as an event: `actions` are all those in use, `search` and `impression` among them.

    Only a mapping can say that a log `has_sums`. Elsewhere a `count` is likely to be a number of hits.
    """

    actions: tuple[str, ...]
    clock: Clock
    has_sums: bool = False


def decode(batch: Batch, rules: Rules) -> pa.Table:
    """The batch's events. Its other records are added to `batch.ignored` and `batch.rejected`."""
    events, lines = [], []
    for record, line in zip(batch.records, batch.lines, strict=True):
        try:
            try:
                event = _decode(record)
            except ValueError:
                event = _decode(record := strict_json(record))
        except msgspec.ValidationError as error:
            action = msgspec.json.decode(record, type=_Action).action
            if not isinstance(action, str) or action in rules.actions:
                batch.rejected.append((_reason(error), line))
                continue
            event = _Event(action=action)
        except ValueError as error:
            batch.rejected.append((NOT_UTF8 if isinstance(error, UnicodeError) else NOT_JSON, line))
            continue
        if event.action in rules.actions:
            events.append(event)
            lines.append(line)
        elif event.action:
            batch.ignored[f"{UNUSED} {event.action}" if _ACTION_NAME.fullmatch(event.action) else UNUSED] += 1
        else:
            batch.rejected.append(("no action", line))

    table, faults = _tabulate(events, lines, rules)
    keep = np.ones(len(events), bool)
    for reason, rows in faults.items():
        batch.rejected += [(reason, lines[row]) for row in np.flatnonzero(rows & keep)]
        keep &= ~rows
    if (zeros := keep & flags(pc.equal(table["count"], 0))).any():
        batch.ignored["count of zero"] += int(zeros.sum())
        keep &= ~zeros
    return table if keep.all() else table.filter(keep)


def _reason(error: msgspec.ValidationError) -> str:
    """A reason names the field and never quotes the log, because reasons are counted and sent to MLflow."""
    message, _, path = str(error).partition(" - at `$.")
    name = re.sub(r"\[.*?\]|`", "", path)
    if "length <=" in message:
        return f"more than {MAX_RESULTS:,} results"
    if "missing required" in message:
        return "no results.id"
    return f"wrong type for {name}" if ", got " in message else f"{name} out of range"


def _tabulate(
    events: list[_Event], lines: list[bytes], rules: Rules
) -> tuple[pa.Table, dict[str, np.ndarray]]:
    """A row for each event, and for each reason to reject one, the rows that it applies to."""

    def column(name: str) -> list[Any]:
        return list(map(attrgetter(name), events))

    action = pa.array(column("action"), pa.string())
    is_search = flags(pc.equal(action, "search"))
    for row in np.flatnonzero(~is_search).tolist():
        event = events[row]
        event.query = event.results = event.offset = event.count = None
    logged_times = column("timestamp")
    times = read_times(logged_times, rules.clock)
    results, sizes, bad_created_at = _results(column("results"), rules.clock)
    table = pa.table(
        {
            **{
                name: _ids(column(name))
                for name in ("event_id", "search_id", "user_id", "bucket", "result_id")
            },
            "timestamp": times.cast(TIMESTAMP),
            "action": action,
            "query": pa.array([text and normalise_query(text) for text in column("query")], pa.string()),
            "offset": pa.array(column("offset"), pa.int32()).fill_null(0),
            "count": pa.array([_count(n) if rules.has_sums else 1 for n in column("count")], pa.int64()),
            "results": results,
            "position": pa.array(
                [None if n is None else _whole(n, 2**31 - 1) for n in column("position")], pa.int32()
            ),
            "logged_results": pa.array(sizes, pa.int32()),
            "checksum": pa.array(list(map(zlib.crc32, lines)), pa.int64()),
        },
        schema=EVENT_SCHEMA,
    )

    def missing(name: str) -> np.ndarray:
        return flags(table[name].is_null())

    ambiguous = missing("count")
    ambiguous[ambiguous] = [
        bool(_AMBIGUOUS_COUNT.match(str(events[n].count))) for n in np.flatnonzero(ambiguous)
    ]
    micros = times.fill_null(_EARLIEST).to_numpy()
    return table, {
        "no timestamp": np.array([time is None for time in logged_times], bool),
        "timestamp is not a time": missing("timestamp"),
        f"timestamp outside {FIRST_YEAR} to {LAST_YEAR}": (micros < _EARLIEST) | (micros >= _LATEST),
        "no query": is_search & missing("query"),
        "no search_id": ~is_search & missing("search_id"),
        "no result_id": ~is_search & missing("result_id"),
        "count ends in .000, which may be thousands or decimals": ambiguous,
        "count is not a whole number": missing("count"),
        "results.created_at is not a time": bad_created_at,
    }


def _strings(values: list[Any]) -> pa.Array:
    if values and values[0] is None and values.count(None) == len(values):
        return pa.nulls(len(values), pa.string())
    try:
        return pa.array(values, pa.string())
    except pa.ArrowTypeError:
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _ids(values: list[Any]) -> pa.Array:
    """An empty id is no id: otherwise all who are logged out would be one user."""
    ids = _strings(values)
    is_empty = pc.equal(ids, "")
    return pc.if_else(is_empty, None, ids) if is_empty.true_count else ids


def _whole(value: Any, largest: int) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    return (
        int(value) if isinstance(value, (int, float)) and 0 <= value <= largest and value % 1 == 0 else None
    )


def _count(value: Any) -> int | None:
    if isinstance(value, str):
        is_grouped = _GROUPED_DIGITS.fullmatch(value := value.strip())
        value = re.sub(r"\D" if is_grouped else r"[.,]00?$", "", value)
        value = float(value) if _WITH_EXPONENT.fullmatch(value) else value
    return 1 if value is None else _whole(value, MAX_COUNT)


def _results(pages: list[list[_Result] | None], clock: Clock) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The lists of results, their lengths, and which of them have a `created_at` that is no time."""
    sizes = np.array([len(page) if page else 0 for page in pages], np.int32)
    flat = list(chain.from_iterable(filter(None, pages)))
    logged_times = [result.created_at or None for result in flat]
    created_at = read_times(logged_times, clock)
    unreadable = np.zeros(len(pages), bool)
    if created_at.null_count > logged_times.count(None):
        logged = np.array([time is not None for time in logged_times])
        unreadable[np.repeat(np.arange(len(pages)), sizes)[logged & flags(created_at.is_null())]] = True
    height = pa.array([result.height for result in flat], pa.float64())
    fields = [
        _strings([result.id for result in flat]),
        _strings([result.kind or "post" for result in flat]),
        _ids([result.author for result in flat]),
        _strings([result.media for result in flat]),
        _ids([result.media_id for result in flat]),
        pc.if_else(flags(pc.is_finite(height)), height, 1.0),
        created_at.cast(TIMESTAMP),
        _strings([result.source for result in flat]),
        _features([result.features for result in flat]),
    ]
    lists = pa.ListArray.from_arrays(
        offsets_of(sizes),
        pa.StructArray.from_arrays(fields, fields=list(_RESULT_TYPE)),
        EVENT_SCHEMA.field("results").type,
        mask=pa.array([page is None for page in pages], pa.bool_()),
    )
    return lists, sizes, unreadable


def _features(features: list[dict[str, Any] | None]) -> pa.Array:
    """A feature that is null, NaN or infinite is a missing one."""
    given = list(filter(None, features))
    names = list(chain.from_iterable(given))
    values = pa.array(list(chain.from_iterable(map(dict.values, given))), pa.float64())
    if given and names == list(given[0]) * len(given):
        keys = pa.array(list(given[0]), pa.string()).take(np.tile(np.arange(len(given[0])), len(given)))
    else:
        keys = pa.array(names, pa.string())
    sizes = np.fromiter(map(len, given), np.int32, len(given))
    if len(given) < len(features):
        sizes = np.array([len(one) if one else 0 for one in features])
    offsets, finite = offsets_of(sizes), flags(pc.is_finite(values))
    if not finite.all():
        offsets, keys, values = offsets_of(finite)[offsets], keys.filter(finite), values.filter(finite)
    return pa.MapArray.from_arrays(offsets, keys, values, _RESULT_TYPE.field("features").type)
