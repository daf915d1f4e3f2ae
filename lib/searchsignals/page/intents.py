"""How much each query's searchers want an account."""

from dataclasses import dataclass, field

import numpy as np

# A query's own evidence counts for half once it was expected to draw this many clicks on accounts.
PRIOR_CLICKS = 3.0
HANDLE_INTENT = 4.0


@dataclass(frozen=True)
class Intents:
    """For each query, its rate of clicks on accounts as a multiple of the average, positions allowed for."""

    by_query: dict[str, float] = field(default_factory=dict)

    def of(self, query: str) -> tuple[float, str]:
        """A normalised query's intent, and what it rests on."""
        if query in self.by_query:
            return self.by_query[query], "from the logs"
        if query.startswith("@"):
            return HANDLE_INTENT, "a handle"
        return 1.0, "an unseen query"


def estimate(clicks: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The posterior mean of clicks / expected clicks, for Poisson clicks and a gamma prior with mean 1.

    >>> estimate(np.array([0, 1, 900]), np.array([0.0, 0.1, 300.0])).round(2)
    array([1.  , 1.29, 2.98])
    """
    return (clicks + PRIOR_CLICKS) / (expected + PRIOR_CLICKS)
