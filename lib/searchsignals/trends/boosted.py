"""Our forecaster: boosted trees over several time scales and a seasonal reference.

scikit-learn fits the trees. They are kept as plain arrays, so a stored model outlives its release and
executors need not import it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from searchsignals.trends.clock import HOUR, Floats, local_hour
from searchsignals.trends.counts import Counts
from searchsignals.trends.signals import SMOOTHING, TEN, trailing_sums

if TYPE_CHECKING:
    from sklearn.ensemble import HistGradientBoostingRegressor

WIDTHS = np.array([1, 2, 3, 5, 20, 30, 60, 120, 360])
FEATURES = (
    *(f"rate_{width}_minutes" for width in WIDTHS),
    *("size", "spikiness", "same_hour", "wide_hour", "earlier_hour", "day_peak", "hour_of_day"),
)
TREES = 40
DEPTH = 4
LEARNING_RATE = 0.15


def _anchor(rows: pd.DataFrame) -> tuple[Floats, Floats]:
    """The smoothed hourly rate of the last ten minutes, which all else is relative to, and the smoothing."""
    smoothing = SMOOTHING / 2 * rows["scale"].to_numpy()
    return rows["ten"].to_numpy() * HOUR / TEN + smoothing, smoothing


def features(counts: Counts, rows: pd.DataFrame, timezone: str) -> Floats:
    """The columns of `FEATURES` for some rows of `signals`."""
    sums = trailing_sums(counts, rows, np.concatenate([WIDTHS, np.arange(0, 31, 5)]))
    rates, fives = sums[:, : len(WIDTHS)] * HOUR / WIDTHS, np.diff(sums[:, len(WIDTHS) :], axis=1)
    anchor, smoothing = _anchor(rows)

    def relative(hourly: Floats) -> Floats:
        return np.log((hourly + smoothing[:, None]) / anchor[:, None])

    return np.column_stack(
        [
            relative(rates),
            np.log(anchor / smoothing),
            fives.max(axis=1) / (fives.sum(axis=1) + 1),
            relative(rows[["same_hour", "wide_hour", "earlier_hour", "day_peak"]].to_numpy()),
            local_hour(rows["minute"].to_numpy(), timezone),
        ]
    ).astype(np.float32)


def target(rows: pd.DataFrame, next_hour: Floats) -> Floats:
    anchor, smoothing = _anchor(rows)
    return np.log((next_hour + smoothing) / anchor)


@dataclass(frozen=True)
class Trees:
    """Complete binary trees in heap order: node n sends a row to 2n + 1, or to 2n + 2 above its threshold.

    `feature` and `threshold` have a row for each tree's inner nodes and `value` for its leaves.
    The prediction is the sum of the leaves.
    """

    feature: np.ndarray
    threshold: Floats
    value: Floats

    @classmethod
    def fit(cls, inputs: Floats, targets: Floats) -> Self:
        from sklearn.ensemble import HistGradientBoostingRegressor

        regressor = HistGradientBoostingRegressor(
            loss="absolute_error",
            learning_rate=LEARNING_RATE,
            max_iter=TREES,
            max_depth=DEPTH,
            min_samples_leaf=30,
            max_bins=63,
            early_stopping=False,
        )
        return cls.of(regressor.fit(inputs, targets))

    @classmethod
    def of(cls, regressor: "HistGradientBoostingRegressor") -> Self:
        """scikit-learn has no public view of these trees; a test holds the copy to its predictions."""
        feature, threshold, value = [], [], []
        for (predictor,) in regressor._predictors:
            nodes = predictor.nodes
            # A leaf above the last level is both of its own children.
            itself = np.arange(len(nodes))[:, None]
            sides = np.column_stack([nodes["left"], nodes["right"]])
            children = np.where(nodes["is_leaf"][:, None], itself, sides)
            levels = [np.zeros(1, int)]
            for _ in range(regressor.max_depth):
                levels.append(children[levels[-1]].ravel())
            inner = nodes[np.concatenate(levels[:-1])]
            feature.append(inner["feature_idx"])
            threshold.append(inner["num_threshold"])
            value.append(nodes["value"][levels[-1]])
        value[0] = value[0] + regressor._baseline_prediction.item()
        return cls(np.array(feature), np.array(threshold), np.array(value))

    def predict(self, inputs: Floats) -> Floats:
        flat, first = inputs.ravel(), np.arange(len(inputs)) * inputs.shape[1]
        total = np.zeros(len(inputs))
        for feature, threshold, value in zip(self.feature, self.threshold, self.value, strict=True):
            node = np.zeros(len(inputs), np.intp)
            for _ in range(len(feature).bit_length()):
                node = 2 * node + 1 + (flat[first + feature[node]] > threshold[node])
            total += value[node - len(feature)]
        return total

    def forecast(self, counts: Counts, rows: pd.DataFrame, timezone: str) -> Floats:
        """The next hour's count for some rows of `signals`."""
        anchor, smoothing = _anchor(rows)
        return np.maximum(anchor * np.exp(self.predict(features(counts, rows, timezone))) - smoothing, 0)
