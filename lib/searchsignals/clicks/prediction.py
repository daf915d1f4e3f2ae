"""What a click model says about each impression of some pages."""

from dataclasses import dataclass

import numpy as np

from searchsignals.clicks import browsing, cascade
from searchsignals.clicks.pages import BadPages
from searchsignals.clicks.parameters import MARGIN, Parameters, band
from searchsignals.ragged import ranks


@dataclass(frozen=True)
class Estimates:
    """Flat arrays with one value for each result shown, in page order."""

    clicked: np.ndarray
    appeal: np.ndarray
    relevance: np.ndarray
    propensity: np.ndarray  # P(examined | the clicks above)
    examined: np.ndarray  # P(examined | all the page's clicks)

    @property
    def click(self) -> np.ndarray:
        """P(click | the clicks above)."""
        return self.propensity * self.appeal

    @property
    def log_likelihood(self) -> float:
        """The mean over results of ln P(what happened | the clicks above)."""
        return float(log_likelihoods(self.click, self.clicked).mean())


def log_likelihoods(click: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(np.where(clicked, click, 1 - click), MARGIN))


def estimate(
    parameters: Parameters,
    offsets: np.ndarray,
    clicked: np.ndarray,
    appeal: np.ndarray | None = None,
    relevance: np.ndarray | None = None,
) -> Estimates:
    """Follow pages down, given each impression's appeal and relevance, or else the prior means."""
    offsets, appeal, relevance = _checked(parameters, offsets, appeal, relevance)
    clicked = np.array(clicked, bool)
    if clicked.shape != appeal.shape:
        raise BadPages("clicked must hold one value for each result shown")
    if parameters.model == "cascade":
        chances = cascade.follow(parameters.behaviour, offsets, clicked, appeal, relevance)
        return Estimates(clicked, appeal, relevance, *chances)
    chances = browsing.follow(parameters.model, parameters.behaviour, offsets, clicked, appeal)
    return Estimates(clicked, appeal, appeal, *chances)


def estimate_pairs(
    parameters: Parameters,
    learned: tuple[np.ndarray, np.ndarray],
    pairs: np.ndarray,
    offsets: np.ndarray,
    clicked: np.ndarray,
    prior_appeal: np.ndarray | None = None,
) -> Estimates:
    """As `estimate`, from the pairs' appeal and relevance. A pair numbered -1 is new and gets the prior."""
    is_known = pairs >= 0
    appeal = parameters.prior_appeal(band(ranks(offsets)), prior_appeal)
    relevance = np.full(len(pairs), parameters.relevance_mean)
    appeal[is_known], relevance[is_known] = (values[pairs[is_known]] for values in learned)
    return estimate(parameters, offsets, clicked, appeal, relevance)


def propensities(
    parameters: Parameters,
    offsets: np.ndarray,
    clicked: np.ndarray,
    appeal: np.ndarray | None = None,
    relevance: np.ndarray | None = None,
) -> np.ndarray:
    """P(examined | the clicks above) for each impression. Page `i` is `offsets[i]:offsets[i + 1]`."""
    return estimate(parameters, offsets, clicked, appeal, relevance).propensity


def examination(
    parameters: Parameters,
    offsets: np.ndarray,
    appeal: np.ndarray | None = None,
    relevance: np.ndarray | None = None,
) -> np.ndarray:
    """P(examined) for each impression of lists that nobody has seen yet, such as a new ranking's."""
    offsets, appeal, relevance = _checked(parameters, offsets, appeal, relevance)
    if parameters.model == "cascade":
        return cascade.examination(parameters.behaviour, offsets, appeal, relevance)
    return browsing.examination(parameters.model, parameters.behaviour, offsets, appeal)


def _checked(
    parameters: Parameters, offsets: np.ndarray, appeal: np.ndarray | None, relevance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Arrays that the kernels, which check no bounds, can safely take."""
    offsets = np.array(offsets, np.int64)
    if offsets.ndim != 1 or len(offsets) == 0 or offsets[0] != 0 or (np.diff(offsets) < 0).any():
        raise BadPages("offsets must start at 0 and never fall")
    if appeal is None:
        appeal = parameters.appeal_means[band(ranks(offsets))]
    if relevance is None:
        relevance = np.full(offsets[-1], parameters.relevance_mean)
    appeal, relevance = np.clip(np.asarray(appeal, float), 0, 1 - MARGIN), np.asarray(relevance, float)
    if not appeal.shape == relevance.shape == (offsets[-1],):
        raise BadPages("appeal and relevance must hold one value for each result shown")
    return offsets, appeal, relevance
