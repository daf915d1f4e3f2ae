"""Finding the page model that a warehouse's registry calls its champion."""

from pathlib import Path

from searchsignals.errors import Unavailable
from searchsignals.page.model import PageModel
from searchsignals.tracking.embedded import champion_folder
from searchsignals.tracking.location import embedded_folder, tracking_uri


def load_champion(warehouse: str | Path) -> PageModel | None:
    """The champion, or None if no model has been trained."""
    if not (folder := embedded_folder(warehouse)):
        return _from_server(tracking_uri(warehouse))
    files = champion_folder(folder)
    return PageModel.load(files, lazily=True) if files else None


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
