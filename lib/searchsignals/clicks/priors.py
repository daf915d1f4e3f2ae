"""Empirical Bayes: learning the priors from the pilot.

Most pairs of a real log are seen once or twice, so the priors decide their estimates. They are fitted with
the pairs' own parameters integrated out: fitting them to the pairs' point estimates would make every prior
ever narrower.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from searchsignals.clicks import smoothing
from searchsignals.clicks.acceleration import Accelerator, log_odds
from searchsignals.clicks.blocks import Block
from searchsignals.clicks.expectation import Expectation
from searchsignals.clicks.parameters import GROUPS, Model, Parameters
from searchsignals.clicks.pilot import evenly, pair_hashes
from searchsignals.clicks.posterior import Evidence, Posterior
from searchsignals.clicks.solver import Solver, relevance_posterior

# What is assumed until the logs say otherwise.
CONTINUATION = (0.9, 0.8, 0.2)
APPEAL = 0.25
APPEAL_STRENGTH = 5.0
RELEVANCE_STRENGTH = 2.0
BEHAVIOUR_STRENGTH = 50.0
_SKIP_STRENGTH = 5.0

_MAX_ROUNDS = 60
_TOLERANCE = 0.2  # the squares of two rounds' moves, in standard errors
_STRATUM_PAIRS = 1500
_MOST_TRIALS = 100  # of one pair, so that a popular result cannot set everybody's continuations


@dataclass(frozen=True)
class Assumptions:
    """A model, and the parts of it that are fixed and not learned."""

    model: Model = "cascade"
    continuation: tuple[float, float, float] | None = None
    prior: tuple[float, float] | None = None

    def initial(self, start: Parameters | None = None) -> Parameters:
        if start is None:
            behaviour = (
                np.array(CONTINUATION) if self.model == "cascade" else smoothing.examination(self.model).guess
            )
            means = np.full(GROUPS, APPEAL)
            start = Parameters(
                self.model, behaviour, behaviour, means, 1, APPEAL_STRENGTH, 0.5, RELEVANCE_STRENGTH
            )
        if self.continuation:
            behaviour = np.array(self.continuation, float)
            start = replace(start, behaviour=behaviour, behaviour_prior=behaviour)
        if self.prior:
            mean, strength = self.prior[0] / sum(self.prior), float(sum(self.prior))
            start = replace(start, appeal_means=np.full(GROUPS, mean), appeal_strength=strength)
            start = replace(start, appeal_scale=1, relevance_mean=mean, relevance_strength=strength)
        return start


def next_behaviour(parameters: Parameters, successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The M-step of the global parameters."""
    prior = parameters.behaviour_prior
    return prior + (successes - trials * prior) / (trials + BEHAVIOUR_STRENGTH)


def learn(pilot: Block, assumptions: Assumptions, start: Parameters | None = None) -> Parameters:
    """Fit all that is not fixed to the pilot, by turns with its pairs."""
    parameters = assumptions.initial(start or _first_guess(pilot, assumptions.initial()))
    if assumptions.prior and assumptions.continuation:
        return parameters
    solver, accelerator, solved = Solver(pilot, parameters), Accelerator(), None
    repeated, repeated_weights = _subsample(pilot, pilot.tally.impressions > 1)
    clicked, clicked_weights = _subsample(pilot, pilot.tally.clicks > 0)
    smoother, last_move = smoothing.appeal(assumptions.model, pilot, APPEAL), np.inf
    for _ in range(_MAX_ROUNDS):
        solved = solver.solve(parameters, start=solved)
        new = parameters
        if not assumptions.continuation:
            new = _fit_behaviour(new, solved)
        if not assumptions.prior:
            new = _fit_appeal_means(new, solver, solved.appeal_evidence, smoother)
            whole = solver.appeal_posterior(parameters, solved)
            posterior = Posterior(whole.evidence.take(repeated), whole.a[repeated], whole.b[repeated])
            new = _fit_appeal_strength(new, posterior, repeated_weights)
        if solved.relevance_evidence:
            new = _fit_after_click(new, assumptions, solved.relevance_evidence.take(clicked), clicked_weights)

        old_vector, information = _pack(parameters), _information(new, solver, solved)
        vector = accelerator.leap(old_vector, _pack(new), information)
        move = (information * (log_odds(vector) - log_odds(old_vector)) ** 2).sum()
        parameters = assumptions.initial(_unpack(new, vector))
        # One short move may only mean that the accelerator has not found its direction yet.
        if move + last_move < _TOLERANCE:
            break
        last_move = move
    return parameters


