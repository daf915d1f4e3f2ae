"""The cascade with three continuation probabilities.

The first result is examined. An examined result is clicked with probability `appeal`, and a clicked one
satisfies with probability `relevance`. The user goes on with one probability after a skip, another after an
irrelevant click and a third after a relevant one.

Everything down to a page's last click was examined, so those counts never change. What remains is the
silent tail, and the chance of silence from any position on depends on the list alone. So one backward and
one forward pass over a list give the exact expected counts of all the pages that show it.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from searchsignals.clicks.blocks import Block
from searchsignals.clicks.expectation import SETTLED, Expectation, PairPriors
from searchsignals.clicks.parameters import MARGIN
from searchsignals.clicks.posterior import Evidence
from searchsignals.ragged import gather, offsets_of, spread

# Columns of the counts that a sweep adds up for each pair, in the silent tails.
SKIPS, SKIPS_SQUARED, STOPS, STOPS_SQUARED = range(4)
# Columns of the counts that are known without one.
CLICKS, KNOWN_SKIPS, FOLLOWED_CLICKS = range(3)


class Lists(NamedTuple):
    """The distinct lists of a block, and where the pages that show each one fell silent."""

    offsets: np.ndarray
    pairs: np.ndarray
    last_clicks: np.ndarray  # for each place in a list, the pages whose last click is there
    unclicked: np.ndarray  # for each list, the pages with no click


class Cascade:
    """A block, arranged for the cascade."""

    def __init__(self, block: Block, stop_at_first_click: bool = False) -> None:
        example = np.empty(block.lists.max(initial=-1) + 1, np.int64)
        example[block.lists] = np.arange(block.page_count)
        offsets, impressions = gather(block.offsets, example)
        list_queries = spread(np.arange(len(block.queries)), block.query_pages)[example]
        self.query_lists = offsets_of(np.bincount(list_queries, minlength=len(block.queries)))
        self.query_pairs = block.query_pairs
        self.lists = Lists(
            offsets,
            block.pairs[impressions],
            np.zeros(offsets[-1], np.int32),
            np.zeros(len(example), np.int32),
        )
        self.known = np.zeros((len(block.result_ids), 3))
        _count(block.offsets, block.clicked, block.lists, stop_at_first_click, self.lists, self.known)
        self.scratch = np.empty(np.diff(offsets).max(initial=0) + 1)

    def expect(
        self,
        behaviour: np.ndarray,
        priors: PairPriors,
        appeal: np.ndarray,
        relevance: np.ndarray,
        sweeps: int,
    ) -> Expectation:
        continuation = after_skip, after_irrelevant, after_relevant = possible(behaviour)
        appeal, relevance, counts = appeal.copy(), relevance.copy(), np.zeros((len(appeal), 4))
        onward = after_irrelevant + (after_relevant - after_irrelevant) * relevance
        went_on, could_go_on, log_likelihood = _settle(
            self.query_lists, self.query_pairs, self.lists, self.known, continuation,
            (priors.clicks, priors.skips), (priors.relevant, priors.irrelevant), sweeps,
            appeal, relevance, onward, counts, self.scratch,
        )  # fmt: skip
        clicks, skips, followed = self.known.T
        log_likelihood += (
            clicks * np.log(appeal) + skips * np.log((1 - appeal) * after_skip) + followed * np.log(onward)
        ).sum()
        return Expectation(
            appeal,
            relevance,
            Evidence(appeal, clicks, skips, counts[:, SKIPS], counts[:, SKIPS_SQUARED]),
            Evidence(onward, followed, np.zeros(len(appeal)), counts[:, STOPS], counts[:, STOPS_SQUARED]),
            # The two continuations after a click are learned with the prior of relevance.
            np.array([went_on + skips.sum(), 0, 0]),
            np.array([could_go_on + skips.sum(), 0, 0]),
            log_likelihood,
        )


def possible(behaviour: np.ndarray) -> tuple[float, float, float]:
    """The continuations, moved off 0 and 1."""
    after_skip, after_irrelevant, after_relevant = np.clip(behaviour, MARGIN, 1 - MARGIN).tolist()
    return after_skip, after_irrelevant, after_relevant


def follow(
    behaviour: np.ndarray, offsets: np.ndarray, clicked: np.ndarray, appeal: np.ndarray, relevance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each impression, P(examined | the clicks above) and P(examined | all the page's clicks)."""
    after_skip, after_irrelevant, after_relevant = possible(behaviour)
    onward = after_irrelevant + (after_relevant - after_irrelevant) * relevance
    propensity, examined = np.empty(len(clicked)), np.ones(len(clicked))
    _follow(offsets, clicked, appeal, onward, after_skip, propensity, examined)
    return propensity, examined


