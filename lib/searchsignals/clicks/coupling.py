"""Widening the cascade's posteriors where parameters trade off.

A page that falls silent after a click may mean that the click satisfied, or that nothing below appealed. A
posterior that holds the other parameters fixed misses this, and is too narrow for results that are often
shown together in the same order. The log likelihood's mixed second derivatives measure the trade-off, and
inverting them gives each parameter's variance with the others free (linear response).
"""

import numpy as np
from numba import njit

from searchsignals.clicks.cascade import Cascade, Lists, possible

# The priors keep pairs with fewer impressions all but independent.
MIN_IMPRESSIONS = 50
MAX_PAIRS = 40  # of a query, the most shown
# Bounds on the parameters end any ridge, so no direction is taken to be flatter than this.
_FLATTEST = 0.2


def widening(
    cascade: Cascade, impressions: np.ndarray, behaviour: np.ndarray, estimates: np.ndarray, sds: np.ndarray
) -> np.ndarray:
    """What to multiply `sds` by. It and `estimates` have a row of appeal and a row of relevance."""
    after_skip, after_irrelevant, after_relevant = possible(behaviour)
    span, appeal = after_relevant - after_irrelevant, estimates[0]
    onward = after_irrelevant + span * estimates[1]
    # How far one standard deviation moves the log odds of a tail's being read.
    scales = sds * np.array([-1 / (1 - appeal), span / (onward * (1 - onward))])
    factors, places = np.ones_like(sds), np.full(len(appeal), -1)
    events, chances = np.empty(len(cascade.scratch), np.int64), np.empty(len(cascade.scratch))

    frequent = np.flatnonzero(impressions >= MIN_IMPRESSIONS)
    bounds = np.searchsorted(frequent, cascade.query_pairs)
    for query in np.flatnonzero(np.diff(bounds) > 1):
        pairs = frequent[bounds[query] : bounds[query + 1]]
        if len(pairs) > MAX_PAIRS:  # Ties at the limit stay out together, as their order means nothing.
            pairs = pairs[impressions[pairs] > np.sort(impressions[pairs])[-MAX_PAIRS - 1]]
        places[pairs] = np.arange(len(pairs))
        covariance = np.zeros((2 * len(pairs), 2 * len(pairs)))
        first, end = cascade.query_lists[query : query + 2]
        scratch = cascade.scratch, events, chances
        _add_covariances(cascade.lists, first, end, places, after_skip, appeal, onward, scratch, covariance)
        scale = scales[:, pairs].ravel()
        precision = -(covariance + covariance.T) * np.outer(scale, scale)
        np.fill_diagonal(precision, 1)
        steepness, directions = np.linalg.eigh(precision)
        factors[:, pairs] = np.sqrt(directions**2 @ (1 / np.maximum(steepness, _FLATTEST))).reshape(2, -1)
    return factors


@njit(cache=True, error_model="numpy")
def _add_covariances(
    lists: Lists,
    first: int,
    end: int,
    places: np.ndarray,
    after_skip: float,
    appeal: np.ndarray,
    onward: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    covariance: np.ndarray,
) -> None:
    """Sum the posterior covariances of a tail's events: going on after its click, and examining each result.

    Each event implies those before it, so two have the covariance P(later) * (1 - P(earlier)).
    """
    silence, events, chances = scratch
    for index in range(first, end):
        start, length = lists.offsets[index], lists.offsets[index + 1] - lists.offsets[index]
        silence[length] = 1.0
        for top in range(length - 1, -1, -1):
            silence[top] = (1 - appeal[lists.pairs[start + top]]) * (1 - after_skip * (1 - silence[top + 1]))
            pages = lists.last_clicks[start + top - 1] if top else lists.unclicked[index]
            if pages == 0:
                continue
            count, reach = 0, 1 / silence[top]
            if top:
                pair = lists.pairs[start + top - 1]
                reach = onward[pair] / (1 - onward[pair] * (1 - silence[top]))
                if places[pair] >= 0:
                    events[0], chances[0], count = (
                        len(covariance) // 2 + places[pair],
                        reach * silence[top],
                        1,
                    )
            for rank in range(top, length):
                pair = lists.pairs[start + rank]
                if places[pair] >= 0:
                    events[count], chances[count] = places[pair], reach * silence[rank]
                    for earlier in range(count):
                        covariance[events[count], events[earlier]] += (
                            pages * chances[count] * (1 - chances[earlier])
                        )
                    count += 1
                reach *= (1 - appeal[pair]) * after_skip
