"""What each part of the denoising is worth, by leaving it out.

python -m benchmarks.ranking.denoising [--quick]

The logs are small and noisy: 5,000 pages, on which 5% of examined results get an accidental like. Half of
those come within a second, and the other half are undone.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking.worlds import SIMULATED, simulated_world
from searchsignals import simulate
from searchsignals.ranking.labels import Engagements, choose_label
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings

PAGES, ACCIDENT_RATE = 5_000, 0.05
PARTS = {
    "dropping undone": {"drop_undone": False},
    "dropping quick": {"min_engagement_seconds": 0},
    "pooling": {"pool_labels": False},
    "smoothing": {"smoothing": 0},
}
VARIANTS = {"nothing": {}, **PARTS, "all four": {k: v for part in PARTS.values() for k, v in part.items()}}


def trial(seed: int) -> np.ndarray:
    """NDCG@10 and the scores' root mean squared error, for each variant and model."""
    rng, world = np.random.default_rng(seed), simulated_world("mixed", seed, PAGES)
    examined = simulate.sample_pages(PAGES, users="mixed", seed=seed).behaviour.examined
    meant, examined = world.pages.label > 0, examined[: len(world.pages)].ravel()
    liked = np.flatnonzero(meant | (examined & (rng.random(len(meant)) < ACCIDENT_RATE)))
    is_quick = ~meant[liked] & (rng.random(len(liked)) < 0.5)
    likes = Engagements(
        liked, np.full(len(liked), "like"), np.where(is_quick, 0.5, 9), ~meant[liked] & ~is_quick
    )
    clicked = world.pages.clicked.copy()
    clicked[liked[is_quick]] = True

    measures = []
    for changes in VARIANTS.values():
        for model in ("linear", "trees"):
            settings = RankerSettings(model=model, **changes)
            label = choose_label(settings, {"like": len(liked)}, is_quick.sum()).of(clicked, likes)
            pages = replace(world.pages, clicked=clicked, label=label)
            scores = train(pages, SIMULATED, settings, ("ips",)).rankers["ips"].predict(world.test.matrix)
            measures += [world.test.ndcg(scores), np.sqrt(np.mean((scores - (2**world.test.grade - 1)) ** 2))]
    return np.reshape(measures, (len(VARIANTS), 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seeds = 2 if parser.parse_args().quick else 8
    with ProcessPoolExecutor(2) as processes:
        runs = np.array(list(processes.map(trial, range(seeds))))
    changes = runs - runs[:, :1]
    rows = [["nothing", *(f"{mean:.4f}" for mean in runs[:, 0].mean(axis=0))]]
    for at, name in list(enumerate(VARIANTS))[1:]:
        cells = (f"{each.mean():+.4f} ± {each.std(ddof=1) / np.sqrt(seeds):.4f}" for each in changes[:, at].T)
        rows.append([name, *cells])
    print_table(["Left out", "Linear NDCG@10", "Linear error", "Trees NDCG@10", "Trees error"], rows)


if __name__ == "__main__":
    main()
