"""The jobs, declared once. The command line, `run` and the DAGs all derive from this."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from searchsignals.window import DAY, MINUTE, Window, floor


@dataclass(frozen=True)
class Cadence:
    """A DAG. Its cron schedule, in UTC, fires once a period."""

    name: str
    summary: str
    cron: str
    period: timedelta


CADENCES = {
    cadence.name: cadence
    for cadence in (
        Cadence("trends", "Keeps the list of trending queries fresh.", "*/5 * * * *", 5 * MINUTE),
        Cadence("ranking", "Fits the day's click models, ranker and forecasters.", "0 0 * * *", DAY),
    )
}


@dataclass(frozen=True)
class Job:
    """A Spark job.

    `cadences` names the DAGs that run it. A scheduled run's window ends with its data interval and starts
    `lookback` before that end; with no look-back it is the interval. A job that `reads_logs` has no window.
    """

    name: str
    summary: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    cadences: tuple[str, ...]
    lookback: timedelta | None = None
    reads_logs: bool = False

    @property
    def identifier(self) -> str:
        """The name of its script and of its Airflow task."""
        return self.name.replace("-", "_")


_TRAINING = timedelta(days=14)

JOBS: dict[str, Job] = {
    job.name: job
    for job in (
        Job(
            "ingest",
            "Read new log lines into events, and bad ones into rejects.",
            reads=(),
            writes=("events", "duplicates", "rejects"),
            cadences=("trends", "ranking"),
            reads_logs=True,
        ),
        Job(
            "count-queries",
            "Count searches and users for each minute and query.",
            reads=("events",),
            writes=("query_counts",),
            cadences=("trends", "ranking"),
            lookback=2 * _TRAINING,
        ),
        Job(
            "build-sessions",
            "Join each search to its clicks and engagements.",
            reads=("events",),
            writes=("click_sessions",),
            cadences=("ranking",),
            lookback=_TRAINING,
        ),
        Job(
            "fit-forecast",
            "Fit the forecasters of query counts, walking forward.",
            reads=("events", "query_counts"),
            writes=("forecasters",),
            cadences=("ranking",),
        ),
        Job(
            "detect-trends",
            "List the trending queries of each minute.",
            reads=("events", "query_counts", "forecasters"),
            writes=("trends",),
            cadences=("trends",),
        ),
        Job(
            "backtest-trends",
            "Compare the trend scorers on past days.",
            reads=("events", "query_counts", "forecasters"),
            writes=("trend_backtest", "trend_events"),
            cadences=("ranking",),
            lookback=timedelta(days=7),
        ),
        Job(
            "fit-clicks",
            "Fit the click models, for judgments and propensities.",
            reads=("click_sessions",),
            writes=("click_models", "judgments"),
            cadences=("ranking",),
            lookback=_TRAINING,
        ),
        Job(
            "train-ranker",
            "Train, evaluate and register the engagement ranker.",
            reads=("events", "click_sessions", "click_models"),
            writes=(),
            cadences=("ranking",),
            lookback=_TRAINING,
        ),
        Job(
            "analyze-experiment",
            "Compare the logged A/B buckets.",
            reads=("events", "click_sessions"),
            writes=("experiments",),
            cadences=(),
        ),
    )
}

# What `run` does, in order: all that some DAG schedules.
PIPELINE = tuple(job for job in JOBS.values() if job.cadences)


def writers(job: Job, among: list[Job]) -> list[Job]:
    """The other jobs that write what `job` reads."""
    return [other for other in among if other != job and set(other.writes) & set(job.reads)]


def upstream(job: Job, among: list[Job]) -> list[Job]:
    """The jobs that `job` waits for, leaving out those that it waits for through another."""
    direct = writers(job, among)
    return [one for one in direct if not any(one in writers(other, among) for other in direct)]


def scheduled_window(
    job: Job, cadence: Cadence, logical_date: datetime | None, due: datetime, now: datetime
) -> Window:
    """The window of a job in a DAG run that was due at `due`.

    Airflow gives a run by hand an interval that ignores its date, or none. So the interval is always the
    one that holds the logical date, and the last complete one if there is no date or it is still going on.
    """
    end = floor(logical_date, cadence.period) + cadence.period if logical_date else None
    if not end or end > now:
        end = floor(min(due, now), cadence.period)
    return Window(end - (job.lookback or cadence.period), end)
