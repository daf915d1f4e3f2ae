from datetime import UTC, datetime
from importlib.resources import files

import pytest

from searchsignals.graph import CADENCES, JOBS, PIPELINE, scheduled_window, upstream
from searchsignals.tables import TABLES
from searchsignals.window import Window


def at(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_each_job_has_a_script_and_each_table_a_writer():
    scripts = {script.name for script in files("searchsignals.jobs").iterdir() if script.name[0] != "_"}
    assert scripts == {f"{job.identifier}.py" for job in JOBS.values()}
    assert set(TABLES) <= {table for job in JOBS.values() for table in job.writes}


def test_the_pipeline_runs_writers_before_readers():
    for index, job in enumerate(PIPELINE):
        assert set(upstream(job, list(PIPELINE))) <= set(PIPELINE[:index])


@pytest.mark.parametrize(
    ("logical_date", "due", "end"),
    [
        ("2026-03-02", "2026-03-03", "2026-03-03"),
        ("2026-03-02T15:30", "2026-06-10T09:00", "2026-03-03"),
        (None, "2026-06-10T09:00", "2026-06-10"),
        ("2026-06-10T09:00", "2026-06-10T09:00", "2026-06-10"),
    ],
    ids=["scheduled", "by hand with a date", "by hand without", "by hand for today"],
)
def test_a_daily_run_covers_a_whole_day_that_is_over(logical_date, due, end):
    job = JOBS["fit-clicks"]
    window = scheduled_window(job, CADENCES["ranking"], at(logical_date), at(due), at("2026-06-10T09:01"))
    assert window == Window(at(end) - job.lookback, at(end))
