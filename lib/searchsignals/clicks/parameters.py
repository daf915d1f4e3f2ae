"""What all the queries of a fit share: how users move down a page, and the priors."""

import json
from dataclasses import dataclass, fields, replace
from typing import Literal, Self, get_args

import numpy as np

Model = Literal["cascade", "pbm", "ubm"]
MODELS: tuple[Model, ...] = get_args(Model)

# The first position of each band. Deep positions are seen too rarely to have parameters of their own.
BANDS = np.array([*range(1, 22), 26, 31, 41, 51, 101, 201])
_BAND_OF_RANK = np.searchsorted(BANDS, np.arange(1, BANDS[-1] + 1), side="right") - 1

# Pairs are rare, regular from the first number of impressions on, and frequent from the second.
FAMILIAR = (3, 10)
GROUPS = 3 * len(BANDS)

# Probabilities keep this far from 0 and 1, so that no page is impossible.
MARGIN = 1e-9


def band(ranks: np.ndarray) -> np.ndarray:
    """The band of each rank, which is a position less one."""
    return _BAND_OF_RANK.take(ranks, mode="clip")


def group(mean_ranks: np.ndarray, impressions: np.ndarray) -> np.ndarray:
    """The group of pairs that share a prior mean of appeal. For a new pair it is just the band.

    A high position says more about a result that holds it time after time than about one shown there once.
    """
    familiarity = (impressions >= FAMILIAR[0]).astype(np.int64) + (impressions >= FAMILIAR[1])
    return familiarity * len(BANDS) + band((mean_ranks + 0.5).astype(np.int64))


@dataclass(frozen=True, eq=False)
class Parameters:
    """The global parameters of a click model. Their size does not depend on the logs.

    `behaviour` holds the cascade's three continuation probabilities (after a skip, an irrelevant click and
    a relevant click), or the other models' probability of examination in each context. A Beta prior is
    given by its mean and its strength, the number of observations that it is worth.
    """

    model: Model
    behaviour: np.ndarray
    behaviour_prior: np.ndarray
    appeal_means: np.ndarray  # for each group
    appeal_scale: float  # multiplies the means that a caller supplies in their place
    appeal_strength: float
    relevance_mean: float
    relevance_strength: float

    def prior_appeal(self, groups: np.ndarray, supplied: np.ndarray | None) -> np.ndarray:
        if supplied is None:
            return self.appeal_means[groups]
        return np.clip(self.appeal_scale * supplied, 1e-4, 0.99)

    @property
    def relevance_prior(self) -> tuple[float, float]:
        mean, strength = self.relevance_mean, self.relevance_strength
        return mean * strength, (1 - mean) * strength

    def less_patient(self, share: float) -> Self:
        """With all the cascade's continuations lower by a share."""
        return replace(self, behaviour=self.behaviour * (1 - share))

    def to_json(self) -> str:
        values = {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}
        return json.dumps(values)

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        return cls(**values | {name: np.array(v) for name, v in values.items() if isinstance(v, list)})
