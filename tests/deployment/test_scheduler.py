"""A real scheduler submits to a real cluster, and logs to a real MLflow server."""

import json
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from devtools.airflow import install
from devtools.processes import kill_tree, wait_for
from searchsignals.graph import JOBS
from searchsignals.page.champion import load_champion
from searchsignals.window import DAY, iso
from tests.deployment.helpers import assert_same_tables, drivers, sql, task_logs

pytestmark = pytest.mark.slow

DAYS = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2, 3)]
SECRET = "hunter2-access-key"


def finish(airflow, dag_id, count):
    def states():
        found = [state for (state,) in sql(airflow, f"select state from dag_run where dag_id = '{dag_id}'")]
        return "failed" in found or found.count("success") == count

    wait_for(states, f"{dag_id}; see {airflow.home}", seconds=1500, pause=1)
    assert not sql(airflow, "select 1 from dag_run where state = 'failed'"), task_logs(airflow)[-6000:]


@pytest.fixture(scope="module")
def local(run_job, logs, tmp_path_factory):
    """The same jobs over the same windows, in one local application."""
    warehouse = tmp_path_factory.mktemp("local")
    run_job("ingest", warehouse, logs=logs)
    for day in DAYS:
        for name in ("count-queries", "build-sessions", "fit-forecast", "fit-clicks"):
            run_job(name, warehouse, iso(day + DAY - (JOBS[name].lookback or DAY)), iso(day + DAY))
    return warehouse


@pytest.fixture(scope="module")
def busy_minutes(logs):
    """Two five-minute intervals of the last day, from the peak of its largest burst."""
    import pandas as pd

    bursts = pd.read_csv(logs.parent / "truth/bursts.csv", parse_dates=["peak"])
    late = bursts[bursts.peak.between(DAYS[-1], DAYS[-1] + 0.9 * DAY)]
    start = late.peak[late.searches.idxmax()].floor("5min")
    return [iso(start + pd.Timedelta(minutes=minutes)) for minutes in (0, 5, 10)]


@pytest.fixture(scope="module")
def scheduled(tmp_path_factory, logs, cluster, bundle, mlflow_server, busy_minutes):
    home = tmp_path_factory.mktemp("airflow")
    conf = home / "settings.toml"
    conf.write_text(
        f'logs = "{logs}"\nwarehouse = "warehouse"\n'
        f'[airflow]\nspark_properties = "{bundle}/conf/cluster.conf"\nretry_seconds = 0\n'
        f'[spark.conf]\n"spark.hadoop.fs.s3a.access.key" = "{SECRET}"\n'
    )
    airflow = install(
        home,
        conf,
        cluster.master,
        MLFLOW_TRACKING_URI=mlflow_server,
        AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION="false",
        AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE="false",
        AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL="3600",
    )
    with airflow.serving():
        wait_for(lambda: len(sql(airflow, "select 1 from serialized_dag")) == 2, "the DAGs")
        days = ["--from-date", DAYS[0].date(), "--to-date", DAYS[-1].date(), "--max-active-runs", 1]
        airflow.command("backfill", "create", "--dag-id", "searchsignals_ranking", *days)

        wait_for(lambda: list(home.glob("warehouse/_staging/ingest/**/*.*")), "ingest to write", 300, 0.02)
        (driver,) = drivers(conf)
        kill_tree(driver.pid)

        finish(airflow, "searchsignals_ranking", len(DAYS))
        for start in busy_minutes[:2]:
            airflow.command("dags", "trigger", "searchsignals_trends", "--logical-date", start)
        finish(airflow, "searchsignals_trends", 2)
    client = MlflowClient(mlflow_server, mlflow_server)
    runs = client.search_runs([client.get_experiment_by_name("searchsignals").experiment_id])
    return SimpleNamespace(airflow=airflow, warehouse=home / "warehouse", client=client, runs=runs)


def test_the_tables_equal_those_of_local_runs(scheduled, local, run_job, busy_minutes):
    run_job("detect-trends", local, busy_minutes[0], busy_minutes[-1])
    names = ["events", "query_counts", "click_sessions", "judgments", "trends"]
    assert_same_tables(scheduled.warehouse, local, names)


def test_the_killed_driver_is_one_failed_run_and_one_retry(scheduled):
    assert sql(scheduled.airflow, "select task_id from task_instance where try_number > 1") == [("ingest",)]
    unfinished = [
        (run.info.run_name, run.info.status) for run in scheduled.runs if run.info.status != "FINISHED"
    ]
    assert unfinished == [("ingest", "FAILED")]


def test_tasks_and_mlflow_runs_name_each_other(scheduled):
    links = sql(
        scheduled.airflow, "select run_id, task_id, value from xcom where key = '_link_MlflowRunLink'"
    )
    finished = {run.info.run_id: run.data.tags for run in scheduled.runs if run.info.status == "FINISHED"}
    assert len(links) == len(finished) == len(sql(scheduled.airflow, "select 1 from task_instance"))
    for run_id, task_id, link in links:
        tags = finished[re.search(r"/runs/(\w+)", link)[1]]
        assert (tags["airflow.run_id"], tags["airflow.task_id"]) == (run_id, task_id)
        assert tags["code_version"]
        assert tags["outcome"] != "done" or tags["spark.application_id"].startswith("app-")


def test_a_job_with_nothing_to_do_is_skipped_with_its_reason(scheduled):
    outcomes = sql(
        scheduled.airflow,
        "select value from xcom join task_instance using (dag_id, run_id, task_id) "
        "where key = 'outcome' and state = 'skipped' and task_id = 'ingest'",
    )
    assert len(outcomes) == 4
    assert all("new" in json.loads(outcome)["skipped"] for (outcome,) in outcomes)


def test_the_champion_on_the_server_scores_candidates(scheduled, mlflow_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    posts = [{"id": str(score), "features": {"text_score": score}} for score in (-2, 3)]
    scores = load_champion("unused").compose({"candidates": posts})["scores"]
    assert 0 < scores["-2"] < scores["3"] < 1


def test_the_secret_is_in_no_log_and_no_run(scheduled):
    assert "Spark-Submit cmd" in task_logs(scheduled.airflow)
    assert SECRET not in task_logs(scheduled.airflow) + str([run.to_dictionary() for run in scheduled.runs])
