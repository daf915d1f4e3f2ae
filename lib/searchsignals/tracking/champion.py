"""The champion's files, for commands that only read. MLflow is imported only to reach a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from searchsignals.errors import Unavailable, UserError
from searchsignals.tracking.embedded import champion_folder
from searchsignals.tracking.location import embedded_folder, tracking_uri, without_secrets


class NoChampion(UserError):
    """No ranker has been registered."""


@contextmanager
def champion_files(warehouse: str | Path) -> Iterator[Path]:
    """The champion's folder, for as long as the block lasts. No database is created where there is none."""
    uri = tracking_uri(warehouse)
    place = without_secrets(uri)
    if folder := embedded_folder(warehouse):
        if files := champion_folder(folder):
            yield files
            return
    else:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        from searchsignals.tracking import registry

        try:
            client = MlflowClient(uri, uri)
            version = registry.champion(client)
        except MlflowException:
            raise Unavailable(
                f"MLflow at {place} cannot be used; start it or correct MLFLOW_TRACKING_URI"
            ) from None
        if version:
            with registry.model_files(client, version) as directory:
                yield directory
            return
    raise NoChampion(f"no ranker is registered at {place}; run train-ranker, or check --warehouse")