def examination(
    behaviour: np.ndarray, offsets: np.ndarray, appeal: np.ndarray, relevance: np.ndarray
) -> np.ndarray:
    """For each impression, P(examined) before any click is known."""
    after_skip, after_irrelevant, after_relevant = possible(behaviour)
    onward = after_irrelevant + (after_relevant - after_irrelevant) * relevance
    step = np.log((1 - appeal) * after_skip + appeal * onward)
    above = np.concatenate([[0], np.cumsum(step)])
    return np.exp(above[:-1] - spread(above[offsets[:-1]], offsets))


@njit(cache=True)
def _count(
    offsets: np.ndarray,
    clicked: np.ndarray,
    page_lists: np.ndarray,
    stop_at_first_click: bool,
    lists: Lists,
    known: np.ndarray,
) -> None:
    for page in range(len(page_lists)):
        start, length, last = offsets[page], offsets[page + 1] - offsets[page], -1
        for rank in range(length):
            if clicked[start + rank] and (last < 0 or not stop_at_first_click):
                last = rank
        if last < 0:
            lists.unclicked[page_lists[page]] += 1
            continue
        place = lists.offsets[page_lists[page]]
        lists.last_clicks[place + last] += 1
        for rank in range(last + 1):
            pair, click = lists.pairs[place + rank], clicked[start + rank]
            known[pair, CLICKS] += click
            known[pair, KNOWN_SKIPS] += not click
            known[pair, FOLLOWED_CLICKS] += click and rank < last


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def sweep(
    lists: Lists,
    first: int,
    end: int,
    after_skip: float,
    appeal: np.ndarray,
    onward: np.ndarray,
    with_likelihood: bool,
    counts: np.ndarray,
    silence: np.ndarray,
) -> tuple[float, float, float]:
    """Add the expected counts in the silent tails of lists `first` to `end` to `counts`.

    `onward` is each pair's chance that the user goes on after clicking it. Returns how often users went on
    after a skip, how often they could have, and the tails' log likelihood.
    """
    offsets, pairs, last_clicks, unclicked = lists
    went_on = could_go_on = log_likelihood = 0.0
    for index in range(first, end):
        # Unsigned indices spare numba its test for negative ones.
        start, length = np.uint64(offsets[index]), np.uint64(offsets[index + 1] - offsets[index])
        one = np.uint64(1)
        if length == 0:
            continue

        # silence[k] is P(no click from k on | k is examined).
        silence[length] = below = 1.0
        for step in range(length):
            rank = length - one - step
            skip = 1 - appeal[np.uint32(pairs[start + rank])]
            silence[rank] = below = skip * (1 - after_skip) + skip * after_skip * below

        # `reach` sums, over the pages that are silent from here on, P(getting here) / P(their tail).
        reach = unclicked[index] / below
        reach_squared = reach / below
        if with_likelihood and unclicked[index]:
            log_likelihood += unclicked[index] * np.log(below)
        for place in range(length):
            rank = np.uint64(place)
            pair, here = np.uint32(pairs[start + rank]), silence[rank]
            counts[pair, SKIPS] += reach * here
            counts[pair, SKIPS_SQUARED] += reach_squared * here * here
            if rank + one == length:
                break
            below, passed = silence[rank + one], (1 - appeal[pair]) * after_skip
            could_go_on += reach * here
            reach *= passed
            reach_squared *= passed * passed
            went_on += reach * below
            pages = last_clicks[start + rank]
            if pages:
                go = onward[pair]
                inverse = 1 / (1 - go + go * below)
                stopped = (1 - go) * (1 - below) * inverse
                counts[pair, STOPS] += pages * stopped
                counts[pair, STOPS_SQUARED] += pages * stopped * stopped
                reach += pages * go * inverse
                reach_squared += pages * go * inverse * go * inverse
                if with_likelihood:
                    log_likelihood -= pages * np.log(inverse)
    return went_on, could_go_on, log_likelihood


