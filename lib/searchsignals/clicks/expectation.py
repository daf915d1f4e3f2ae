"""What the EM loop asks of a click model."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from searchsignals.clicks.posterior import Evidence

# A pair has settled when a sweep moves it by less than about this share of its standard deviation.
# numba freezes it into the kernels, and its cache only notices a change to their own files.
SETTLED = 0.02


@dataclass(frozen=True)
class PairPriors:
    """Successes and failures that the priors add to each pair's own."""

    clicks: np.ndarray
    skips: np.ndarray
    relevant: float
    irrelevant: float


@dataclass(frozen=True)
class Expectation:
    """Estimates for each pair, and the expected counts at those estimates."""

    appeal: np.ndarray
    relevance: np.ndarray
    appeal_evidence: Evidence
    relevance_evidence: Evidence | None
    successes: np.ndarray  # for each entry of the behaviour
    trials: np.ndarray
    log_likelihood: float


class Layout(Protocol):
    """A block, arranged for one model's kernel."""

    def expect(
        self,
        behaviour: np.ndarray,
        priors: PairPriors,
        appeal: np.ndarray,
        relevance: np.ndarray,
        sweeps: int,
    ) -> Expectation:
        """Improve the pairs' estimates by at most `sweeps` steps of EM, then take the expected counts."""
