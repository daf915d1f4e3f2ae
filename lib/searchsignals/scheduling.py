"""Airflow DAGs from the job graph. Neither Spark nor MLflow is imported here."""

import json
import os
import tempfile
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, BaseHook, BaseOperatorLink, Context, CronDataIntervalTimetable
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from searchsignals.graph import CADENCES, JOBS, Cadence, Job, scheduled_window, upstream
from searchsignals.settings import Settings
from searchsignals.settings.loading import load_settings
from searchsignals.tracking.provenance import AIRFLOW_VARIABLES
from searchsignals.window import iso

CONF_VARIABLE = "SEARCHSIGNALS_CONF"


class MlflowRunLink(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.outcome.get("mlflow_url", "")


class JobOperator(SparkSubmitOperator):
    """Submits one job. It is skipped when the job had nothing to do, and not retried on bad input."""

    operator_extra_links = (MlflowRunLink(),)

    def __init__(self, *, spark_connection: str, **kwargs: Any) -> None:
        super().__init__(conn_id=spark_connection, **kwargs)
        self.spark_connection = spark_connection
        self.outcome: dict[str, Any] = {}

    def execute(self, context: Context) -> None:
        self._check_setup()
        task = context["ti"]
        origin = (task.dag_id, task.run_id, task.task_id, task.try_number)
        self.env_vars = dict(zip(AIRFLOW_VARIABLES.values(), map(str, origin), strict=True))
        with tempfile.NamedTemporaryFile(suffix=".json") as report:
            self.application_args = [*(self.application_args or []), "--outcome", report.name]
            try:
                super().execute(context)
            finally:
                self.outcome = json.loads(Path(report.name).read_text() or "{}")
                task.xcom_push("outcome", self.outcome)
                if self.outcome.get("refused"):
                    raise AirflowFailException(self.outcome["refused"])
        if self.outcome.get("skipped"):
            raise AirflowSkipException(self.outcome["skipped"])

    def _check_setup(self) -> None:
        if not os.environ.get(CONF_VARIABLE):
            raise AirflowFailException(
                f"{CONF_VARIABLE} is not set; point it at a settings file that has `logs` and `warehouse`"
            )
        try:
            # Left to itself, the Spark provider would submit to YARN.
            BaseHook.get_connection(self.spark_connection)
        except AirflowNotFoundException:
            raise AirflowFailException(
                f"Airflow has no connection {self.spark_connection!r}; add one of type spark "
                "whose host is the master, such as local[*] or spark://HOST:7077"
            ) from None


def build_dag(name: str) -> DAG:
    """The DAG `searchsignals_NAME`, with a task for each job of that cadence."""
    cadence, conf = CADENCES[name], os.environ.get(CONF_VARIABLE)
    settings = load_settings(conf)

    def window_options(job: str, run: Any) -> tuple[str, str]:
        window = scheduled_window(JOBS[job], cadence, run.logical_date, run.run_after, datetime.now(UTC))
        return iso(window.low), iso(window.high)

    with DAG(
        f"searchsignals_{name}",
        description=cadence.summary,
        doc_md=f"{cadence.summary} A run covers the interval that holds its logical date, or with no date "
        "the last complete one. A skipped task had nothing to do: its log and its `outcome` XCom say why.",
        schedule=CronDataIntervalTimetable(cadence.cron, timezone="UTC"),
        start_date=datetime(2000, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        tags={"searchsignals"},
        user_defined_macros={"window": window_options},
    ) as dag:
        jobs = [job for job in JOBS.values() if name in job.cadences]
        tasks = {job: _task(job, cadence, settings, conf) for job in jobs}
        for job, task in tasks.items():
            task.set_upstream([tasks[earlier] for earlier in upstream(job, jobs)])
    return dag


def _task(job: Job, cadence: Cadence, settings: Settings, conf: str | None) -> JobOperator:
    airflow = settings.airflow
    arguments = ["--conf", str(Path(conf).absolute())] if conf else []
    if not job.reads_logs:
        window = f"window('{job.name}', dag_run)"
        arguments += ["--start", f"{{{{ {window}[0] }}}}", "--end", f"{{{{ {window}[1] }}}}"]
    return JobOperator(
        task_id=job.identifier,
        name=f"searchsignals {job.name}",
        application=str(files("searchsignals.jobs") / f"{job.identifier}.py"),
        application_args=arguments,
        spark_connection=airflow.spark_connection,
        properties_file=airflow.spark_properties,
        # On the command line it would override the properties file.
        driver_memory=None if airflow.spark_properties else settings.spark.driver_memory,
        retries=airflow.retries,
        retry_delay=timedelta(seconds=airflow.retry_seconds),
        execution_timeout=timedelta(minutes=getattr(airflow, f"{cadence.name}_timeout_minutes")),
        trigger_rule="none_failed",
        outlets=[Asset(name=f"searchsignals.{output}") for output in job.writes],
        doc_md=_task_doc(job),
    )


def _task_doc(job: Job) -> str:
    lookback = (
        f"the {job.lookback.days} days up to the end of the interval" if job.lookback else "the interval"
    )
    window = "whatever is new in the logs" if job.reads_logs else lookback
    facts = {"Covers": window, "Reads": ", ".join(job.reads), "Writes": ", ".join(job.writes)}
    return "\n".join([job.summary, "", *(f"- {label}: {text}" for label, text in facts.items() if text)])
