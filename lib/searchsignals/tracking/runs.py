"""Opening MLflow, and logging to one run."""

from __future__ import annotations

import math
import re
import time
import warnings
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from searchsignals.errors import Unavailable
from searchsignals.tracking import UI_PORT
from searchsignals.tracking.embedded import ARTIFACTS, follow_move
from searchsignals.tracking.location import (
    EXPERIMENT,
    embedded_folder,
    runs_url,
    tracking_uri,
    without_secrets,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Tracker:
    """Logs to one run. Query text must have passed `privacy.shareable` first."""

    def __init__(self, client: MlflowClient, experiment_id: str, run_id: str) -> None:
        self.client, self.experiment_id, self.run_id = client, experiment_id, run_id
        self.step = 0

    @property
    def url(self) -> str:
        """The run's page on the tracking server, or else where `searchsignals ui` shows it."""
        uri = self.client.tracking_uri
        server = uri if uri.startswith("http") else f"http://127.0.0.1:{UI_PORT}"
        return runs_url(server, self.experiment_id, self.run_id)

    def __enter__(self) -> Self:
        """The run ends with the block: as FINISHED, or as FAILED if it raises. Entered again, it resumes."""
        if self.step:
            self.client.update_run(self.run_id, status="RUNNING")
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        self.step += 1
        if not kind:
            self.client.set_terminated(self.run_id)
            return
        # Only the kind of error is sent, as its message can quote a log line.
        with suppress(MlflowException):
            self.client.set_tag(self.run_id, "outcome", f"failed: {kind.__name__}")
            self.client.set_terminated(self.run_id, "FAILED")

    def metrics(self, values: Mapping[str, float], step: int | None = None) -> None:
        """Values that are not finite are left out."""
        step = self.step if step is None else step
        self._log_metrics([(name, value, step) for name, value in values.items()])

    def series(self, name: str, values: Any, first_step: int = 0) -> None:
        """One metric over its steps, in one call."""
        self._log_metrics([(name, value, step) for step, value in enumerate(values, first_step)])

    def params(self, values: Mapping[str, Any]) -> None:
        params = [Param(_key(name), without_secrets(str(value))[:6000]) for name, value in values.items()]
        self.client.log_batch(self.run_id, params=params)

    def tags(self, values: Mapping[str, Any]) -> None:
        tags = [RunTag(_key(name), without_secrets(str(value))[:5000]) for name, value in values.items()]
        self.client.log_batch(self.run_id, tags=tags)

    def figure(self, figure: Figure, name: str) -> None:
        """`name` is a file name such as `calibration.png`."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.client.log_figure(self.run_id, figure, name if Path(name).suffix else f"{name}.png")

    def text(self, text: str, name: str) -> None:
        self.client.log_text(self.run_id, text, name)

    def table(self, rows: pd.DataFrame, name: str) -> None:
        """As escaped HTML, which MLflow shows in place and no spreadsheet mistakes for formulas."""
        style = "body{font:13px sans-serif}td,th{padding:3px 10px;text-align:left}"
        body = rows.to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
        self.text(f'<meta charset="utf-8"><style>{style}</style>{body}', str(Path(name).with_suffix(".html")))

    def _log_metrics(self, points: list[tuple[str, float, int]]) -> None:
        now_ms = int(time.time() * 1000)
        finite = [Metric(_key(n), float(v), now_ms, step) for n, v, step in points if math.isfinite(v)]
        self.client.log_batch(self.run_id, metrics=finite)


class Tracking:
    """The experiment that holds a warehouse's runs.

    Only a client is used. MLflow's global tracking URI would carry over to the process's next warehouse.
    """

    def __init__(self, warehouse: str | Path) -> None:
        uri, folder = tracking_uri(warehouse), embedded_folder(warehouse)
        try:
            # Processes that create the database together crash.
            with FileLock(folder / "_locks" / "mlflow") if folder else nullcontext():
                self.client = MlflowClient(uri, uri)
                self.experiment_id = self._experiment(folder)
                if folder:
                    follow_move(folder)
        except MlflowException as error:
            cause = without_secrets(" ".join(error.message.split()))[:200]
            raise Unavailable(
                f"MLflow at {without_secrets(uri)} cannot be used ({cause}); "
                "start it or correct MLFLOW_TRACKING_URI"
            ) from None

    def create(self, name: str, tags: Mapping[str, str], parent: Tracker | None = None) -> Tracker:
        all_tags = {**tags, **({"mlflow.parentRunId": parent.run_id} if parent else {})}
        run_id = self.client.create_run(self.experiment_id, run_name=name, tags=all_tags).info.run_id
        return Tracker(self.client, self.experiment_id, run_id)

    def fail_abandoned(self, tags: Mapping[str, str]) -> None:
        """Close the runs with these tags that a killed process left open."""
        tests = [
            "attributes.status = 'RUNNING'",
            *(f"tags.`{key}` = '{value}'" for key, value in tags.items()),
        ]
        for run in self.client.search_runs([self.experiment_id], " and ".join(tests)):
            self.client.set_tag(run.info.run_id, "outcome", "failed: killed")
            self.client.set_terminated(run.info.run_id, "FAILED")

    def _experiment(self, folder: Path | None) -> str:
        if not self.client.get_experiment_by_name(EXPERIMENT):
            artifacts = (folder / ARTIFACTS).as_uri() if folder else None
            # MLflow would otherwise guess the kind, and ask its first visitor to confirm.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            try:
                return self.client.create_experiment(EXPERIMENT, artifacts, kind)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        experiment = self.client.get_experiment_by_name(EXPERIMENT)
        assert experiment
        return experiment.experiment_id


def _key(name: str) -> str:
    """MLflow takes few characters in a name."""
    return re.sub(r"[^\w\-. /]", "_", name.replace("@", "_at_"))[:250]
