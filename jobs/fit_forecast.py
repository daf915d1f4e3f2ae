"""Fit the forecasters of query counts at each midnight, on the days before it."""

from searchsignals.cli import submit
from searchsignals.errors import Skipped
from searchsignals.runner import JobRun
from searchsignals.tables.logs import QUERY_COUNTS
from searchsignals.tables.trends import FORECASTERS
from searchsignals.trends.clock import DAY, time_of
from searchsignals.trends.distributed import History
from searchsignals.trends.passes import learn
from searchsignals.trends.schedule import rules_of, stale_fits
from searchsignals.trends.scorers import available
from searchsignals.trends.store import to_rows
from searchsignals.trends.training import MIN_TRENDS_AUTOREGRESSION, fit
from searchsignals.window import iso


def run(job: JobRun) -> None:
    notes = stale_fits(job.warehouse, job.window, job.settings)
    if not notes:
        raise Skipped("every midnight of the window has been fitted on these counts")
    days = job.settings.trends.training_days
    taught_by = {midnight: range(midnight - (days - 1) * DAY, midnight + 1, DAY) for midnight in notes}
    with job.step("learn from each day"):
        history = History(job.spark, job.warehouse, rules_of(job.settings))
        lessons, rows_read = learn(history, sorted(set().union(*taught_by.values())))
    job.rows_read(QUERY_COUNTS, rows_read)

    fitted = []
    with job.step("fit"), job.warehouse.commit() as commit:
        for step, midnight in enumerate(notes):
            taught = [lessons[day] for day in taught_by[midnight]]
            trends, forecasters = sum(each.trends for each in taught), fit(taught)
            job.tracker.metrics(
                {"trends": trends, "examples": sum(len(each.targets) for each in taught)}, step
            )
            if forecasters.autoregression:
                commit.replace_fit(FORECASTERS, to_rows(forecasters), time_of(midnight))
                fitted.append(
                    f"{time_of(midnight).date()}: {', '.join(available(forecasters)[1:])} on {trends} trends"
                )
        done = {iso(time_of(midnight)): note for midnight, note in notes.items()}
        commit.remember(FORECASTERS, job.warehouse.state(FORECASTERS) | done)
    if not fitted:
        raise Skipped(
            f"a forecaster needs {MIN_TRENDS_AUTOREGRESSION} trends in {days} days, and there are fewer"
        )
    job.say(f"Fitted forecasters for {len(fitted)} of {len(notes)} days; for {fitted[-1]}")


if __name__ == "__main__":
    submit("fit-forecast")
