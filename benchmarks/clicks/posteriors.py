"""How honest the posteriors are: against exact integration, and against a planted truth."""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from searchsignals import clicks
from tests.clicks.planted import exact_two_results, plant, two_results

CONTINUATION = (0.9, 0.8, 0.2)
NAMED_COUNTS = [(50, 50, 50, 50), (0, 50, 50, 50), (0, 50, 0, 50), (0, 50, 100, 50), (10, 50, 0, 0)]


def errors(counts: tuple[int, ...], continuation: tuple[float, float, float]) -> tuple[float, float]:
    """The largest error in a mean, and the largest relative error in a standard deviation."""
    means, sds = exact_two_results(counts, continuation, points=100)
    found = clicks.fit(two_results(*counts), continuation=continuation, prior=(1, 1)).judgments
    ours = [
        [*found[f"appeal{end}"][:1], found[f"relevance{end}"][0], found[f"appeal{end}"][1]]
        for end in ("", "_sd")
    ]
    return float(np.abs(ours[0] - means).max()), float(np.abs(ours[1] / sds - 1).max())


def coverage(seeds: int) -> Iterator[list[object]]:
    for queries, each in (3000, 2), (300, 20), (30, 1000), (10, 10_000):
        for shuffle in True, False:
            covered = []
            for seed in range(seeds):
                prior = [(1, 1), (2, 4), (1, 6)][seed % 3]
                pages, appeal, relevance = plant(
                    queries, queries * each, CONTINUATION, 10, prior, shuffle, seed
                )
                found = clicks.fit(pages).judgments
                covered.append(
                    [
                        (abs(found[name] - truth[found.result_id]) <= 1.645 * found[f"{name}_sd"]).mean()
                        for name, truth in (("appeal", appeal), ("relevance", relevance))
                    ]
                )
            shares = (f"{c.mean():.0%} ({c.min():.0%} to {c.max():.0%})" for c in np.transpose(covered))
            yield [each, "shuffled" if shuffle else "fixed", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    header = ["Users who click both, first, second, neither", "Error in a mean", "Relative error in an sd"]
    print_table(header, ([counts, *errors(counts, CONTINUATION)] for counts in NAMED_COUNTS))

    rng, low, high = np.random.default_rng(0), (0.7, 0.6, 0.05), (0.95, 0.9, 0.3)
    cases = [
        errors(tuple(rng.integers(0, 101, 4)), tuple(rng.uniform(low, high)))
        for _ in range(20 if quick else 300)
    ]
    close = sum(mean <= 0.02 and sd <= 0.3 for mean, sd in cases)
    header = ["Random cases", "Within 0.02 and 30%", "Worst mean", "Worst sd"]
    print_table(header, [[len(cases), close, *np.max(cases, axis=0)]])
    print_table(
        ["Pages a query", "Order", "Appeal covered", "Relevance covered"], coverage(1 if quick else 6)
    )


if __name__ == "__main__":
    main()
