"""Anderson acceleration: a fixed point in a few steps where plain iteration would crawl."""

from collections import deque

import numpy as np
from scipy.special import expit, logit

from searchsignals.clicks.parameters import MARGIN

_MEMORY = 4
_LONGEST_LEAP = 0.5  # in log odds
_RIDGE = 1e-4


class Accelerator:
    """Extrapolates an iteration on probabilities from its last few steps."""

    def __init__(self) -> None:
        self.targets: deque[np.ndarray] = deque(maxlen=_MEMORY)
        self.steps: deque[np.ndarray] = deque(maxlen=_MEMORY)

    def leap(self, old: np.ndarray, new: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Where to go, given that one plain step leads from `old` to `new`.

        `information` says how much the log odds of each entry matter. Entries that stood still stay put.
        """
        target = log_odds(new)
        self.targets.append(target)
        self.steps.append(target - log_odds(old))
        steps = np.array(self.steps) * np.sqrt(information)
        changes = np.diff(steps, axis=0)
        gram = np.einsum("ik,jk->ij", changes, changes)
        gram += np.diag(_RIDGE * np.diag(gram) + 1e-30)
        mixture = np.linalg.solve(gram, np.einsum("ik,k->i", changes, steps[-1]))
        leap = -np.einsum("i,ik->k", mixture, np.diff(np.array(self.targets), axis=0))
        if (information * self.steps[-1] * (self.steps[-1] + leap)).sum() < 0:
            # Steps are growing, so the point that they seem to come from is a saddle, not the top.
            leap = self.steps[-1]
        leap = leap * _LONGEST_LEAP / max(np.abs(leap[information > 1]).max(initial=0), _LONGEST_LEAP)
        return np.where(new == old, old, expit(target + np.clip(leap, -_LONGEST_LEAP, _LONGEST_LEAP)))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, MARGIN, 1 - MARGIN))
