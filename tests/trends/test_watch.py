import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from searchsignals.cli.watch import Watcher, seconds_to_wait
from searchsignals.runner import Runner
from searchsignals.settings.loading import load_settings
from searchsignals.tables.trends import TRENDS
from searchsignals.warehouse import Warehouse
from tests.trends.logs import at, burst, steady


@pytest.mark.parametrize(
    ("began", "now", "wait"), [(61, 70, 51), (100, 110, 11), (61, 135, 0), (120.5, 120.8, 0.2)]
)
def test_cycles_start_a_second_past_the_minute_or_at_once_when_late(began, now, wait):
    assert seconds_to_wait(began, now, 60) == pytest.approx(wait)


@pytest.fixture(scope="module")
def log():
    """Lines around a midnight, with enough trends before it for a model, and where each minute begins."""
    stories = [burst(f"story {n}", at(0, 21, 20 * n), 30, 4) for n in range(3)]
    rows = pd.concat(
        [steady(at(1, 0, 30), 6, 3, start=at(0, 20)), *stories, burst("quake", at(0, 23, 55), 35, 6)]
    )
    searches = (
        rows.sort_values("minute").reset_index(drop=True).pipe(lambda r: r.loc[r.index.repeat(r["users"])])
    )
    lines = [
        json.dumps({"action": "search", "timestamp": minute * 60 + 30, "query": query, "user_id": user})
        + "\n"
        for user, (minute, query) in enumerate(zip(searches["minute"], searches["query"], strict=True))
    ]
    return "".join(lines), lambda minute: len("".join(lines[: searches["minute"].searchsorted(minute)]))


@pytest.fixture(scope="module")
def batch(tmp_path_factory, run_job, log):
    folder = tmp_path_factory.mktemp("batch")
    (folder / "all.jsonl").write_text(log[0])
    for job in ("ingest", "count-queries", "fit-forecast", "detect-trends"):
        run_job(job, folder / "warehouse", logs=folder / "all.jsonl")
    expected = lists_in(folder / "warehouse")
    assert {row["scorer"] for row in expected} == {"baseline", "hourly_ar"}
    return expected


def lists_in(folder):
    return (
        Warehouse(folder).read_arrow(TRENDS).sort_by([(key, "ascending") for key in TRENDS.key]).to_pylist()
    )


def grow(path, text):
    with path.open("a") as file:
        file.write(text[path.stat().st_size :])


def test_a_growing_log_gives_the_lists_of_a_batch_run(tmp_path, spark, log, batch, capsys):
    (text, begins), path = log, tmp_path / "live.jsonl"
    settings = load_settings(values={"logs": str(path), "warehouse": str(tmp_path / "warehouse")})
    with Runner(settings) as runner, runner.group("watch"):
        watcher = Watcher(runner)
        # The second cut is within a line, and within the last minute of the day.
        for size in (0, begins(at(0, 23, 59)) + 200, len(text), len(text)):
            grow(path, text[:size])
            watcher.cycle()
    assert lists_in(tmp_path / "warehouse") == batch
    assert "Trending at 2026-03-03T00:30:00Z: 1. quake" in capsys.readouterr().out

    client = runner.tracking.client
    runs = client.search_runs([runner.tracking.experiment_id], order_by=["start_time"])
    names = ["watch", "ingest", "count-queries", "fit-forecast", "detect-trends"]
    assert [(run.info.run_name, run.info.status) for run in runs] == [(name, "FINISHED") for name in names]
    assert [each.step for each in client.get_metric_history(runs[1].info.run_id, "seconds.total")] == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.slow
def test_watch_resumes_after_a_kill(tmp_path, spark, log, batch):
    (text, begins), path = log, tmp_path / "live.jsonl"
    grow(path, text[: begins(at(0, 23, 57))])
    command = [
        sys.executable,
        "-m",
        "searchsignals",
        "watch",
        "--logs",
        path,
        "--warehouse",
        tmp_path / "warehouse",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as watch:
        scoring = any("[detect-trends]" in line for line in watch.stderr)
        os.killpg(watch.pid, signal.SIGKILL)
    assert scoring
    grow(path, text)
    with Runner(
        load_settings(values={"logs": str(path), "warehouse": str(tmp_path / "warehouse")})
    ) as runner:
        Watcher(runner).cycle()
    assert lists_in(tmp_path / "warehouse") == batch
