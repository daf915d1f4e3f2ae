"""Which midnights need a fit, and which minutes need a list."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import pyarrow.compute as pc

from searchsignals.errors import Skipped
from searchsignals.settings import Settings
from searchsignals.tables.logs import QUERY_COUNTS
from searchsignals.tables.trends import FORECASTERS, TRENDS
from searchsignals.trends.clock import DAY, HOUR, Span, minute_of, span_of, split_days, time_of, window_of
from searchsignals.trends.scorers import available
from searchsignals.trends.signals import MEMORY_MINUTES, Rules
from searchsignals.trends.store import forecasters_by_day
from searchsignals.trends.training import Forecasters
from searchsignals.warehouse import Warehouse, layout
from searchsignals.warehouse.backlog import Backlog
from searchsignals.window import MINUTE, Window, intersect, iso, merge, subtract


def rules_of(settings: Settings) -> Rules:
    return Rules(settings.timezone, settings.min_users, settings.trends.min_share)


def last_list_minute(warehouse: Warehouse) -> int:
    """The minute after the last count: the latest whose list the counts can speak for."""
    if not (partitions := warehouse.partitions(QUERY_COUNTS)):
        raise Skipped("there are no query counts; run ingest and count-queries first")
    minutes = warehouse.read_arrow(QUERY_COUNTS, layout.span_of(partitions[-1]), ["minute"])["minute"]
    return minute_of(pc.max(minutes).as_py()) + 1


def closed(warehouse: Warehouse, window: Window) -> Window:
    """The window in whole minutes, an open end being that of the counts."""
    last = last_list_minute(warehouse)
    return window_of(span_of(Window(window.low, window.end or time_of(last + 1))))


def days_with_counts(warehouse: Warehouse, spans: list[Window]) -> list[Span]:
    """Some spans cut at midnights, less the pieces with no count in or just before them."""
    hour = HOUR * MINUTE
    partitions = warehouse.partitions(QUERY_COUNTS, [span.widen(before=hour) for span in spans])
    live = merge(layout.span_of(name).widen(after=hour) for name in partitions)
    days = intersect(spans, [span.align(DAY * MINUTE) for span in live])
    pieces = [piece for span in days for piece in split_days(*span_of(span))]
    return [piece for piece in pieces if any(map(window_of(piece).overlaps, live))]


def stale_fits(warehouse: Warehouse, window: Window, settings: Settings) -> dict[int, str]:
    """The midnights after the window's start, up to its end, whose counts or settings are new.

    Each comes with the note to remember under its ISO time once it is fitted.
    """
    start, end = span_of(closed(warehouse, window))
    last = end if window.end else end - 1
    versions: dict[int, int] = {}
    for name, version in warehouse.header(QUERY_COUNTS)["changed"].items():
        day = span_of(layout.span_of(name))[0] // DAY
        versions[day] = max(version, versions.get(day, 0))
    days_read = settings.trends.training_days + MEMORY_MINUTES // DAY + 1
    recipe = f"{rules_of(settings)} {settings.trends.training_days} days"
    notes = {
        (day + 1) * DAY: f"{recipe} {max(versions.get(day - back, 0) for back in range(days_read))}"
        for day in sorted(versions)
        if min(start // DAY * DAY, last // DAY * DAY - DAY) < (day + 1) * DAY <= last
    }
    if not notes:
        raise Skipped("forecasters are fitted at midnight UTC, and no day of counts in the window has ended")
    done = warehouse.state(FORECASTERS)
    return {midnight: note for midnight, note in notes.items() if done.get(iso(time_of(midnight))) != note}


@dataclass(frozen=True)
class StaleLists:
    """The minutes to list, and the state to remember with them."""

    backlog: Backlog
    state: dict[str, Any]


def stale_lists(warehouse: Warehouse, window: Window, settings: Settings) -> StaleLists:
    """The window's minutes not yet listed under these settings, and those that new counts or models bear on.

    Other settings do not reach outside the window: trying a scorer on one day leaves the rest as published.
    """
    window = closed(warehouse, window)
    backlog = warehouse.backlog(TRENDS, QUERY_COUNTS, window, after=timedelta(minutes=MEMORY_MINUTES))
    recipe, state = f"{rules_of(settings)} {settings.trends.scorer}", warehouse.state(TRENDS)
    listed = [Window.parse(*span) for span in state["listed"]] if state.get("recipe") == recipe else []
    fits = warehouse.header(FORECASTERS)
    refitted = [
        Window(layout.fit_of(name)) for name, at in fits["changed"].items() if at > state.get("fits", 0)
    ]
    spans = merge([*backlog.spans, *subtract([window], listed), *intersect(refitted, listed)])
    listed = merge([*listed, window])
    state = {"recipe": recipe, "listed": [[iso(s.low), iso(s.high)] for s in listed], "fits": fits["version"]}
    return StaleLists(replace(backlog, spans=spans), state)


def backtest_days(warehouse: Warehouse, window: Window) -> tuple[list[Span], dict[int, Forecasters]]:
    """The window's days on which the most scorers have a model, and those models."""
    counted = Window(None, time_of(last_list_minute(warehouse)))
    spans = days_with_counts(warehouse, [window & counted])
    if not spans:
        raise Skipped(f"there are no query counts from {window}")
    forecasters = forecasters_by_day(warehouse, [start for start, _ in spans])
    best = available(forecasters[max(forecasters)])
    return [span for span in spans if available(forecasters[span[0] // DAY]) == best], forecasters
