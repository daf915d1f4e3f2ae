"""The DAG files, and how their tasks fail, under `airflow dags test`."""

import json
import shutil
import subprocess
import sys

import pytest

from devtools.airflow import DAGS, install
from devtools.processes import wait_for
from searchsignals.tracking.runs import Tracking
from searchsignals.warehouse import Warehouse
from tests.deployment.helpers import drivers, sql

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    shutil.copytree(DAGS, home / "dags")
    return install(home, home / "settings.toml", "local[1]", AIRFLOW__CORE__DAGS_FOLDER=str(home / "dags"))


def fail(airflow, settings, day):
    """Run the daily DAG to its failure. Gives its output and each task's state and tries."""
    (airflow.home / "settings.toml").write_text(settings)
    command = ["airflow", "dags", "test", "searchsignals_ranking", day]
    done = subprocess.run(command, env=airflow.env, capture_output=True, text=True)
    assert done.returncode
    latest = "select run_id from dag_run order by id desc limit 1"
    tasks = sql(airflow, f"select task_id, state, try_number from task_instance where run_id = ({latest})")
    assert {state for task, state, _ in tasks if task != "ingest"} == {"upstream_failed"}
    return done.stdout + done.stderr, next(task[1:] for task in tasks if task[0] == "ingest")


def test_the_files_parse_alone_without_heavy_imports(airflow):
    (airflow.home / "settings.toml").write_text("")
    script = """
import json, runpy, sys
dags = [runpy.run_path(f"dags/searchsignals_{name}.py")["dag"] for name in ("trends", "ranking")]
assert not {"pyspark", "mlflow", "numpy"} & set(sys.modules)
assert all(task.doc_md and task.execution_timeout and task.retries for dag in dags for task in dag.tasks)
print(json.dumps({dag.dag_id: {t.task_id: sorted(t.upstream_task_ids) for t in dag.tasks} for dag in dags}))
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=airflow.env, cwd=airflow.home)
    counting = {"ingest": [], "count_queries": ["ingest"]}
    assert json.loads(output.splitlines()[-1]) == {
        "searchsignals_trends": counting | {"detect_trends": ["count_queries"]},
        "searchsignals_ranking": counting
        | {"fit_forecast": ["count_queries"], "backtest_trends": ["fit_forecast"]}
        | {"build_sessions": ["ingest"], "fit_clicks": ["build_sessions"], "train_ranker": ["fit_clicks"]},
    }


def test_a_missing_log_folder_fails_the_task_and_its_run_at_the_first_try(airflow, tmp_path):
    output, ingest = fail(airflow, f'logs = "{tmp_path}/absent"\nwarehouse = "{tmp_path}"', "2026-03-01")
    assert ingest == ("failed", 1)
    assert f"{tmp_path}/absent" in output
    tracking = Tracking(tmp_path)
    assert [run.info.status for run in tracking.client.search_runs([tracking.experiment_id])] == ["FAILED"]


def test_a_missing_connection_is_named(airflow):
    output, ingest = fail(airflow, '[airflow]\nspark_connection = "elsewhere"', "2026-03-02")
    assert ingest == ("failed", 1)
    assert "Airflow has no connection 'elsewhere'" in output


def test_a_time_out_leaves_no_driver(airflow, tmp_path, logs):
    settings = (
        f'logs = "{logs}"\nwarehouse = "{tmp_path}"\n[airflow]\nretries = 0\nranking_timeout_minutes = 0.15'
    )
    # The job waits for its lock, which is as long as any job can take.
    with Warehouse(tmp_path).writer("ingest"):
        output, ingest = fail(airflow, settings, "2026-03-03")
        wait_for(lambda: not drivers(airflow.home / "settings.toml"), "the driver to end", seconds=10)
    assert ingest == ("failed", 1)
    assert "AirflowTaskTimeout" in output
    assert (tmp_path / "_locks/mlflow").exists() or (tmp_path / "mlflow.db").exists(), "no driver had started"
