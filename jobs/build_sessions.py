"""Join each search to its clicks and engagements."""

from searchsignals.cli import submit
from searchsignals.logs.sessions import build_sessions
from searchsignals.runner import JobRun
from searchsignals.tables.logs import EVENTS


def run(job: JobRun) -> None:
    with job.step("join"):
        audit = build_sessions(job.spark, job.warehouse, job.window, job.settings)
    job.rows_read(EVENTS, audit.counts["events"])
    job.tracker.metrics(audit.metrics())
    job.tracker.series("click_rate_by_position", audit.click_rates, first_step=1)
    headline, *details = audit.sentences()
    job.say(headline, headline=True)
    job.say("\n".join(details))


if __name__ == "__main__":
    submit("build-sessions")
