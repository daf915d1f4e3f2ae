"""The passes over the history that the jobs make: lessons, lists, events and tallies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from searchsignals.privacy import shareable
from searchsignals.tables.trends import TRENDS
from searchsignals.trends.backtest import CHURN_STEP_MINUTES, Listing, Tally, add_up, tally_scorers
from searchsignals.trends.clock import DAY, HOUR, Span, times_of
from searchsignals.trends.counts import Counts, Traffic
from searchsignals.trends.detector import WARM_UP_MINUTES, detect
from searchsignals.trends.distributed import Block, History
from searchsignals.trends.events import EVENT_REACH_MINUTES, event_searches, event_spans, hindsight_events
from searchsignals.trends.training import Forecasters, Lesson, lesson, lesson_span
from searchsignals.warehouse.layout import arrow_schema


@dataclass(frozen=True)
class Days:
    """Spans within days, each with the models that serve it, and the traffic around them."""

    spans: Sequence[Span]
    forecasters: Mapping[int, Forecasters]
    traffic: Traffic

    def __getitem__(self, number: int) -> tuple[int, int, Forecasters]:
        start, end = self.spans[number]
        return start, end, self.forecasters[start // DAY]


def warmed(spans: Sequence[Span]) -> list[Span]:
    """Spans of lists, with the minutes before them whose signals they draw on."""
    return [(start - WARM_UP_MINUTES - CHURN_STEP_MINUTES, end) for start, end in spans]


def learn(history: History, midnights: Sequence[int]) -> tuple[dict[int, Lesson], int]:
    """The lesson of the day before each midnight, summed on the executors, and the rows of counts read."""
    spans, rules = [lesson_span(midnight) for midnight in midnights], history.rules
    traffic, rows_read = history.traffic([(start, end + HOUR - 1) for start, end in spans])
    blocks = history.signal_blocks(spans, traffic, after=HOUR - 1)
    lessons = history.collect(blocks, traffic, lambda block, counts: lesson(counts, midnights[block], rules))
    return dict(zip(midnights, lessons, strict=True)), rows_read


def find_lists(history: History, days: Days, scorer: str) -> DataFrame:
    """Rows of `trends`, a day to a partition."""
    rules = history.rules

    def lists(block: int, counts: Counts) -> pa.Table:
        start, end, forecasters = days[block]
        rows = detect(counts, start, end, scorer, forecasters, rules)
        rows = rows.assign(minute=times_of(rows["minute"]))
        return pa.Table.from_pandas(rows, arrow_schema(TRENDS), preserve_index=False, nthreads=1)

    return history.map(
        history.signal_blocks(warmed(days.spans), days.traffic), days.traffic, lists, TRENDS.ddl
    )


def around(spans: Sequence[Span]) -> list[Span]:
    """The days in which an event can peak and still reach into some spans."""
    reach = EVENT_REACH_MINUTES // DAY
    days = {start // DAY + shift for start, _ in spans for shift in range(-reach, reach + 1)}
    return [(day * DAY, (day + 1) * DAY) for day in sorted(days)]


def find_events(history: History, days: Days, min_searches: int | None) -> pd.DataFrame:
    """The hindsight events in and around some days."""
    floor = min_searches or event_searches(days.traffic, days.spans)
    blocks = [Block(span, event_spans(*span), floor) for span in around(days.spans)]
    timezone = history.rules.timezone

    def events(block: int, counts: Counts) -> pd.DataFrame:
        return hindsight_events(counts, *blocks[block].span, floor, timezone)

    return pd.concat(history.collect(blocks, days.traffic, events, people=False), ignore_index=True)


def shareable_events(history: History, events: pd.DataFrame) -> pd.DataFrame:
    """The events whose query enough different people searched around then, with that number as `people`."""
    searches = history.within(history.searches, events, HOUR)
    people = shareable(searches, history.rules.min_users, by=("event",)).select("event", "users").toArrow()
    return events.join(
        people.to_pandas().set_index("event")["users"].rename("people"), how="inner"
    ).sort_index()


def tally_days(
    history: History, days: Days, events: pd.DataFrame, scorers: Sequence[str]
) -> dict[Listing, Tally]:
    rules = history.rules

    def tallies(block: int, counts: Counts) -> dict[Listing, Tally]:
        start, end, forecasters = days[block]
        return tally_scorers(counts, start, end, events, scorers, forecasters, rules)

    return add_up(
        history.collect(history.signal_blocks(warmed(days.spans), days.traffic), days.traffic, tallies)
    )


def event_counts(history: History, events: pd.DataFrame, margin_minutes: int) -> Counts:
    """The series of a bounded number of events, with a margin on both sides."""
    rows = history.within(history.counts, events, margin_minutes)
    return Counts.of(rows.select("query", "minute", "users").toArrow().to_pandas().drop_duplicates())


def gather(history: History, span: Span) -> Counts:
    """All that the lists of one span within a day are made from."""
    traffic, _ = history.traffic(warmed([span]))
    return history.collect(history.signal_blocks(warmed([span]), traffic), traffic, lambda _, counts: counts)[
        0
    ]
