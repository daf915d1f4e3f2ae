"""How often the offline interval holds the true engagement of the new ranking.

python -m benchmarks.ranking.coverage [--quick]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking.worlds import SIMULATED, USERS, simulated_pages, training_period
from searchsignals import simulate
from searchsignals.ranking.evaluation import Comparison, Holdout
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings


def trial(users: str, seed: int) -> tuple[bool, float, float, float]:
    """Whether the interval covers, the estimate's error and half-width as shares, and the calibration ratio."""
    pages, results = simulated_pages(15_000, users, seed)
    early = training_period(pages)
    trained = train(early, SIMULATED, RankerSettings(), ("ips",))
    holdout = Holdout.of(pages.take(np.arange(len(early), len(pages))), trained.examination)
    scores = trained.rankers["ips"].predict(holdout.pages.matrix)
    values = {"new": holdout.engagement(scores)}
    estimate = Comparison.of(values, holdout.pages.user, np.ones(len(holdout.pages), bool)).estimate("new")

    later = results.map(lambda values: values[len(early) :])
    depth = later.id.shape[1]
    shown = later.take(holdout.order(scores).reshape(-1, depth) % depth)
    truth = (simulate.examination(shown.appeal, shown.relevance, users) * shown.engagement).sum(axis=1).mean()
    width = (estimate.high - estimate.low) / 2
    return (
        estimate.low <= truth <= estimate.high,
        estimate.value / truth - 1,
        width / truth,
        scores.mean() / later.engagement.mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds, rows = 8 if options.quick else 30, []
    with ProcessPoolExecutor(2) as processes:
        for number, users in enumerate(USERS):
            first = options.first_seed + number * seeds
            covered, error, width, ratio = np.array(
                list(processes.map(partial(trial, users), range(first, first + seeds)))
            ).T
            spread = f"{error.mean():+.1%} ± {error.std():.1%}"
            rows.append(
                [
                    users,
                    f"{covered.sum():.0f} of {seeds}",
                    spread,
                    f"{width.mean():.1%}",
                    f"{ratio.mean():.3f}",
                ]
            )
    print_table(["Users", "Covered", "Error (mean ± SD)", "Half-width", "Mean score / mean truth"], rows)


if __name__ == "__main__":
    main()
