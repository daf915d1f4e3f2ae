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
_SHORT_STEP = 0.01


@dataclass(frozen=True)
class Fit:
    """`objective` is the log posterior for each page, round by round. It never falls."""

    parameters: Parameters
    objective: tuple[float, ...]
    converged: bool
    pages: int
    learned_behaviour: bool = False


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
    accelerator, history, learned = Accelerator(), list[float](), assumptions.continuation is None
    for _ in range(max_rounds):
        sums = sums_of(trial)
        objective = _objective(trial, sums)
        gain = objective - history[-1] if history else float("inf")
        if gain >= 0:
            best = trial
            history.append(objective)
        elif gain < -tolerance and (trial.behaviour != plain.behaviour).any():
            # The leap overshot. A plain step of EM cannot.
            trial, accelerator = plain, Accelerator()
            continue
        if gain < tolerance or not learned:
            return Fit(best, tuple(history), True, sums.pages, learned)
        step = priors.next_behaviour(best, sums.successes, sums.trials)
        leap = accelerator.leap(best.behaviour, step, sums.trials * step * (1 - step))
        plain, trial = replace(best, behaviour=step), replace(best, behaviour=leap)
    return Fit(best, tuple(history), False, sums.pages, learned)


def patience_sd(fit: Fit, sums_of: Callable[[Parameters], Sums]) -> float:
    """How uncertain the level of a cascade's learned continuations is, as a share of it. Takes two rounds.

    Where lists never change, patient users and appealing results further down are hard to tell apart. This
    is the curvature of the objective along that ridge, with the pairs free to adapt.
    """
    if fit.parameters.model != "cascade" or not fit.learned_behaviour:
        return 0
    near, far = (fit.parameters.less_patient(steps * _SHORT_STEP) for steps in (1, 2))
    bend = 2 * _objective(near, sums_of(near)) - _objective(far, sums_of(far)) - fit.objective[-1]
    return max(bend * fit.pages / _SHORT_STEP**2, priors.BEHAVIOUR_STRENGTH) ** -0.5


def _objective(parameters: Parameters, sums: Sums) -> float:
    free = (parameters.behaviour_prior > 0) & (parameters.behaviour_prior < 1)
    successes = priors.BEHAVIOUR_STRENGTH * parameters.behaviour_prior[free]
    prior = log_prior(parameters.behaviour[free], successes, priors.BEHAVIOUR_STRENGTH - successes)
    return float(sums.objective + prior) / sums.pages
