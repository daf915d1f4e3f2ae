"""Read new log lines into events, and bad ones into rejects."""

from searchsignals.cli import submit
from searchsignals.logs.ingest import find_logs, ingest
from searchsignals.runner import JobRun


def run(job: JobRun) -> None:
    find_logs(job.settings, lambda: job.spark)  # A wrong path or format need not wait for the JVM.
    with job.step("read logs"):
        audit = ingest(job.spark, job.warehouse, job.settings)
    job.rows_read("logs", audit.lines)
    job.tracker.metrics(audit.metrics())
    headline, *details = audit.sentences()
    job.say(headline, headline=True)
    job.say("\n".join(details))


if __name__ == "__main__":
    submit("ingest")