def _first_guess(pilot: Block, defaults: Parameters) -> Parameters:
    """Blame position for the whole fall in clicks down the page, until the pairs show otherwise."""
    shown = np.flatnonzero(np.diff(pilot.offsets))
    top, bottom = (pilot.clicked[at].sum() for at in (pilot.offsets[shown], pilot.offsets[shown + 1] - 1))
    appeal, behaviour = (top + 1) / (len(shown) + 1 / APPEAL), defaults.behaviour.copy()
    if defaults.model == "cascade":
        clicks = pilot.clicked.sum() + _SKIP_STRENGTH
        onward = (clicks - top) / (clicks - bottom)
        behaviour[0] = np.clip((onward - appeal * behaviour[1:].mean()) / (1 - appeal), 0.3, 0.95)
    return replace(
        defaults, behaviour=behaviour, behaviour_prior=behaviour, appeal_means=np.full(GROUPS, appeal)
    )


def _subsample(pilot: Block, eligible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Few enough pairs to integrate in every round, and how many pairs each stands for.

    Those with no click, one click and more are sampled apart: the last are rare, and say the most.
    """
    tally, chosen, weights = pilot.tally, [], []
    for clicks in range(3):
        pairs = np.flatnonzero(eligible & (np.minimum(tally.clicks, 2) == clicks))
        count = len(pairs)
        if count > _STRATUM_PAIRS:
            alike = np.lexsort((pair_hashes(pilot, pairs), tally.mean_rank[pairs], tally.impressions[pairs]))
            pairs = evenly(pairs[alike], _STRATUM_PAIRS)
        chosen.append(pairs)
        weights.append(np.full(len(pairs), max(count / _STRATUM_PAIRS, 1)))
    return np.concatenate(chosen), np.concatenate(weights)


def _fit_behaviour(parameters: Parameters, solved: Expectation) -> Parameters:
    successes, trials, prior = solved.successes, solved.trials, parameters.behaviour_prior.copy()
    if parameters.model == "cascade":
        prior[0] = (successes[0] + _SKIP_STRENGTH * CONTINUATION[0]) / (trials[0] + _SKIP_STRENGTH)
    else:
        # A context that has plenty of its own data should not outvote all the others.
        weight = BEHAVIOUR_STRENGTH / (trials + BEHAVIOUR_STRENGTH) if parameters.model == "ubm" else 1
        prior = smoothing.examination(parameters.model).step(prior, weight * successes, weight * trials)
    parameters = replace(parameters, behaviour_prior=prior)
    return replace(parameters, behaviour=next_behaviour(parameters, successes, trials))


def _fit_appeal_means(
    parameters: Parameters, solver: Solver, evidence: Evidence, smoother: smoothing.Smoother
) -> Parameters:
    """Solve for the prior means that equal the average of their pairs' posterior means."""
    strength, supplied = parameters.appeal_strength, solver.block.prior_appeal
    share = evidence.mean_per_success(strength)
    successes, trials = (strength + 1) * share * evidence.successes, (strength + 1) * (1 - strength * share)
    if supplied is not None:
        parameters = replace(parameters, appeal_scale=(successes.sum() + 1) / ((trials * supplied).sum() + 1))
    by_group = (np.bincount(solver.groups, counts, GROUPS) for counts in (successes, trials))
    return replace(parameters, appeal_means=smoother.step(parameters.appeal_means, *by_group))


def _fit_appeal_strength(parameters: Parameters, posterior: Posterior, weights: np.ndarray) -> Parameters:
    in_a, in_b, _, _ = posterior.scores()
    scores = np.array([posterior.a * in_a + posterior.b * in_b])
    value = _climb(
        np.log([parameters.appeal_strength]), scores, weights, np.log([APPEAL_STRENGTH]), np.ones(1)
    )
    return replace(parameters, appeal_strength=float(np.exp(value[0])))


def _fit_after_click(
    parameters: Parameters, assumptions: Assumptions, evidence: Evidence, weights: np.ndarray
) -> Parameters:
    """Fit the prior of relevance and the two continuations after a click.

    Clicks only reveal the chance of going on after each result, and these four numbers together describe
    how that chance is spread over results. Priors settle what is left open. The continuation after a
    relevant click is held as a share of the other, which keeps the two in order.
    """
    in_a, in_b, in_irrelevant, in_relevant = relevance_posterior(
        parameters, evidence.capped(_MOST_TRIALS)
    ).scores()
    (a, b), mean = parameters.relevance_prior, parameters.relevance_mean
    if assumptions.continuation:
        _, irrelevant, relevant = CONTINUATION
    else:
        _, irrelevant, relevant = parameters.behaviour
    ratio = relevant / irrelevant
    scores = np.array(
        [
            (in_a - in_b) * a * (1 - mean),
            in_a * a + in_b * b,
            (in_irrelevant + ratio * in_relevant) * irrelevant * (1 - irrelevant),
            in_relevant * relevant * (1 - ratio),
        ]
    )
    values = np.array([logit(mean), np.log(a + b), logit(irrelevant), logit(ratio)])
    centres = [0, np.log(RELEVANCE_STRENGTH), *logit([CONTINUATION[1], CONTINUATION[2] / CONTINUATION[1]])]
    spreads = np.array([0.25, 0.35, 0.7, 0.7])
    free = np.repeat([not assumptions.prior, not assumptions.continuation], 2)
    values[free] = _climb(values[free], scores[free], weights, np.array(centres)[free], spreads[free])

    if not assumptions.prior:
        parameters = replace(
            parameters, relevance_mean=expit(values[0]), relevance_strength=np.exp(values[1])
        )
    if not assumptions.continuation:
        after_click = np.cumprod(expit(values[2:]))
        parameters = replace(
            parameters,
            behaviour=np.r_[parameters.behaviour[0], after_click],
            behaviour_prior=np.r_[parameters.behaviour_prior[0], after_click],
        )
    return parameters


def _climb(
    values: np.ndarray, scores: np.ndarray, weights: np.ndarray, centres: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """One scoring step up the marginal likelihood, under normal priors.

    `scores` holds each pair's gradient as a column, and their outer products stand in for the curvature.
    """
    curvature = np.einsum("ip,jp->ij", scores * weights, scores) + np.diag(spreads**-2)
    step = np.linalg.solve(curvature, (scores * weights).sum(axis=1) - (values - centres) / spreads**2)
    return values + step / max(1, 2 * np.abs(step).max())


def _pack(parameters: Parameters) -> np.ndarray:
    """Every learned number as a probability; a positive number is read as odds."""
    odds = np.array([parameters.appeal_scale, parameters.appeal_strength, parameters.relevance_strength])
    behaviours = np.array([parameters.behaviour, parameters.behaviour_prior])
    if parameters.model == "cascade":
        behaviours[:, 2] /= behaviours[:, 1] + 1e-100
    return np.r_[behaviours.ravel(), parameters.appeal_means, parameters.relevance_mean, odds / (1 + odds)]


def _unpack(like: Parameters, vector: np.ndarray) -> Parameters:
    behaviours = vector[: 2 * len(like.behaviour)].reshape(2, -1).copy()
    if like.model == "cascade":
        behaviours[:, 2] *= behaviours[:, 1]
    scale, appeal_strength, relevance_strength = (vector[-3:] / (1 - vector[-3:])).tolist()
    means, relevance_mean = vector[behaviours.size : -4], float(vector[-4])
    return Parameters(
        like.model,
        behaviours[0],
        behaviours[1],
        means,
        scale,
        appeal_strength,
        relevance_mean,
        relevance_strength,
    )


def _information(parameters: Parameters, solver: Solver, solved: Expectation) -> np.ndarray:
    """Roughly how much the pilot knows about the log odds of each packed number."""
    behaviour = solved.trials * parameters.behaviour * (1 - parameters.behaviour)
    clicked = solver.block.tally.clicks > 0
    means = np.bincount(solver.groups[clicked], minlength=GROUPS)
    rest = min(clicked.sum(), 2 * _STRATUM_PAIRS) / 20 + 1
    if parameters.model == "cascade":
        behaviour[1:] = rest
    return np.r_[behaviour, np.zeros(len(behaviour)), means, np.full(4, rest)]
