"""Count searches and users for each minute and query."""

from searchsignals.cli import submit
from searchsignals.logs.counts import count_queries
from searchsignals.runner import JobRun
from searchsignals.tables.logs import EVENTS


def run(job: JobRun) -> None:
    with job.step("count"):
        built = count_queries(job.spark, job.warehouse, job.window)
    job.rows_read(EVENTS, built["events"])
    job.tracker.metrics({"searches": built["searches"], "hours": built["hours"]})
    job.say(f"{built['searches']:,} searches counted, in {built['rows']:,} rows over {built['hours']:,} h")


if __name__ == "__main__":
    submit("count-queries")
