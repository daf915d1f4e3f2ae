"""Finding the page model that a warehouse's registry calls its champion."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from searchsignals.errors import Unavailable, UserError
from searchsignals.page.model import PageModel
from searchsignals.tracking.location import CHAMPION, MODEL_NAME, embedded_folder, tracking_uri

_CHAMPION_LOCATION = """
    select coalesce(storage_location, source) from model_versions
    join registered_model_aliases using (name, version) where name = ? and alias = ?
"""


def load_champion(warehouse: str | Path) -> PageModel | None:
    """The champion, or None if no model has been trained."""
    folder = embedded_folder(warehouse)
    return _from_embedded(folder) if folder else _from_server(tracking_uri(warehouse))


def _from_embedded(folder: Path) -> PageModel | None:
    """Reads the alias from MLflow's own database, since importing MLflow would take ten times as long."""
    database = folder / "mlflow.db"
    if not database.exists():
        return None
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
            found = connection.execute(_CHAMPION_LOCATION, (MODEL_NAME, CHAMPION)).fetchone()
    except sqlite3.Error as error:
        raise UserError(f"cannot read {database} ({error}); restore it, or give --model") from None
    if not found:
        return None
    # The location is absolute. If the warehouse was since copied or moved, the files came along.
    location = url2pathname(urlsplit(found[0]).path)
    beside = folder / "_mlartifacts" / location.rpartition("/_mlartifacts/")[2]
    return PageModel.load(beside if beside.exists() else location, lazily=True)


def _from_server(uri: str) -> PageModel | None:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    from searchsignals.tracking import registry

    try:
        client = MlflowClient(uri, uri)
        if not (version := registry.champion(client)):
            return None
        with registry.model_files(client, version) as directory:
            return PageModel.load(directory)
    except MlflowException as error:
        raise Unavailable(
            f"the registry cannot be read ({error.error_code}); check MLFLOW_TRACKING_URI, or give --model"
        ) from None
