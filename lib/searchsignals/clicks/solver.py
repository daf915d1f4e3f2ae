"""One block under one model: its pairs' estimates and posteriors, given the global parameters."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from searchsignals.clicks.blocks import Block
from searchsignals.clicks.browsing import Browsing
from searchsignals.clicks.cascade import Cascade, possible
from searchsignals.clicks.coupling import widening
from searchsignals.clicks.expectation import Expectation, Layout, PairPriors
from searchsignals.clicks.parameters import Parameters, group
from searchsignals.clicks.posterior import Evidence, Posterior

MAX_SWEEPS = 200


@dataclass(frozen=True)
class Sums:
    """All that a block reports in a round. Sums of blocks add up in any order."""

    pages: int
    objective: float
    successes: np.ndarray
    trials: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.pages + other.pages,
            self.objective + other.objective,
            self.successes + other.successes,
            self.trials + other.trials,
        )


class Solver:
    """Solves a block for any parameters of the same model as the ones that it is made with."""

    def __init__(self, block: Block, parameters: Parameters) -> None:
        self.block = block
        self.groups = group(block.tally.mean_rank, block.tally.impressions)
        self.layout: Layout = (
            # A user who never goes on after a click makes no second one, so such pages are cut at the first.
            Cascade(block, stop_at_first_click=not parameters.behaviour[1:].any())
            if parameters.model == "cascade"
            else Browsing(block, parameters.model)
        )

    def prior_appeal(self, parameters: Parameters) -> np.ndarray:
        return parameters.prior_appeal(self.groups, self.block.prior_appeal)

    def priors(self, parameters: Parameters) -> PairPriors:
        """The priors as counts. They do not depend on `parameters.behaviour`, so EM has one objective.

        A pair's estimate has already been lowered by the very skip that it is asked to explain, which makes
        rarely shown results look more examined than they were. Taking one typical skip out of the prior
        undoes that, exactly so for a pair that was shown once.
        """
        mean, strength = self.prior_appeal(parameters), parameters.appeal_strength
        priors = PairPriors(strength * mean, strength * (1 - mean), *parameters.relevance_prior)
        relevance = np.full(len(mean), parameters.relevance_mean)
        evidence = self.layout.expect(parameters.behaviour_prior, priors, mean, relevance, 0).appeal_evidence
        return replace(priors, skips=np.maximum(priors.skips - evidence.typical_failure, priors.skips / 4))

    def solve(
        self, parameters: Parameters, priors: PairPriors | None = None, start: Expectation | None = None
    ) -> Expectation:
        """Settle every pair, from `start` or from the prior means."""
        appeal = start.appeal if start else self.prior_appeal(parameters)
        relevance = start.relevance if start else np.full(len(appeal), parameters.relevance_mean)
        priors = priors or self.priors(parameters)
        return self.layout.expect(parameters.behaviour, priors, appeal, relevance, MAX_SWEEPS)

    def sums(self, parameters: Parameters) -> Sums:
        priors = self.priors(parameters)
        solved = self.solve(parameters, priors)
        objective = solved.log_likelihood + log_prior(solved.appeal, priors.clicks, priors.skips)
        objective += log_prior(solved.relevance, priors.relevant, priors.irrelevant)
        return Sums(self.block.page_count, objective, solved.successes, solved.trials)

    def estimates(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's appeal and relevance, for prediction: close to the posterior means, and far cheaper."""
        solved, strength = self.solve(parameters), parameters.appeal_strength
        successes = solved.appeal_evidence.successes + strength * self.prior_appeal(parameters)
        return successes * solved.appeal_evidence.mean_per_success(strength), solved.relevance

    def appeal_posterior(self, parameters: Parameters, solved: Expectation) -> Posterior:
        mean, strength = self.prior_appeal(parameters), parameters.appeal_strength
        return Posterior(solved.appeal_evidence, strength * mean, strength * (1 - mean))

    def judgments(self, parameters: Parameters, patience_sd: float = 0) -> pa.Table:
        """Posterior means and standard deviations. Only the cascade has a relevance apart from appeal.

        Its deviations take in how far each estimate moves when the continuations are off by `patience_sd`.
        """
        priors = self.priors(parameters)
        solved = self.solve(parameters, priors)
        appeal, appeal_sd = self.appeal_posterior(parameters, solved).moments()
        relevance, relevance_sd = appeal, appeal_sd
        if isinstance(self.layout, Cascade) and solved.relevance_evidence:
            relevance, relevance_sd = relevance_posterior(parameters, solved.relevance_evidence).moments()
            estimates, sds = np.array([solved.appeal, solved.relevance]), np.array([appeal_sd, relevance_sd])
            sds *= widening(self.layout, self.block.tally.impressions, parameters.behaviour, estimates, sds)
            if patience_sd:
                moved = self.solve(parameters.less_patient(patience_sd), priors, solved)
                sds = np.hypot(sds, [moved.appeal, moved.relevance] - estimates)
            appeal_sd, relevance_sd = sds
        block = self.block
        return pa.table(
            {
                "query": block.queries.take(block.pair_queries),
                "result_id": block.result_ids,
                "impressions": block.tally.impressions,
                "clicks": block.tally.clicks,
                "examinations": block.tally.clicks + solved.appeal_evidence.all_failures,
                "appeal": appeal,
                "appeal_sd": appeal_sd,
                "relevance": relevance,
                "relevance_sd": relevance_sd,
            }
        )


def relevance_posterior(parameters: Parameters, evidence: Evidence) -> Posterior:
    _, after_irrelevant, after_relevant = possible(parameters.behaviour)
    a, b = (np.full(len(evidence.at), count) for count in parameters.relevance_prior)
    return Posterior(evidence, a, b, after_irrelevant, after_relevant)


def log_prior(values: np.ndarray, successes: np.ndarray | float, failures: np.ndarray | float) -> float:
    """The log likelihood of a prior's own counts, less its largest possible value."""
    mean = successes / (successes + failures)
    return float((successes * np.log(values / mean) + failures * np.log((1 - values) / (1 - mean))).sum())
