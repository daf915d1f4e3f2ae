"""The page model as an MLflow model. It is saved as plain files, with no pickle."""

import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import searchsignals.tracking  # noqa: F401 (sets MLflow's environment)
from searchsignals.page.model import Answer, PageModel

# The model carries this package's code, so these are all that serving it needs.
_REQUIREMENTS = (
    "mlflow",
    "numpy",
    "pydantic",
    "tzdata",
    "xgboost" if sys.platform == "darwin" else "xgboost-cpu",
)


def save_mlflow_model(model: PageModel, directory: Path) -> None:
    """Write the model to a new or empty folder, for `mlflow models serve` and `PageModel.load` alike."""
    import mlflow.pyfunc

    from searchsignals.bundle import write_zip

    with tempfile.TemporaryDirectory() as scratch:
        # By way of the zip, because under spark-submit the package may not be a folder.
        shutil.unpack_archive(write_zip(Path(scratch)), scratch)
        mlflow.pyfunc.save_model(
            directory,
            loader_module=__name__,
            code_paths=[str(Path(scratch, "searchsignals"))],
            pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        )
    model.save(directory)


class _Served:
    def __init__(self, model: PageModel) -> None:
        self._model = model

    def predict(self, requests: Any, params: object = None) -> Answer | list[Answer]:
        """An answer for a request, or a list for a list or DataFrame of them. A bad one spoils no other."""
        if hasattr(requests, "columns"):
            rows = requests.astype(object).where(requests.notna(), None)
            requests = rows.iloc[:, 0].tolist() if "candidates" not in rows else rows.to_dict("records")
        requests = _plain(requests)
        # The scoring server hands over a body of {"input": ...} untouched, which is the quickest way in.
        if isinstance(requests, dict) and "input" in requests:
            requests = requests["input"]
        if isinstance(requests, list):
            return [self._model.answer(_plain(request)) for request in requests]
        return self._model.answer(requests)


def _plain(value: Any) -> Any:
    """Without the NumPy arrays that the scoring server wraps around a request's fields."""
    if isinstance(value, dict):
        return {name: inner.tolist() if hasattr(inner, "tolist") else inner for name, inner in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def _load_pyfunc(path: str) -> _Served:
    """MLflow's entry point."""
    return _Served(PageModel.load(path))
