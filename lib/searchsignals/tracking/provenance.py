"""What every run records about how it was started."""

import os
from typing import Any

from searchsignals import __version__
from searchsignals.bundle import code_digest
from searchsignals.settings import Settings
from searchsignals.settings.section import flatten
from searchsignals.window import Window, iso

AIRFLOW_VARIABLES = {
    "airflow.dag_id": "AIRFLOW_CTX_DAG_ID",
    "airflow.run_id": "AIRFLOW_CTX_DAG_RUN_ID",
    "airflow.task_id": "AIRFLOW_CTX_TASK_ID",
    "airflow.try_number": "AIRFLOW_CTX_TRY_NUMBER",
}


def origin_tags() -> dict[str, str]:
    airflow = {tag: os.environ[name] for tag, name in AIRFLOW_VARIABLES.items() if name in os.environ}
    return {"code_version": f"{__version__}+{code_digest()}", **airflow}


def parameters(settings: Settings, window: Window) -> dict[str, Any]:
    """The window and the settings. Spark properties can hold credentials, so only their names are kept."""
    tree = settings.model_dump(mode="json", exclude={"simulate"})
    tree["spark"]["conf"] = sorted(settings.spark.conf)
    sides = {"start": window.start, "end": window.end}
    return {f"window.{side}": iso(time) if time else "open" for side, time in sides.items()} | dict(
        flatten(tree)
    )
