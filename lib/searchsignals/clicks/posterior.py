"""The posterior of one probability for each pair, with the other parameters held at their estimates."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import reduce
from operator import add
from typing import Self

import numpy as np
from scipy.special import digamma, expit, logit

_NODES = np.linspace(0, 1, 40)[:, np.newaxis]
_PAIRS_AT_ONCE = 1024  # keeps the nodes of a batch in the processor's cache
_NEWTON_STEPS = 4


@dataclass(frozen=True)
class Evidence:
    """What the pages say about an event of probability p: a click, or going on after one.

    Some trials are known successes or failures. Every other page multiplies the likelihood by
    `1 + w * ((1 - p) / (1 - at) - 1)`, where w is the posterior probability, at `p = at`, that it holds a
    failure. Those factors are kept as the sums of w and of its square, which fix their product's slope and
    curvature, and the product itself when they are all equal.
    """

    at: np.ndarray
    successes: np.ndarray
    failures: np.ndarray
    likely_failures: np.ndarray
    likely_failures_squared: np.ndarray

    @property
    def all_failures(self) -> np.ndarray:
        return self.failures + self.likely_failures

    @property
    def typical_failure(self) -> np.ndarray:
        """How much one page typically adds to `all_failures`."""
        return (self.failures + self.likely_failures_squared) / (self.all_failures + 1e-100)

    def take(self, pairs: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[pairs] for field in fields(self)))

    def capped(self, trials: float) -> Self:
        """The same rates, from at most this many trials for each pair."""
        scale = trials / np.maximum(self.successes + self.all_failures, trials)
        return type(self)(self.at, *(scale * getattr(self, field.name) for field in fields(self)[1:]))

    def mean_per_success(self, strength: float) -> np.ndarray:
        """The posterior mean of p is close to this times the successes, those of the prior included.

        It is exact for a pair that was shown once, and when no trial is in doubt.
        """
        known = strength + self.successes
        others = known + 1 - self.typical_failure
        return others / (known * (others + self.all_failures))


@dataclass(frozen=True)
class Posterior:
    """A probability x with a Beta(a, b) prior, where the evidence is on `p = low + (high - low) * x`.

    For appeal, p is x. For relevance, p is the chance of going on after a click.
    """

    evidence: Evidence
    a: np.ndarray
    b: np.ndarray
    low: float = 0.0
    high: float = 1.0

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each x."""
        mean = self.a / (self.a + self.b)
        variance = mean * (1 - mean) / (self.a + self.b + 1)
        for pairs, grid in self._grids():
            mean[pairs] = grid.average(grid.x)
            variance[pairs] = grid.average((grid.x - mean[pairs]) ** 2)
        return mean, np.sqrt(variance)

    def scores(self) -> np.ndarray:
        """Each pair's gradient of the log marginal likelihood in a, b, low and high, as four rows.

        The last two stay 0 when p is x, which leaves no range to learn.
        """
        scores = np.zeros((4, len(self.a)))
        for pairs, grid in self._grids():
            a, b = self.a[pairs], self.b[pairs]
            scores[:2, pairs] = [grid.average(grid.log_x), grid.average(grid.log_rest)]
            scores[:2, pairs] += digamma(a + b) - digamma([a, b])
            if (self.low, self.high) != (0, 1):
                slope = grid.likelihood.slope(grid.x)
                scores[3, pairs] = grid.average(slope * grid.x)
                scores[2, pairs] = grid.average(slope) - scores[3, pairs]
        return scores

    def _grids(self) -> Iterator[tuple[np.ndarray, "_Grid"]]:
        informed = np.flatnonzero(self.evidence.successes + self.evidence.all_failures > 0)
        for start in range(0, len(informed), _PAIRS_AT_ONCE):
            pairs = informed[start : start + _PAIRS_AT_ONCE]
            evidence, a, b = self.evidence.take(pairs), self.a[pairs], self.b[pairs]
            likelihood = _Likelihood(evidence, self.low, self.high)
            if (self.low, self.high) == (0, 1):  # Known trials are then conjugate with the prior.
                a, b = a + evidence.successes, b + evidence.failures
                del likelihood.factors[1:]
            yield pairs, _Grid(likelihood, a, b)


class _Likelihood:
    """A product of powers of linear functions of p, each held as its power, value at `low` and slope."""

    def __init__(self, evidence: Evidence, low: float, high: float) -> None:
        self.span = high - low
        self.start = (evidence.at - low) / self.span if self.span else np.full(len(evidence.at), 0.5)
        share = np.minimum(evidence.likely_failures_squared / (evidence.likely_failures + 1e-100), 1)
        slope = share / (1 - evidence.at)
        factors: list[tuple[np.ndarray, np.ndarray | float, np.ndarray | float]] = [
            (evidence.likely_failures / (share + 1e-12), 1 - share + slope * (1 + 1e-12), -slope),
            (evidence.successes, 0.0, 1.0),
        ]
        self.factors = [(power, base + rise * low, rise) for power, base, rise in factors]

    def log(self, x: np.ndarray) -> np.ndarray:
        return reduce(
            add, (power * np.log(base + rise * self.span * x) for power, base, rise in self.factors)
        )

    def slope(self, x: np.ndarray) -> np.ndarray:
        """Of the log likelihood, in p."""
        return reduce(
            add, (power * rise / (base + rise * self.span * x) for power, base, rise in self.factors)
        )

    def bend(self, x: np.ndarray) -> np.ndarray:
        """Its curvature in p, with the sign turned."""
        return reduce(
            add, (power * (rise / (base + rise * self.span * x)) ** 2 for power, base, rise in self.factors)
        )


class _Grid:
    """Quadrature nodes in log odds: dense at each pair's mode, and ever wider toward the tails.

    An even grid over (0, 1) would miss both the peak of a million impressions and the pole of a weak prior.
    """

    def __init__(self, likelihood: _Likelihood, a: np.ndarray, b: np.ndarray) -> None:
        mode = logit(np.clip(likelihood.start, 1e-6, 1 - 1e-6))
        for _ in range(_NEWTON_STEPS):
            x = expit(mode)
            chain = likelihood.span * x * (1 - x)
            pull = a * (1 - x) - b * x + likelihood.slope(x) * chain
            curvature = a * (1 - x) ** 2 + b * x**2 + likelihood.bend(x) * chain**2
            mode += pull / np.maximum(curvature, np.abs(pull))
        width = np.minimum(curvature**-0.5, 1)
        # In log odds the tails fall at the rates a and b, or faster. They are followed far, because the
        # error of cutting them has one sign and adds up over all the pairs when a prior is learned.
        left, right = (np.arcsinh(np.maximum(10, 14 / rate / width)) for rate in (a, b))
        growth = np.exp((left + right) * _NODES - left)
        decay = 1 / growth
        log_odds = mode + width / 2 * (growth - decay)

        self.likelihood = likelihood
        self.log_x = np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))
        self.log_rest = self.log_x - log_odds
        self.x = np.exp(self.log_x)
        density = a * self.log_x + b * self.log_rest + likelihood.log(self.x)
        weights = np.exp(density - density.max(axis=0)) * (growth + decay)
        self.weights = weights / weights.sum(axis=0)

    def average(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("np,np->p", self.weights, values)
