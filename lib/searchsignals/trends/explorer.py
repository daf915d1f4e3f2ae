"""One day of a warehouse under every scorer, for looking at a query at a time."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from searchsignals.errors import UserError
from searchsignals.plots import figure
from searchsignals.settings import Settings
from searchsignals.spark import SparkStarter
from searchsignals.trends.backtest import compared
from searchsignals.trends.clock import DAY, HOUR, Span, time_of, times_of
from searchsignals.trends.counts import Counts
from searchsignals.trends.detector import contenders, score, top
from searchsignals.trends.distributed import History
from searchsignals.trends.passes import gather
from searchsignals.trends.report import COLOURS
from searchsignals.trends.schedule import last_list_minute, rules_of
from searchsignals.trends.store import forecasters_by_day
from searchsignals.warehouse import Warehouse
from searchsignals.window import EPOCH


@dataclass(frozen=True)
class TrendExplorer:
    """`scores` has a row for each scorer, query and minute in contention, with its `rank` if listed."""

    span: Span
    counts: Counts
    scores: pd.DataFrame

    @classmethod
    def load(cls, settings: Settings, day: date | None = None) -> Self:
        """Score a UTC day, by default the last whole one. Spark runs only during this call."""
        starter, rules = SparkStarter(settings.spark), rules_of(settings)
        try:
            warehouse = Warehouse(settings.warehouse, starter.session)
            last = last_list_minute(warehouse)
            start = DAY * ((day - EPOCH.date()).days if day else (last + HOUR) // DAY - 1)
            span = (start, max(start + 1, min(start + DAY, last + 1)))
            counts = gather(History(starter.session(), warehouse, rules), span)
            forecasters = forecasters_by_day(warehouse, [start])[start // DAY]
        finally:
            starter.stop()
        rows = contenders(counts, *span, rules, always_full=True)
        each = [score(counts, rows, scorer, forecasters, rules) for scorer in compared(forecasters)]
        scores = pd.concat(one.merge(top(one, start)[["minute", "query", "rank"]], "left") for one in each)
        scores = scores[scores["minute"] >= start]
        return cls(span, counts, scores.assign(query=counts.queries[scores["query"]]))

    @property
    def first_listed(self) -> pd.DataFrame:
        """When each scorer first listed each query that day, with the queries that began latest last."""
        first = self.scores.dropna(subset="rank").groupby(["query", "scorer"])["minute"].min().unstack()
        first = first.reindex(first.min(axis=1).sort_values(kind="stable").index)
        return first.reindex(columns=self.scores["scorer"].unique()).apply(times_of)

    def plot(self, query: str) -> Figure:
        """The query's counts, each scorer's forecast beside what came, and the minutes on each list."""
        if query not in self.counts.queries:
            raise UserError(
                f"{query!r} was too rare on {time_of(self.span[0]).date()}; choose from first_listed"
            )
        minutes, number = np.arange(*self.span), self.counts.queries.get_indexer([query])
        running = self.counts.running(number, self.span[0], self.span[1] + 1)
        hours = (minutes - self.span[0]) / HOUR
        drawn, (counted, forecast, listed) = figure(
            3, 1, size=(10, 6.5), sharex=True, height_ratios=[3, 3, 1.3]
        )
        counted.fill_between(hours, running.before(0, minutes + 1, 1), step="post", color="0.6", linewidth=0)
        counted.set(title=query, ylabel="searches a minute")
        forecast.plot(hours[:-HOUR], running.before(0, minutes[HOUR:], HOUR), "k", label="what came")
        scorers = list(self.scores["scorer"].unique())
        for level, scorer in enumerate(scorers):
            own = (self.scores["query"] == query) & (self.scores["scorer"] == scorer)
            rows = self.scores[own].set_index("minute").reindex(minutes)
            forecast.plot(hours, rows["predicted_count"], color=COLOURS[scorer], linewidth=0.8, label=scorer)
            listed.fill_between(hours, level - 0.3, level + 0.3, rows["rank"].notna(), color=COLOURS[scorer])
        forecast.set_ylabel("searches in the next hour")
        forecast.legend()
        listed.set_yticks(range(len(scorers)), scorers)
        listed.set(xlabel=f"hour of {time_of(self.span[0]).date()}, UTC", ylabel="listed")
        return drawn
