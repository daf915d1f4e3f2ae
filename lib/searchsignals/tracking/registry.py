"""The ranker's versions in MLflow's model registry, and which of them is the champion."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from searchsignals.errors import UserError
from searchsignals.tracking.location import (
    CHAMPION,
    MODEL_NAME,
    without_secrets,
)

_ARTIFACT = "model"


def champion(client: MlflowClient) -> ModelVersion | None:
    try:
        version = client.get_registered_model(MODEL_NAME).aliases.get(CHAMPION)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
    return client.get_model_version(MODEL_NAME, version) if version else None


def register(client: MlflowClient, run_id: str, directory: Path, tags: Mapping[str, object]) -> ModelVersion:
    """Upload an MLflow model's folder to a run, and make it the next version."""
    client.log_artifacts(run_id, str(directory), _ARTIFACT)
    try:
        client.create_registered_model(MODEL_NAME, description="Scores search results and composes the page.")
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run_id).info.artifact_uri}/{_ARTIFACT}"
    texts = {name: without_secrets(str(value))[:5000] for name, value in tags.items()}
    return client.create_model_version(MODEL_NAME, source, run_id, tags=texts)


def promote(client: MlflowClient, version: ModelVersion) -> None:
    client.set_registered_model_alias(MODEL_NAME, CHAMPION, version.version)


@contextmanager
def model_files(client: MlflowClient, version: ModelVersion) -> Iterator[Path]:
    """A version's MLflow model folder, for as long as the block lasts."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            downloaded = client.download_artifacts(version.run_id or "", _ARTIFACT, folder)
        except (MlflowException, OSError) as error:
            raise UserError(
                f"the files of {MODEL_NAME} version {version.version} cannot be fetched from "
                f"{without_secrets(str(version.source))}; "
                f"restore them, or delete the alias `{CHAMPION}`"
            ) from error
        yield Path(downloaded)
