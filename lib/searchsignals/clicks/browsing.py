"""The position-based model and the user browsing model.

A result is clicked if it is examined and it appeals. The chance of examination depends on a *context* that
the page itself shows: the position, and for the browsing model also how far above the latest click is and
how many clicks there have been. The top result is always examined, which fixes the scale of appeal.
"""

from functools import cache

import numpy as np
from numba import njit

from searchsignals.clicks.blocks import Block
from searchsignals.clicks.expectation import SETTLED, Expectation, PairPriors
from searchsignals.clicks.parameters import BANDS, Model, band
from searchsignals.clicks.posterior import Evidence
from searchsignals.ragged import offsets_of, ranks

# A history is no click yet, or a number of clicks and the distance from the latest. Larger values of either
# share the last one.
MOST_CLICKS = 5
FARTHEST = 9


def history_count(model: Model) -> int:
    return 1 + MOST_CLICKS * FARTHEST if model == "ubm" else 1


@cache
def describe(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The band, the clicks so far and the distance from the latest (0 for none) of every context."""
    history, bands = np.divmod(np.arange(history_count(model) * len(BANDS)), len(BANDS))
    clicks, distance = np.divmod(history - 1, FARTHEST)
    return bands, clicks + 1, np.where(history > 0, distance + 1, 0)


def contexts(model: Model, offsets: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    """The context of each impression."""
    result = np.empty(len(clicked), np.int16)
    _contexts(offsets, clicked, band(np.arange(np.diff(offsets).max(initial=0))), model == "ubm", result)
    return result


class Browsing:
    """A block as *cells*: the number of skips of each pair in each context."""

    def __init__(self, block: Block, model: Model) -> None:
        size, tally = len(describe(model)[0]), block.tally
        shown_in = contexts(model, block.offsets, block.clicked)
        self.clicks = tally.clicks.astype(float)
        self.context_clicks = np.bincount(shown_in[block.clicked], minlength=size)
        self.pair_cells = offsets_of(tally.impressions - tally.clicks)
        cells, skips = np.empty(self.pair_cells[-1], np.int16), np.zeros(self.pair_cells[-1], np.int32)
        places = self.pair_cells.copy(), np.full(size, -1)
        _merge(block.pairs, shown_in, block.clicked, *places, self.pair_cells, cells, skips)
        self.cells, self.skips = cells[: self.pair_cells[-1]], skips[: self.pair_cells[-1]]

    def expect(
        self,
        behaviour: np.ndarray,
        priors: PairPriors,
        appeal: np.ndarray,
        relevance: np.ndarray,
        sweeps: int,
    ) -> Expectation:
        appeal, missed, click = appeal.copy(), np.zeros(len(behaviour)), np.empty(len(self.cells))
        examined, examined_squared = np.zeros((2, len(appeal)))
        _settle(
            self.pair_cells, self.cells, self.skips, behaviour, self.clicks + priors.clicks, priors.skips,
            sweeps, appeal, examined, examined_squared, missed, click,
        )  # fmt: skip
        log_likelihood = (
            (self.skips * np.log(1 - click)).sum()
            + (self.clicks * np.log(appeal)).sum()
            + (self.context_clicks * np.log(behaviour)).sum()
        )
        evidence = Evidence(appeal, self.clicks, np.zeros(len(appeal)), examined, examined_squared)
        # Only results that appeal are trials of examination. Counting the others too, as is usual, gives
        # the same estimate in many more rounds.
        trials = self.context_clicks + missed
        return Expectation(appeal, relevance, evidence, None, self.context_clicks, trials, log_likelihood)


def follow(
    model: Model, behaviour: np.ndarray, offsets: np.ndarray, clicked: np.ndarray, appeal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each impression, P(examined | the clicks above) and P(examined | all the page's clicks)."""
    propensity = behaviour[contexts(model, offsets, clicked)]
    return propensity, np.where(clicked, 1, propensity * (1 - appeal) / (1 - propensity * appeal))


def examination(model: Model, behaviour: np.ndarray, offsets: np.ndarray, appeal: np.ndarray) -> np.ndarray:
    """For each impression, P(examined) before any click is known: an average over the histories."""
    if model == "pbm":
        return behaviour[band(ranks(offsets))]
    table, lengths = behaviour.reshape(-1, len(BANDS)), np.diff(offsets)
    _, clicks, distance = (values[:: len(BANDS)] for values in describe(model))
    moves = np.eye(len(table))
    after_skip = moves[np.arange(len(table)) + ((distance > 0) & (distance < FARTHEST))]
    after_click = moves[1 + np.minimum(clicks, MOST_CLICKS - 1) * FARTHEST]

    result, pages = np.empty(len(appeal)), np.arange(len(lengths))
    histories = np.tile(moves[0], (len(pages), 1))
    for rank, position_band in enumerate(band(np.arange(lengths.max(initial=0)))):
        goes_on = lengths[pages] > rank
        pages, histories = pages[goes_on], histories[goes_on]
        at, examined = offsets[pages] + rank, histories * table[:, position_band]
        result[at] = examined.sum(axis=1)
        click = examined * appeal[at, np.newaxis]
        histories = (histories - click) @ after_skip + click @ after_click
    return result


_BAND_COUNT = len(BANDS)


@njit(cache=True)
def _contexts(
    offsets: np.ndarray, clicked: np.ndarray, bands: np.ndarray, with_history: bool, result: np.ndarray
) -> None:
    for page in range(len(offsets) - 1):
        clicks = latest = 0
        for at in range(offsets[page], offsets[page + 1]):
            history = (min(clicks, MOST_CLICKS) - 1) * FARTHEST + min(at - latest, FARTHEST) if clicks else 0
            result[at] = history * _BAND_COUNT + bands[at - offsets[page]]
            if with_history and clicked[at]:
                clicks += 1
                latest = at


@njit(cache=True)
def _merge(
    pairs: np.ndarray,
    shown_in: np.ndarray,
    clicked: np.ndarray,
    pair_end: np.ndarray,
    context_cell: np.ndarray,
    pair_cells: np.ndarray,
    cells: np.ndarray,
    skips: np.ndarray,
) -> None:
    """Sort the skips by pair into `cells`, then merge each pair's equal contexts in place."""
    for at in range(len(pairs)):
        if not clicked[at]:
            cells[pair_end[pairs[at]]] = shown_in[at]
            pair_end[pairs[at]] += 1
    count = start = 0
    for pair in range(len(pair_cells) - 1):
        for at in range(start, pair_end[pair]):
            context = cells[at]
            if context_cell[context] < pair_cells[pair]:
                context_cell[context] = count
                cells[count] = context
                count += 1
            skips[context_cell[context]] += 1
        start = pair_end[pair]
        pair_cells[pair + 1] = count


@njit(cache=True, error_model="numpy")
def _settle(
    pair_cells: np.ndarray,
    cells: np.ndarray,
    skips: np.ndarray,
    behaviour: np.ndarray,
    clicks: np.ndarray,
    prior_skips: np.ndarray,
    sweeps: int,
    appeal: np.ndarray,
    examined: np.ndarray,
    examined_squared: np.ndarray,
    missed: np.ndarray,
    click: np.ndarray,
) -> None:
    """Run EM on one pair at a time until it settles, then add up its expected counts."""
    for pair in range(len(appeal)):
        value = appeal[pair]
        for _ in range(sweeps):
            trials = clicks[pair] + prior_skips[pair]
            for cell in range(pair_cells[pair], pair_cells[pair + 1]):
                chance = behaviour[cells[cell]]
                trials += skips[cell] * chance * (1 - value) / (1 - chance * value)
            old, value = value, clicks[pair] / trials
            if (value - old) ** 2 * trials <= SETTLED**2 * value * (1 - value):
                break
        appeal[pair] = value
        for cell in range(pair_cells[pair], pair_cells[pair + 1]):
            chance = behaviour[cells[cell]]
            click[cell] = chance * value
            inverse = 1 / (1 - chance * value)
            seen = chance * (1 - value) * inverse
            examined[pair] += skips[cell] * seen
            examined_squared[pair] += skips[cell] * seen * seen
            missed[cells[cell]] += skips[cell] * value * (1 - chance) * inverse
