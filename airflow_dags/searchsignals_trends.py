"""The Airflow DAG searchsignals_trends. It finds its settings through SEARCHSIGNALS_CONF."""

from searchsignals.scheduling import build_dag

dag = build_dag("trends")
