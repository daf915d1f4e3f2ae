"""Settings of the DAGs."""

from pydantic import Field

from searchsignals.settings.section import Section


class AirflowSettings(Section):
    """How the DAGs submit their jobs."""

    spark_connection: str = Field("spark_default", description="The Airflow connection that names the master")
    spark_properties: str | None = Field(
        None, description="A file for spark-submit's `--properties-file`, such as `cluster.conf`"
    )
    retries: int = Field(2, ge=0, description="Further tries of a job that broke; bad input gets none")
    retry_seconds: float = Field(30, ge=0, description="The wait before a further try")
    trends_timeout_minutes: float = Field(30, gt=0, description="The limit for each job of the trends DAG")
    ranking_timeout_minutes: float = Field(240, gt=0, description="The limit for each job of the daily DAG")
