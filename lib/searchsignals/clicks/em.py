"""The EM loop of every click model, wherever its blocks are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from searchsignals.clicks import priors
from searchsignals.clicks.acceleration import Accelerator
from searchsignals.clicks.blocks import Block
from searchsignals.clicks.parameters import Parameters
from searchsignals.clicks.solver import Sums, log_prior

MAX_ROUNDS = 50
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Fit:
    """`objective` is the log posterior for each page, round by round. It never falls."""

    parameters: Parameters
    objective: tuple[float, ...]
    converged: bool
    pages: int


def run(
    sums_of: Callable[[Parameters], Sums],
    pilot: Block,
    assumptions: priors.Assumptions,
    start: Parameters | None = None,
    max_rounds: int = MAX_ROUNDS,
    tolerance: float = TOLERANCE,
) -> Fit:
    """Learn the priors on the pilot, then hold them and climb the posterior of all the pages.

    In a round, `sums_of` settles every pair under the current global parameters and returns a few sums. No
    state is kept between rounds, so a late round costs what an early one does, and a lost block is simply
    solved again.
    """
    best = trial = plain = priors.learn(pilot, assumptions, start)
    accelerator, history = Accelerator(), list[float]()
    for _ in range(max_rounds):
        sums = sums_of(trial)
        objective = (sums.objective + _log_prior(trial)) / sums.pages
        gain = objective - history[-1] if history else float("inf")
        if gain >= 0:
            best = trial
            history.append(objective)
        elif gain < -tolerance and (trial.behaviour != plain.behaviour).any():
            # The leap overshot. A plain step of EM cannot.
            trial, accelerator = plain, Accelerator()
            continue
        if gain < tolerance or assumptions.continuation:
            return Fit(best, tuple(history), True, sums.pages)
        step = priors.next_behaviour(best, sums.successes, sums.trials)
        leap = accelerator.leap(best.behaviour, step, sums.trials * step * (1 - step))
        plain, trial = replace(best, behaviour=step), replace(best, behaviour=leap)
    return Fit(best, tuple(history), False, sums.pages)


def _log_prior(parameters: Parameters) -> float:
    free = (parameters.behaviour_prior > 0) & (parameters.behaviour_prior < 1)
    successes = priors.BEHAVIOUR_STRENGTH * parameters.behaviour_prior[free]
    return log_prior(parameters.behaviour[free], successes, priors.BEHAVIOUR_STRENGTH - successes)
