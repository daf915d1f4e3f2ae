"""List the trending queries of each minute."""

from collections import Counter
from dataclasses import replace

from searchsignals.cli import submit
from searchsignals.errors import Skipped
from searchsignals.runner import JobRun
from searchsignals.tables.logs import QUERY_COUNTS
from searchsignals.tables.trends import TRENDS
from searchsignals.trends.clock import DAY, window_of
from searchsignals.trends.distributed import History
from searchsignals.trends.passes import Days, find_lists, warmed
from searchsignals.trends.schedule import days_with_counts, rules_of, stale_lists
from searchsignals.trends.scorers import serving
from searchsignals.trends.store import forecasters_by_day, listed_queries


def run(job: JobRun) -> None:
    stale = stale_lists(job.warehouse, job.window, job.settings)
    spans = days_with_counts(job.warehouse, stale.backlog.spans)
    if not spans:
        raise Skipped("the window has no counts that are not listed already")
    scorer, windows = job.settings.trends.scorer, [window_of(span) for span in spans]
    forecasters = forecasters_by_day(job.warehouse, [start for start, _ in spans])
    with job.step("score"), job.warehouse.commit() as commit:
        history = History(job.spark, job.warehouse, rules_of(job.settings))
        traffic, rows_read = history.traffic(warmed(spans))
        lists = find_lists(history, Days(spans, forecasters, traffic), scorer)
        commit.replace(TRENDS, lists, replace(stale.backlog, spans=windows), arranged=True)
        commit.remember(TRENDS, stale.state)
    job.rows_read(QUERY_COUNTS, rows_read)

    minutes: Counter[str] = Counter()
    for start, end in spans:
        minutes[serving(scorer, forecasters[start // DAY])] += end - start
    queries = listed_queries(job.warehouse, windows)
    job.tracker.metrics({"trends": len(queries), **{f"minutes.{name}": n for name, n in minutes.items()}})
    job.say("Scored " + ", ".join(f"{count:,} minutes with {name}" for name, count in minutes.items()))
    largest = ", ".join(f'"{query}"' for query in queries[:3])
    job.say(
        f"Queries that trended: {len(queries):,}, led by {largest}" if queries else "Nothing trended", True
    )


if __name__ == "__main__":
    submit("detect-trends")
