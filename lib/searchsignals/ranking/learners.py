"""The regressions: boosted trees, a linear model, and the calibration that blends them.

All minimise sum(weight * (log(1 + exp(margin)) - label * margin)). That is the logistic loss, and it stays
convex and unbiased for labels above 1, which the libraries' own logistic objectives refuse.
"""

from dataclasses import dataclass

import numpy as np
import xgboost as xgb
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from searchsignals.ranking import forest
from searchsignals.ranking.bins import BINS, Bins

_LEVELS = 400  # of all a member's trees together
_RIDGE_PER_FEATURE = 10.0
_NEWTON_STEPS = 3
# With few rows the trees' share of the blend stays near this, since held-out rows cannot settle it.
_USUAL_TREE_SHARE = 0.6
_ROWS_TO_SETTLE_BLEND = 1_500


def mean_margin(label: np.ndarray, weight: np.ndarray) -> float:
    return float(logit(np.clip(np.average(label, weights=weight), 1e-4, 0.99)))


def _progress(rows: int, few: int, many: int) -> float:
    """From 0 at `few` rows to 1 at `many`, on a log scale."""
    return float(np.clip(np.log(rows / few) / np.log(many / few), 0, 1))


def _plenty(rows: int) -> float:
    return _progress(rows, 10_000, 300_000)


def head_start(rows: int) -> float:
    """How much of the linear model the trees build on.

    With few rows they start afresh, as two independent models average out more noise. With many they only
    correct it.
    """
    return _progress(rows, 2_000, 20_000)


def tree_parameters(rows: int, features: int) -> dict[str, float]:
    """Few rows get shallow, slow and very random trees, because variance is then the larger error.

    Many rows get deep trees on fine bins, which can single out a result that is shown again and again.
    """
    plenty = _plenty(rows)
    return {
        "max_depth": round(4 + 4 * plenty),
        "eta": 0.03 + 0.17 * plenty**3,
        "subsample": 0.5,
        "colsample_bytree": float(np.clip(12 / features, 0.2 + 0.1 * plenty, 1)),
        "reg_lambda": 30,
        "min_child_weight": 1 + 4 * plenty,
        "nthread": 1,
    }


def tree_bins(rows: int) -> int:
    return round(BINS * 4 ** _plenty(rows))


def quantise(matrix: np.ndarray, bins: int = BINS) -> xgb.DMatrix:
    return xgb.QuantileDMatrix(matrix, max_bin=bins, nthread=1)


def boost(
    data: xgb.DMatrix, label: np.ndarray, weight: np.ndarray, start: np.ndarray, seed: int
) -> xgb.Booster:
    """Trees whose sum is what the margin lacks at `start`."""

    def gradients(margin: np.ndarray, _: xgb.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        probability = 1 / (1 + np.exp(-start - margin))
        return weight * (probability - label), weight * probability * (1 - probability)

    parameters = tree_parameters(data.num_row(), data.num_col())
    parameters |= {"max_bin": tree_bins(data.num_row()), "base_score": 0, "seed": seed}
    # Deeper trees are fewer, so scoring takes about as long at any size.
    return xgb.train(parameters, data, int(_LEVELS // parameters["max_depth"]), obj=gradients)


def design(matrix: np.ndarray, bins: Bins) -> np.ndarray:
    """The linear model's inputs: each feature's normal score, then a flag for each that can be missing."""
    flags = np.isnan(matrix[:, _sometimes_missing(bins)])
    inputs = np.hstack([matrix, flags], dtype=np.float32)
    for at, column in enumerate(matrix.T):
        inputs[:, at] = bins.normal_scores(at)[bins.index(at, column)]
    return inputs


def fit_linear(inputs: np.ndarray, label: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """A ridge logistic regression's coefficients and intercept, by iteratively reweighted least squares."""
    ridge = Ridge(_RIDGE_PER_FEATURE * inputs.shape[1], solver="cholesky")
    margin = np.full(len(label), mean_margin(label, weight), np.float32)
    for _ in range(_NEWTON_STEPS):
        probability = expit(margin)
        # The floor damps the step where a label far above a tiny probability would overshoot.
        slope = np.maximum(probability * (1 - probability), min(0.1, 0.5 * probability.mean()))
        ridge.fit(inputs, margin + (label - probability) / slope, sample_weight=weight * slope)
        margin = ridge.predict(inputs)
    return ridge.coef_, float(ridge.intercept_)


def linear_trees(coefficients: np.ndarray, bins: Bins) -> list[forest.Tree]:
    """Trees that add up to `design(matrix, bins) @ coefficients`."""
    when_missing = dict(zip(_sometimes_missing(bins), coefficients[len(bins.edges) :], strict=True))
    trees = []
    for at, edges in enumerate(bins.edges):
        values = coefficients[at] * bins.normal_scores(at)
        values[-1] = when_missing.get(at, 0)
        if len(edges) or at in when_missing:
            trees.append(forest.steps(at, edges, values, bins.shares[at]))
    return trees


def _sometimes_missing(bins: Bins) -> list[int]:
    return [at for at, shares in enumerate(bins.shares) if 0 < shares[-1] < 1]


@dataclass(frozen=True)
class Blend:
    """The final margin is intercept + trees * (the trees' margin) + linear * (the linear margin)."""

    intercept: float
    trees: float
    linear: float


def calibrate(margins: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Blend:
    """The blend of two columns of margins, trees and linear, that is calibrated on rows they never saw."""
    margins, share = margins.astype(np.float64), weight / weight.sum(dtype=np.float64)
    centre, spread = share @ margins, margins.std(axis=0)
    is_used = spread > 1e-9
    standard = (margins - centre) / np.where(is_used, spread, np.inf)
    start = mean_margin(label, weight)
    curvature = expit(start) * expit(-start)
    pull = is_used.all() * min(1, _ROWS_TO_SETTLE_BLEND / len(label)) * (1 - head_start(len(label)))
    imbalance = np.array([1 - _USUAL_TREE_SHARE, -_USUAL_TREE_SHARE])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        margin, off = point[0] + standard @ point[1:], imbalance @ point[1:]
        error = share * (expit(margin) - label) / curvature
        value = share @ (np.logaddexp(0, margin) - label * margin) / curvature + pull * off**2 / 2
        return value, np.append(error.sum(), error @ standard + pull * off * imbalance)

    # The lower bound keeps the order of results when held-out rows are too few to confirm it.
    bounds = [(-12, 6), (0.01, 6), (0.01, 6)]
    point = minimize(loss, np.array([start, 0.3, 0.2]), jac=True, method="L-BFGS-B", bounds=bounds).x
    factors = point[1:] / np.where(is_used, spread, np.inf)
    return Blend(float(point[0] - factors @ centre), *factors.tolist())