@njit(cache=True, error_model="numpy")
def _settle(
    query_lists: np.ndarray,
    query_pairs: np.ndarray,
    lists: Lists,
    known: np.ndarray,
    continuation: tuple[float, float, float],
    appeal_prior: tuple[np.ndarray, np.ndarray],
    relevance_prior: tuple[float, float],
    sweeps: int,
    appeal: np.ndarray,
    relevance: np.ndarray,
    onward: np.ndarray,
    counts: np.ndarray,
    silence: np.ndarray,
) -> tuple[float, float, float]:
    """Run EM on one query at a time, while its lists are in the processor's cache, until its pairs settle."""
    after_skip, after_irrelevant, after_relevant = continuation
    span = after_relevant - after_irrelevant
    prior_clicks, prior_skips = appeal_prior
    prior_relevant, prior_irrelevant = relevance_prior
    went_on = could_go_on = log_likelihood = 0.0
    for query in range(len(query_lists) - 1):
        first, end, remaining = query_lists[query], query_lists[query + 1], sweeps
        while True:
            sums = sweep(lists, first, end, after_skip, appeal, onward, remaining == 0, counts, silence)
            if remaining == 0:
                break
            moved = False
            for pair in range(query_pairs[query], query_pairs[query + 1]):
                clicks = known[pair, CLICKS] + prior_clicks[pair]
                trials = clicks + known[pair, KNOWN_SKIPS] + counts[pair, SKIPS] + prior_skips[pair]
                new = clicks / trials
                moved |= (new - appeal[pair]) ** 2 * trials > SETTLED**2 * new * (1 - new)
                appeal[pair] = new
                if known[pair, CLICKS]:
                    # The M-step has no closed form here, so take a step of Newton's method, kept in bounds.
                    old, go, stops = relevance[pair], known[pair, FOLLOWED_CLICKS], counts[pair, STOPS]
                    on, off = span / onward[pair], span / (1 - onward[pair])
                    yes, no = prior_relevant / old, prior_irrelevant / (1 - old)
                    curvature = go * on * on + stops * off * off + yes / old + no / (1 - old)
                    new = old + (go * on - stops * off + yes - no) / curvature
                    new = min(max(new, old / 2), (1 + old) / 2)
                    moved |= (new - old) ** 2 * curvature > SETTLED**2
                    relevance[pair] = new
                    onward[pair] = after_irrelevant + span * new
                for column in range(4):
                    counts[pair, column] = 0
            remaining = remaining - 1 if moved else 0
        went_on += sums[0]
        could_go_on += sums[1]
        log_likelihood += sums[2]
    return went_on, could_go_on, log_likelihood


@njit(cache=True, error_model="numpy")
def _follow(
    offsets: np.ndarray,
    clicked: np.ndarray,
    appeal: np.ndarray,
    onward: np.ndarray,
    after_skip: float,
    propensity: np.ndarray,
    examined: np.ndarray,
) -> None:
    for page in range(len(offsets) - 1):
        chance = 1.0
        for at in range(offsets[page], offsets[page + 1]):
            propensity[at] = chance
            skipped = chance * (1 - appeal[at]) / max(1 - chance * appeal[at], MARGIN**2)
            chance = onward[at] if clicked[at] else skipped * after_skip
        silence = 1.0
        for at in range(offsets[page + 1] - 1, offsets[page] - 1, -1):
            if clicked[at]:
                break
            silence = (1 - appeal[at]) * (1 - after_skip + after_skip * silence)
            examined[at] = propensity[at] * silence / (1 - propensity[at] + propensity[at] * silence)
