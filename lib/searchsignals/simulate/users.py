"""How simulated people read a page."""

from dataclasses import dataclass

import numpy as np

from searchsignals.settings.simulate import UserModel

# A position-based user examines position k with probability k ** -POSITION_DECAY.
POSITION_DECAY = 1.0
# A cascade user goes on with these chances: after a skip, after an irrelevant click, after a relevant click.
CONTINUATION = (0.85, 0.7, 0.25)
CASCADE_SHARE = {"position": 0.0, "mixed": 0.5, "cascade": 1.0}


@dataclass(frozen=True)
class Behaviour:
    """What users did, as booleans shaped (searches, results). An engagement is a click that satisfied."""

    examined: np.ndarray
    clicked: np.ndarray
    engaged: np.ndarray


def browse(
    rng: np.random.Generator, appeal: np.ndarray, relevance: np.ndarray, is_cascade: np.ndarray
) -> Behaviour:
    """Users of a ranked list: a cascade where `is_cascade`, position-based elsewhere."""
    attracted = rng.random(appeal.shape) < appeal
    satisfied = attracted & (rng.random(appeal.shape) < relevance)
    chance = rng.random(appeal.shape)

    goes_on = chance < np.array(CONTINUATION)[attracted.astype(np.int8) + satisfied]
    reached = np.ones_like(goes_on)
    reached[:, 1:] = np.logical_and.accumulate(goes_on[:, :-1], axis=1)
    noticed = chance < _by_position(appeal.shape[1])

    examined = np.where(is_cascade[:, None], reached, noticed)
    return Behaviour(examined, examined & attracted, examined & satisfied)


def examination(appeal: np.ndarray, relevance: np.ndarray, users: UserModel) -> np.ndarray:
    """The exact P(examined) of each result, for pages in any order. Times both arrays, it is P(engaged)."""
    after_skip, after_irrelevant, after_relevant = CONTINUATION
    goes_on = (1 - appeal) * after_skip + appeal * (
        (1 - relevance) * after_irrelevant + relevance * after_relevant
    )
    reached = np.ones(appeal.shape)
    reached[:, 1:] = np.cumprod(goes_on[:, :-1], axis=1)
    return CASCADE_SHARE[users] * reached + (1 - CASCADE_SHARE[users]) * _by_position(appeal.shape[1])


def _by_position(depth: int) -> np.ndarray:
    return np.arange(1, depth + 1) ** -POSITION_DECAY
