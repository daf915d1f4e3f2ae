"""How well a click model predicts held-out pages, as sums that add up over blocks."""

from dataclasses import dataclass

import numpy as np

from searchsignals.clicks.blocks import Block
from searchsignals.clicks.parameters import BANDS, Parameters, band
from searchsignals.clicks.prediction import estimate_pairs, log_likelihoods
from searchsignals.clicks.solver import Solver
from searchsignals.ragged import ranks, spread

CALIBRATION_EDGES = np.array([0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, *np.arange(2, 10) / 10])


@dataclass(frozen=True)
class Score:
    """Sums over the held-out impressions."""

    by_band: np.ndarray  # rows: impressions, clicks, log likelihood, propensity
    by_prediction: np.ndarray  # rows: impressions, clicks, predicted clicks

    def __add__(self, other: "Score") -> "Score":
        return Score(self.by_band + other.by_band, self.by_prediction + other.by_prediction)

    @property
    def log_likelihood(self) -> float:
        return float(self.by_band[2].sum() / self.by_band[0].sum())

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.log_likelihood))

    @property
    def calibration_error(self) -> float:
        """The mean distance between predicted and observed click rates, over bins of the prediction."""
        impressions, clicks, predicted = self.by_prediction
        return float(np.abs(clicks - predicted).sum() / impressions.sum())

    def calibration(self, min_impressions: int) -> tuple[np.ndarray, np.ndarray]:
        """The predicted and the observed click rate of each bin that has enough impressions."""
        impressions, clicks, predicted = self.by_prediction[:, self.by_prediction[0] >= min_impressions]
        return predicted / impressions, clicks / impressions

    def by_position(self) -> dict[str, np.ndarray]:
        """Means for each band that was shown, which `position` names by its first position."""
        shown = self.by_band[0] > 0
        clicks, log_likelihood, propensity = self.by_band[1:, shown] / self.by_band[0, shown]
        return {
            "position": BANDS[shown],
            "click_rate": clicks,
            "log_likelihood": log_likelihood,
            "perplexity": np.exp(-log_likelihood),
            "examination": propensity,
        }


def split_counts(block: Block) -> np.ndarray:
    """For the earlier pages and then the held-out ones, the impressions and the clicks in each band."""
    cells = band(ranks(block.offsets)) + spread(block.held_out * len(BANDS), block.offsets)
    counts = [np.bincount(chosen, minlength=2 * len(BANDS)) for chosen in (cells, cells[block.clicked])]
    return np.reshape(counts, (2, 2, -1)).swapaxes(0, 1)


def score(block: Block, models: list[Parameters], counts: np.ndarray) -> list[Score]:
    """A score for each model, and last for the floor: the click rate by position in `counts`."""
    earlier, later = block.select(~block.held_out), block.select(block.held_out)
    bands = band(ranks(later.offsets))
    pairs = np.where(earlier.tally.impressions[later.pairs] > 0, later.pairs, -1)

    def sums(click: np.ndarray, propensity: np.ndarray) -> Score:
        bins, size = np.searchsorted(CALIBRATION_EDGES, click), len(CALIBRATION_EDGES) + 1
        by_band = (None, later.clicked, log_likelihoods(click, later.clicked), propensity)
        return Score(
            np.array([np.bincount(bands, weights, len(BANDS)) for weights in by_band]),
            np.array([np.bincount(bins, weights, size) for weights in (None, later.clicked, click)]),
        )

    scores = []
    for parameters in models:
        learned = Solver(earlier, parameters).estimates(parameters)
        estimates = estimate_pairs(parameters, learned, pairs, later.offsets, later.clicked)
        scores.append(sums(estimates.click, estimates.propensity))
    impressions, clicks = counts
    overall = (clicks.sum() + 1) / (impressions.sum() + 2)
    return [*scores, sums(((clicks + overall) / (impressions + 1))[bands], np.ones(len(bands)))]
