"""Letting rarely seen positions and contexts borrow from their like."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from searchsignals.clicks import browsing
from searchsignals.clicks.acceleration import log_odds
from searchsignals.clicks.blocks import Block
from searchsignals.clicks.parameters import BANDS, GROUPS, Model
from searchsignals.ragged import ranks


@dataclass(frozen=True)
class Smoother:
    """A ridge logistic regression for a table of rates. A rate that is guessed to be 1 stays so."""

    guess: np.ndarray
    design: np.ndarray  # each column is scaled by the prior standard deviation of its coefficient

    def step(self, current: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """One step of Newton's method from the rates `current`."""
        seen = trials > 0
        design, rate, offset = self.design[seen], current[seen], log_odds(self.guess)
        weights = trials[seen] * rate * (1 - rate)
        response = weights * (log_odds(rate) - offset[seen]) + successes[seen] - trials[seen] * rate
        precision = design.T @ (weights[:, np.newaxis] * design) + np.eye(design.shape[1])
        change = offset + self.design @ np.linalg.solve(precision, design.T @ response) - log_odds(current)
        return np.where(self.guess == 1, 1, expit(log_odds(current) + np.clip(change, -1, 1)))


@cache
def examination(model: Model) -> Smoother:
    bands, clicks, distance = browsing.describe(model)
    depth = np.log(BANDS[bands])
    columns = [np.ones(len(bands)), depth, 0.3 * np.eye(len(BANDS))[bands]]
    if model == "ubm":
        after_click = clicks > 0
        columns += [after_click, after_click * depth, np.log(np.maximum(distance, 1)), np.log1p(clicks)]
        columns += [0.5 * np.eye(values.max() + 1)[values][:, 1:] for values in (clicks, distance)]
    guess = 0.9 / np.sqrt(BANDS[bands])
    guess[0] = 1
    return Smoother(guess, np.column_stack(columns) * (guess < 1)[:, np.newaxis])


def appeal(model: Model, pilot: Block, guess: float) -> Smoother:
    """For the prior mean of each group of pairs.

    Where examination is free at each position, only results that move can show that a high position goes
    with high appeal. So the less they move, the more of the fall in clicks is left to examination.
    """
    moved = (ranks(pilot.offsets) != pilot.tally.mean_rank[pilot.pairs]).sum() / max(len(pilot.pairs), 1)
    freedom = 1 if model == "cascade" else min(2 * moved, 1)
    familiarity, bands = np.divmod(np.arange(GROUPS), len(BANDS))
    depth, own = np.log(BANDS[bands])[:, np.newaxis], np.eye(familiarity.max() + 1)[familiarity]
    by_position = np.column_stack([0.3 * depth, 0.1 * np.eye(len(BANDS))[bands], 0.25 * own * (depth - 1)])
    design = np.column_stack([np.full(GROUPS, 1.5), 0.25 * own, freedom * by_position])
    return Smoother(np.full(GROUPS, guess), design)
