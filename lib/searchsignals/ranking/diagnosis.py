"""Whether the propensities can be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import xgboost as xgb

from searchsignals.ranking import learners
from searchsignals.ranking.bins import BINS
from searchsignals.ranking.examples import Pool
from searchsignals.ranking.pages import Pages

Basis = Literal["moves", "features", "nothing"]

# Examination falls roughly as position ** -slope, with a slope near 1. Evidence that leaves a standard error
# above this on the slope cannot tell a strong bias from a weak one.
_USEFUL_ERROR = 0.2
_ERROR_OF_A_GUESS = 0.5
# No click model is exact, however long the log: none knows that users stop sooner after better results.
_ERROR_OF_THE_MODEL = 0.06
# Trees leave this much of the variance unexplained even when the features fix the position.
_REGRESSION_NOISE = 0.05


@dataclass(frozen=True)
class Diagnosis:
    """The propensities on a sample of training pages. The two curves start at position 1."""

    impressions: int
    propensity_by_position: np.ndarray
    click_rate_by_position: np.ndarray
    clipped_share: float
    effective_sample_share: float
    slope_error_from_moves: float
    slope_error_from_features: float

    @property
    def basis(self) -> Basis:
        """What separates position from quality in these logs."""
        if self.slope_error_from_moves <= _USEFUL_ERROR:
            return "moves"
        return "features" if self.slope_error_from_features <= _USEFUL_ERROR else "nothing"

    @property
    def slope_error(self) -> float:
        """The standard error of the propensities' slope, from the evidence that the verdict names."""
        errors = {"moves": self.slope_error_from_moves, "features": self.slope_error_from_features}
        return float(np.hypot(errors.get(self.basis, _ERROR_OF_A_GUESS), _ERROR_OF_THE_MODEL))

    @property
    def verdict(self) -> str:
        return {
            "moves": "These logs can tell position from quality: results move between positions.",
            "features": "These logs cannot tell position from quality by themselves, as results seldom "
            "move. The features stand in, which holds only if the logged order used nothing beyond them.",
            "nothing": "These logs cannot tell position from quality: too few clicked results move, or share "
            "their features with results at other positions. The weighting and its estimates are guesses; "
            "swap neighbouring results at random on some pages.",
        }[self.basis]


def diagnose(pages: Pages, pooled: Pool, propensity: np.ndarray, min_propensity: float) -> Diagnosis:
    rank, log_position = pages.position - 1, np.log(pages.position)
    shown = np.bincount(rank)
    weight = 1 / np.maximum(propensity, min_propensity)

    pair = pooled.pair[pooled.row]
    moved = log_position - (np.bincount(pair, log_position) / np.bincount(pair))[pair]
    unexplained = np.mean((log_position - _expected_log_position(pooled, log_position)) ** 2)
    unexplained = max(unexplained - _REGRESSION_NOISE * log_position.var(), 0)
    return Diagnosis(
        impressions=len(propensity),
        propensity_by_position=np.bincount(rank, propensity) / shown,
        click_rate_by_position=np.bincount(rank, pages.clicked) / shown,
        clipped_share=float(np.mean(propensity < min_propensity)),
        effective_sample_share=float(weight.mean() ** 2 / np.mean(weight**2)),
        # In a Poisson regression, the information on a slope is the clicks times the variance of its input.
        slope_error_from_moves=_error(pages.clicked @ moved**2),
        slope_error_from_features=_error(pages.clicked.sum() * unexplained),
    )


def _expected_log_position(pooled: Pool, log_position: np.ndarray) -> np.ndarray:
    shown, data = pooled.total(), learners.quantise(pooled.matrix)
    data.set_info(label=pooled.total(log_position) / shown, weight=shown)
    trees = xgb.train({"max_bin": BINS, "eta": 0.5, "max_depth": 6, "nthread": 1}, data, 12)
    return trees.predict(data)[pooled.row]


def _error(information: float) -> float:
    return float(information**-0.5) if information > 1e-6 else np.inf
