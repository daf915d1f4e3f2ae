"""Every command and Python call, on a tiny input, the demo's size, and ten times that.

The seed and the shape of the logs (start, depth, users, share with results) are not the demo's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path

from benchmarks.harness import in_new_process, measured, print_table
from devtools.airflow import install
from devtools.processes import environment
from searchsignals import clicks
from searchsignals.graph import JOBS
from searchsignals.runner import Runner
from searchsignals.settings.loading import load_settings
from searchsignals.tables.logs import CLICK_SESSIONS
from searchsignals.warehouse import Warehouse

SHAPE = {"seed": 417, "start": "2026-08-13T05:00:00Z", "depth": 12, "users": "cascade", "results_share": 0.25}
# Days and searches a minute.
SIZES = {"tiny": (0.2, 5), "demo": (5, 36), "tenfold": (5, 360)}
REQUEST = {"query": "x", "candidates": [{"id": f"p{n}", "features": {"likes": n}} for n in range(200)]}
Timings = Iterator[tuple[str, str]]


def _timed(command: list[object], folder: Path, stdin: str = "", env: dict | None = None) -> str:
    with measured(memory=True, own_memory=False) as cost:
        done = subprocess.run(
            list(map(str, command)),
            cwd=folder,
            env=env or environment(),
            input=stdin,
            text=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
    if done.returncode not in (0, 2):
        raise RuntimeError(done.stderr[-3000:])
    return "refused" if done.returncode else f"{cost.seconds:.1f} s, {cost.peak_mb / 1000:.2f} GB"


def _job_options(name: str, warehouse: str) -> list[object]:
    return ["--warehouse", warehouse, *(["--logs", "logs"] if JOBS[name].reads_logs else [])]


def through_command(folder: Path) -> Timings:
    for name in JOBS:
        yield name, _timed(["searchsignals", name, *_job_options(name, "warehouse")], folder)
    for line in (
        "--help",
        "ingest --logs logs",
        "show trends",
        "show query_counts --jsonl",
        "show click_sessions --csv",
        "export judgments --to qrels --out qrels",
        "export ranker --to opensearch --out ranker.json",
        "rank",
        "bundle",
        "watch --logs logs --cycles 1",
    ):
        label = "ingest, with nothing new" if line.startswith("ingest") else line.partition(" --out")[0]
        yield label, _timed(["searchsignals", *line.split()], folder, json.dumps(REQUEST))


def through_spark_submit(folder: Path) -> Timings:
    for name, job in JOBS.items():
        script = files("searchsignals.jobs") / f"{job.identifier}.py"
        command = ["spark-submit", "--driver-memory", "4g", script, *_job_options(name, "submitted")]
        yield name, _timed(command, folder)


def through_dag(folder: Path) -> Timings:
    """The logs' last whole day, then five minutes of it. `dags test` runs one task at a time."""
    (conf := folder / "dag.toml").write_text('logs = "logs"\nwarehouse = "scheduled"\n')
    (home := folder / "airflow").mkdir()
    airflow = install(home, conf, "local[*]")
    days = sorted(path.name.removeprefix("search-")[:10] for path in folder.glob("logs/search/search-*"))
    day = days[-2:][0]
    for dag, date in (("searchsignals_ranking", day), ("searchsignals_trends", f"{day}T07:00:00Z")):
        yield dag, _timed(["airflow", "dags", "test", dag, date], folder, env=airflow.env)


def through_python(folder: Path) -> Timings:
    """A JVM outlives its Spark application, and would count in later peaks. So each part has a process."""
    for part in (_jobs_in_one_application, _click_model):
        yield from in_new_process(part, folder).items()


def _call(cells: dict[str, str], label: str, call):
    with measured(memory=True) as cost:
        result = call()
    cells[label] = f"{cost.seconds:.1f} s, {cost.peak_mb / 1000:.2f} GB"
    return result


def _jobs_in_one_application(folder: Path) -> dict[str, str]:
    settings = load_settings(values={"logs": str(folder / "logs"), "warehouse": str(folder / "python")})
    cells: dict[str, str] = {}
    with Runner(settings) as runner, open(os.devnull, "w") as null, redirect_stdout(null):
        _call(cells, "start Spark and MLflow", lambda: (runner.tracking, runner.spark.session()))
        for name in JOBS:
            _call(cells, f"Runner.run({name})", lambda name=name: runner.run(name))
    return cells


def _click_model(folder: Path) -> dict[str, str]:
    columns, cells = ["query", "result_ids", "clicked"], {}
    pages = Warehouse(folder / "python").read_arrow(CLICK_SESSIONS, columns=columns).to_pandas()
    model = _call(cells, "clicks.fit", lambda: clicks.fit(pages))
    _call(cells, "model.judgments", lambda: model.judgments)
    _call(cells, "model.predict", lambda: model.predict(pages))
    return cells


INTERFACES = {
    "command": through_command,
    "spark-submit": through_spark_submit,
    "dag": through_dag,
    "python": through_python,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--quick", action="store_true", help="only the tiny input")
    options = parser.parse_args()
    sizes = ["tiny"] if options.quick else options.sizes
    cells: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            shape = SHAPE | dict(zip(("days", "searches_per_minute"), SIZES[size], strict=True))
            settings = [f"--set=simulate.{key}={value}" for key, value in shape.items()]
            simulate = ["searchsignals", "simulate", "--out", ".", *settings]
            cells["command"]["simulate"][size] = _timed(simulate, Path(scratch))
            for interface in options.through:
                for label, cell in INTERFACES[interface](Path(scratch)):
                    cells[interface][label][size] = cell
                    print(size, interface, label, cell, file=sys.stderr)
    for interface, rows in cells.items():
        print_table([interface, *sizes], ([f"`{label}`", *row.values()] for label, row in rows.items()))


if __name__ == "__main__":
    main()
