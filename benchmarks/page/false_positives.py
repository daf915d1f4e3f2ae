"""How often the experiment analysis finds a difference between buckets that have none."""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import print_table
from searchsignals.page.experiment import Moments, compare
from searchsignals.settings.page import ExperimentSettings
from searchsignals.simulate import KINDS, sample_pages


def search_totals(searches: int) -> tuple[np.ndarray, np.ndarray]:
    """Each simulated search's user, and its row of the totals that `metrics_for` describes."""
    pages = sample_pages(searches, seed=1)
    did, kind = pages.behaviour, pages.results.kind
    selections = [kind >= 0, *(kind == number for number in range(len(KINDS)))]
    counts = [
        (flags & selected).sum(axis=1) for selected in selections for flags in (did.clicked, did.engaged)
    ]
    return pd.factorize(pages.user)[0], np.column_stack(
        [np.ones((searches, 2)), ~did.clicked.any(axis=1), *counts]
    )


def rates(searches: int, splits: int) -> list[object]:
    user, by_search = search_totals(searches)
    by_user = pd.DataFrame(by_search).groupby(user).sum().to_numpy()
    by_user[:, 0] = 1
    rng, verdicts, naive = np.random.default_rng(1), [], []
    for _ in range(splits):
        is_test = rng.random(len(by_user)) < 0.5
        halves = {"control": by_user[~is_test], "test": by_user[is_test]}
        moments = Moments(KINDS, {(name, name): half.T @ half for name, half in halves.items()})
        verdicts.append(
            [row["significant"] for row in compare(moments, ExperimentSettings()) if row["bucket"] == "test"]
        )
        abandoned = by_search[:, 2]
        naive.append(stats.ttest_ind(abandoned[is_test[user]], abandoned[~is_test[user]]).pvalue < 0.05)
    each = np.mean(verdicts, axis=0)
    return [
        f"{len(by_user):,}",
        f"{each.mean():.1%}",
        f"{each.min():.1%} to {each.max():.1%}",
        f"{np.mean(naive):.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    splits = 50 if parser.parse_args().quick else 2_000
    header = ["Users", "Significant", "Range over the ten metrics", "Abandonment with the search as the unit"]
    print_table(header, (rates(searches, splits) for searches in (1_500, 10_000, 60_000)))


if __name__ == "__main__":
    main()
