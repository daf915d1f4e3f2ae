"""The backtest's tables and figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from searchsignals.plots import figure
from searchsignals.trends.autoregression import Autoregression
from searchsignals.trends.backtest import LONGEST_LIST, METRICS, YARDSTICK, Listing, Tally
from searchsignals.trends.clock import HOUR, time_of, times_of
from searchsignals.trends.counts import Counts
from searchsignals.trends.detector import LIST_LENGTH
from searchsignals.trends.scorers import SCORERS
from searchsignals.trends.study import GOOD_ERROR

COLOURS = {scorer: f"C{number}" for number, scorer in enumerate(SCORERS)}
EVENT_MARGIN_MINUTES = 90
EVENTS_A_FIGURE = 12
SHOWN_HOUR = 18


def listings(events: pd.DataFrame, tallies: Mapping[Listing, Tally]) -> pd.DataFrame:
    """For each event and scorer, the minute at which the published list first held it, or NaN."""

    def listed(listing: Listing) -> pd.Series:
        first = tallies[listing].listed(events.index)[:, LIST_LENGTH - 1]
        return pd.Series(first, events.index).replace(np.inf, np.nan)

    found = {scorer: listed((scorer, always_full)) for scorer, always_full in tallies if not always_full}
    return pd.concat(
        events.assign(scorer=scorer, listed=minute, gain_minutes=listed(YARDSTICK) - minute)
        for scorer, minute in found.items()
    )


def with_times(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: times_of(rows[name]) for name in ("onset", "end", "listed")})


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Each scorer's top ten as published, with the precision of its always-full list beside."""
    ten = results[results["k"] == LIST_LENGTH].set_index("scorer")
    published, full = ten[~ten["always_full"]], ten[ten["always_full"]]
    return published.drop(columns=["k", "always_full"]).assign(precision_always_full=full["precision"])


def yardstick_holds_everything(results: pd.DataFrame) -> bool:
    """Whether a longer always-full list finds hardly any more queries to hold."""
    length = results.set_index(["scorer", "always_full", "k"])["mean_length"]
    return length[*YARDSTICK, LONGEST_LIST] < LIST_LENGTH + 1


def headline(best: pd.Series, events: int) -> str:
    """One row of `summary` in words."""
    if np.isnan(gain := best["gain_minutes"]):
        return f"{best.name} listed {best['recall']:.0%} of {events} events"
    return (
        f"{best.name} listed {best['recall']:.0%} of {events} events, {abs(gain):.1f} minutes "
        f"{'earlier' if gain >= 0 else 'later'} than the baseline (95% interval of the gain "
        f"{best['gain_minutes_low']:.1f} to {best['gain_minutes_high']:.1f}), "
        f"with precision {best['precision']:.2f}"
    )


def metrics_figure(results: pd.DataFrame) -> Figure:
    drawn, axes = figure(2, len(METRICS), size=(15, 6), sharex=True)
    for (always_full, scorer), rows in results.groupby(["always_full", "scorer"], sort=False):
        for axis, name in zip(axes[int(always_full)], METRICS, strict=True):
            axis.plot(rows["k"], rows[name], color=COLOURS[scorer], label=scorer)
            axis.fill_between(
                rows["k"], rows[f"{name}_low"], rows[f"{name}_high"], color=COLOURS[scorer], alpha=0.1
            )
    for top, bottom, name in zip(*axes, METRICS, strict=True):
        top.set_title(name.replace("_", " "))
        bottom.set(xlabel="length of the list, k", xticks=[1, 5, 10, 15, 20])
    axes[0, 0].set_ylabel("as published")
    axes[1, 0].set_ylabel("always full")
    axes[0, 0].legend()
    return _in_grid(drawn, left=0.06, bottom=0.09, top=0.94, hspace=0.1)


def window_figure(study: pd.DataFrame) -> Figure:
    drawn, axis = figure()
    for name in ("per_hour", "single"):
        axis.plot(study["window_minutes"], 100 * study[name], ".-", label=f"{name.replace('_', '-')} model")
    axis.set(xlabel="minutes of counts in the window", ylabel=f"% of predictions within {GOOD_ERROR:.0%}")
    axis.legend()
    return drawn


def coefficients_figure(model: Autoregression) -> Figure:
    drawn, axis = figure()
    minutes = -np.arange(1, len(model.single) + 1)
    axis.plot(minutes, model.hourly[SHOWN_HOUR], ".-", label=f"{SHOWN_HOUR}:00 to {SHOWN_HOUR + 1}:00")
    axis.plot(minutes, model.single, label="single model")
    axis.set(xlabel="minute before the forecast", ylabel="coefficient")
    axis.legend()
    return drawn


def _draw_event(axis: Any, counts: Counts, event: Any, listed: pd.Series) -> None:
    end = min(int(np.nanmax([event.onset + 2 * HOUR, *listed])) + HOUR, event.end + EVENT_MARGIN_MINUTES)
    series = counts.series[counts.queries.get_indexer([event.query]), event.onset - HOUR : end].toarray()[0]
    axis.stairs(series, np.arange(len(series) + 1) - HOUR, fill=True, color="0.75")
    # Each line stops at its own height, so that those of one minute all show.
    for level, (scorer, minute) in enumerate(listed.items()):
        style = {"color": COLOURS[scorer], "label": scorer, "marker": "o", "markevery": [1], "markersize": 4}
        axis.axvline(minute - event.onset, ymax=0.95 - 0.08 * level, linewidth=1, **style)
    axis.set_title(f"{event.query[:40]}, {time_of(event.onset):%b %d %H:%M} UTC", fontsize=9)


def event_figures(counts: Counts, events: pd.DataFrame, listed: pd.DataFrame) -> list[Figure]:
    """A panel for each event, from before its onset to after the last scorer listed it."""
    figures = []
    for first in range(0, len(events), EVENTS_A_FIGURE):
        page = events[first : first + EVENTS_A_FIGURE]
        rows = -(-len(page) // 3)
        drawn, axes = figure(rows, 3, size=(13, 2.4 * rows + 0.8), squeeze=False)
        for axis, event in zip(axes.flat, page.itertuples(), strict=False):
            _draw_event(axis, counts, event, listed.loc[[event.Index]].set_index("scorer")["listed"])
        for axis in axes.flat[len(page) :]:
            axis.remove()
        axes[0, 0].legend()
        drawn.supxlabel("minutes after the onset")
        drawn.supylabel("searches a minute")
        margin = 0.7 / drawn.get_figheight()
        figures.append(_in_grid(drawn, left=0.07, bottom=margin, top=1 - margin / 2, hspace=0.35))
    return figures


def _in_grid(drawn: Figure, **margins: float) -> Figure:
    """Fixed margins. Solving a layout would draw each of the many panels twice more."""
    drawn.set_layout_engine(None)
    drawn.subplots_adjust(right=0.99, **margins)
    return drawn
