"""A trained ranker. It needs neither Spark nor MLflow."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

from searchsignals.errors import UserError
from searchsignals.ranking.features import Features

FORMAT_VERSION = 1
# Where a registered MLflow model keeps its ranker.
MODEL_FOLDER = "ranker"


@dataclass(frozen=True)
class Ranker:
    """Estimates P(engagement | the result is examined)."""

    features: Features
    booster: xgb.Booster

    def score(self, candidates: Sequence[Mapping[str, Any]], timestamp: float) -> np.ndarray:
        """A probability for each candidate of a search made at `timestamp`, in epoch seconds."""
        if not candidates:
            return np.empty(0)
        matrix = self.features.of_candidates(candidates, timestamp)
        logged = self.features.logged
        if logged and np.isnan(matrix[:, : len(logged)]).all():
            examples = ", ".join(logged[:8]) + (", ..." if len(logged) > 8 else "")
            raise UserError(
                f"the candidates have none of the ranker's {len(logged)} features ({examples}); "
                "send them under `features` as the logs did, or give each candidate a `score`"
            )
        return self.predict(matrix)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """A probability for each row of a matrix whose columns are `features.names`."""
        return self.booster.inplace_predict(matrix, validate_features=False).astype(np.float64)

    def importance(self, matrix: np.ndarray) -> dict[str, float]:
        """How far each feature moves these rows' log odds on average, the largest first."""
        shifts = self.booster.predict(xgb.DMatrix(matrix), pred_contribs=True, approx_contribs=True)[:, :-1]
        spread = np.abs(shifts - shifts.mean(axis=0)).mean(axis=0)
        return {self.features.names[at]: float(spread[at]) for at in np.argsort(-spread, kind="stable")}

    def save(self, directory: str | Path) -> None:
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "trees.ubj").write_bytes(self.booster.save_raw("ubj"))
        described = {"format_version": FORMAT_VERSION, "features": asdict(self.features)}
        (directory / "ranker.json").write_text(json.dumps(described, indent=1))

    @classmethod
    def load(cls, directory: str | Path) -> "Ranker":
        directory = Path(directory)
        try:
            described = json.loads((directory / "ranker.json").read_bytes())
            if described["format_version"] > FORMAT_VERSION:
                raise UserError(f"the ranker in {directory} is from a later release; upgrade searchsignals")
            saved = described["features"]
            logged, kinds, media = (tuple(saved[part]) for part in ("logged", "kinds", "media"))
            features = Features(logged, kinds, media, saved["timezone"])
            trees = bytearray((directory / "trees.ubj").read_bytes())
            # XGBoost aborts the process when it is handed an empty buffer.
            booster = xgb.Booster({"nthread": 1}, model_file=trees or bytearray(b"{}"))
            if booster.num_features() != len(features.names):
                raise ValueError("the trees and the features differ")
        except UserError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{directory} holds no whole ranker; restore it, or run train-ranker") from error
        return cls(features, booster)
