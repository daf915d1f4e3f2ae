"""Where runs are kept, worked out without importing MLflow."""

import os
import re
from pathlib import Path

from searchsignals.errors import UserError
from searchsignals.warehouse.stores import local_path

EXPERIMENT = "searchsignals"
MODEL_NAME = "searchsignals-ranker"
CHAMPION = "champion"


def embedded_folder(warehouse: str | Path) -> Path | None:
    """The folder of the embedded database, or None when MLFLOW_TRACKING_URI names another place."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return None
    folder = local_path(warehouse)
    if not folder:
        raise UserError("a warehouse that is not local cannot hold mlflow.db; set MLFLOW_TRACKING_URI")
    folder = folder.resolve()
    # MLflow takes the path as it stands and SQLAlchemy as a URL, so they would disagree on these.
    if odd := re.search(r"\?|%[0-9a-fA-F]{2}", str(folder)):
        raise UserError(f"MLflow cannot open a database in {folder}, which has {odd[0]} in it; rename it")
    return folder


def tracking_uri(warehouse: str | Path) -> str:
    folder = embedded_folder(warehouse)
    return f"sqlite:///{folder / 'mlflow.db'}" if folder else os.environ["MLFLOW_TRACKING_URI"]


def without_secrets(text: str) -> str:
    """The text with the credentials and query strings of its URIs taken out."""
    text = re.sub(r"(?<=://)[^\s/:]*:\S*@|(?<=http://)[^\s/]*@|(?<=https://)[^\s/]*@", "", text)
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)


def runs_url(server: str, experiment_id: str, run_id: str = "") -> str:
    """The page of an experiment's runs, or of one. Without the query, MLflow opens on its view of traces."""
    page = f"experiments/{experiment_id}/runs/{run_id}".rstrip("/")
    return f"{without_secrets(server).rstrip('/')}/#/{page}?workflowType=machine_learning"
