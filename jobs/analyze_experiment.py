"""Compare the logged A/B buckets."""

import pyarrow as pa

from searchsignals.cli import submit
from searchsignals.errors import Skipped
from searchsignals.page import experiment, experiment_report
from searchsignals.page.experiment_sums import bucketed_searches, sum_moments
from searchsignals.runner import JobRun
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.tables.page import EXPERIMENTS


def run(job: JobRun) -> None:
    window = job.warehouse.extent(CLICK_SESSIONS, job.window)
    if not window:
        raise Skipped("the window has no click sessions; run ingest and build-sessions first")
    with job.step("summing by user"):
        sessions, events = (
            job.warehouse.read(job.spark, table, window) for table in (CLICK_SESSIONS, EVENTS)
        )
        moments = sum_moments(bucketed_searches(sessions, events))
    rows = experiment.compare(moments, job.settings.experiment)
    job.rows_read(
        "searches", sum(int(moments.total(bucket, experiment.SEARCHES)) for bucket in moments.buckets)
    )

    table = pa.table({name: [row.get(name) for row in rows] for name in EXPERIMENTS.names})
    with job.warehouse.commit() as commit:
        commit.replace_fit(EXPERIMENTS, table, job.window.end or window.high)

    for paragraph in experiment_report.summary(rows, job.settings.experiment.confidence):
        job.say(paragraph)
    for warning in experiment.warnings_for(moments, rows):
        job.say(f"Warning: {warning}.", headline=True)
    job.tracker.metrics(experiment_report.tracked_metrics(rows))
    job.tracker.table(table.to_pandas(), "experiment")
    job.tracker.figure(experiment_report.plot(rows), "changes")


if __name__ == "__main__":
    submit("analyze-experiment")
