"""How often the offline interval holds the true engagement of the new ranking.

python -m benchmarks.ranking.coverage [--quick]
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking.worlds import SIMULATED, USERS, simulated_pages, training_period
from searchsignals import simulate
from searchsignals.ranking.evaluation import Comparison, Holdout
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings


def trial(count: int, users: str, seed: int) -> tuple[bool, float, float, float]:
    """Whether the interval covers, its relative error and half-width, and the scores' level."""
    pages, results = simulated_pages(count, users, seed)
    early = training_period(pages)
    trained = train(early, SIMULATED, RankerSettings(), ("ips",))
    holdout = Holdout.of(pages.take(np.arange(len(early), len(pages))), trained)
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


def rows(counts: tuple[int, ...], seeds: int) -> Iterator[list[str]]:
    with ProcessPoolExecutor(2) as processes:
        for number, (count, users) in enumerate(product(counts, USERS)):
            trials = processes.map(
                partial(trial, count, users), range(1_000 * number + 200, 1_000 * number + 200 + seeds)
            )
            covered, error, width, ratio = np.array(list(trials)).T
            measures = [
                f"{error.mean():+.1%} ± {error.std():.1%}",
                f"{width.mean():.1%}",
                f"{ratio.mean():.3f}",
            ]
            yield [f"{count:,}", users, f"{covered.sum():.0f} of {seeds}", *measures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    measured = rows((10_000,), 4) if parser.parse_args().quick else rows((10_000, 50_000), 20)
    print_table(
        ["Pages", "Users", "Covered", "Error (mean ± SD)", "Half-width", "Mean score / truth"], measured
    )


if __name__ == "__main__":
    main()
