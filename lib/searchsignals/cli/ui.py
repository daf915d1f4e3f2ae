"""Opening MLflow's pages."""

import os
import sys
from typing import Annotated

from typer import Option

from searchsignals.cli.options import ConfOption, SetOption, WarehouseOption, settings_from
from searchsignals.errors import UserError
from searchsignals.tracking import UI_PORT


def command(
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = UI_PORT,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
) -> None:
    """Start MLflow on this warehouse's runs, on 127.0.0.1."""
    from searchsignals.tracking.embedded import experiment_id, follow_move
    from searchsignals.tracking.location import embedded_folder, runs_url, tracking_uri, without_secrets

    location = settings_from(conf, assignments, warehouse=warehouse).warehouse
    uri, folder = tracking_uri(location), embedded_folder(location)
    if uri.startswith("http"):
        print(f"The runs are on a tracking server; open {without_secrets(uri)}")
        return
    if folder and not (folder / "mlflow.db").exists():
        raise UserError(f"there are no runs in {folder}; give --warehouse, or run a job first")
    page = f"http://127.0.0.1:{port}"
    if folder:
        follow_move(folder)
        page = runs_url(page, experiment_id(folder))
    print(f"MLflow is starting, and Ctrl-C stops it. Open {page}", flush=True)
    # One worker and no job runner: a third of the start-up time and a quarter of the memory.
    lean = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    arguments = ["-m", "mlflow", "ui", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, *arguments], os.environ | lean)
