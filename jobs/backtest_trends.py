"""Compare the trend scorers on past days, each scored by models fitted before it."""

import pandas as pd
import pyarrow as pa

from searchsignals.cli import submit
from searchsignals.errors import Skipped
from searchsignals.runner import JobRun
from searchsignals.tables.logs import QUERY_COUNTS
from searchsignals.tables.trends import TREND_BACKTEST, TREND_EVENTS
from searchsignals.trends import passes, report
from searchsignals.trends.backtest import METRICS, compared, metrics
from searchsignals.trends.clock import time_of, window_of
from searchsignals.trends.distributed import History
from searchsignals.trends.known import read_known_events
from searchsignals.trends.schedule import backtest_days, rules_of
from searchsignals.trends.scorers import serving
from searchsignals.trends.study import STUDIED_EVENTS, window_study
from searchsignals.trends.training import Forecasters


def run(job: JobRun) -> None:
    settings, path = job.settings.trends, job.settings.trends.known_events
    known = read_known_events(path, job.settings.timezone) if path else None
    spans, forecasters = backtest_days(job.warehouse, job.window)
    start, end, latest = spans[0][0], spans[-1][1], forecasters[max(forecasters)]
    history = History(job.spark, job.warehouse, rules_of(job.settings))
    with job.step("find events"):
        traffic, rows_read = history.traffic(passes.warmed(passes.around(spans)))
        days = passes.Days(spans, forecasters, traffic)
        found = passes.find_events(history, days, settings.event_searches) if known is None else known
        events = passes.shareable_events(history, found)
    job.rows_read(QUERY_COUNTS, rows_read)
    judged = events[events["onset"].between(start, end - 1)]
    if hidden := found["onset"].between(start, end - 1).sum() - len(judged):
        job.say(f"Left out {hidden} events that fewer than {job.settings.min_users} people searched")
    if judged.empty:
        raise Skipped(
            f"no event began from {window_of((start, end))}; see trends.event_searches and known_events"
        )

    with job.step("score"):
        tallies = passes.tally_days(history, days, events, compared(latest))
        results, listed = metrics(tallies, judged), report.listings(judged, tallies)
    with job.warehouse.commit() as commit:
        for table, rows in ((TREND_BACKTEST, results), (TREND_EVENTS, report.with_times(listed))):
            commit.replace_fit(table, pa.Table.from_pandas(rows), time_of(end))

    summary = report.summary(results)
    job.tracker.metrics({"events": len(judged), **{".".join(key): v for key, v in summary.stack().items()}})
    job.tracker.table(results, "metrics.html")
    job.tracker.table(report.with_times(listed), "events.html")
    job.say(f"Top 10 on {len(judged)} events from {window_of((start, end))}:")
    shown = summary[[*METRICS, "mean_length", "precision_always_full"]]
    job.say(shown.rename_axis(None).to_string(float_format="{:.2f}".format, na_rep="-"))
    job.say(report.headline(summary.loc[serving(settings.scorer, latest)], len(judged)), headline=True)
    if report.yardstick_holds_everything(results):
        job.say("The log has so few queries that an always-full baseline lists them all: gain says little")
    with job.step("draw"):
        job.tracker.figure(report.metrics_figure(results), "metrics_by_k.png")
        _draw_events(job, history, judged.nlargest(STUDIED_EVENTS, "people"), listed, latest, end)


def _draw_events(
    job: JobRun, history: History, events: pd.DataFrame, listed: pd.DataFrame, latest: Forecasters, end: int
) -> None:
    counts = passes.event_counts(history, events, report.EVENT_MARGIN_MINUTES)
    plotted = events[: job.settings.trends.plotted_events]
    for page, figure in enumerate(report.event_figures(counts, plotted, listed), 1):
        job.tracker.figure(figure, f"events_{page}.png")
    if len(study := window_study(counts, events, end, job.settings.timezone)):
        job.tracker.figure(report.window_figure(study), "forecast_by_window.png")
    if latest.autoregression:
        job.tracker.figure(report.coefficients_figure(latest.autoregression), "coefficients.png")


if __name__ == "__main__":
    submit("backtest-trends")
