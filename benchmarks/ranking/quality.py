"""NDCG@10 on true grades, with estimated propensities and default settings, beside the peers.

    python -m benchmarks.ranking.quality [--data TRAIN TEST] [--quick]

TRAIN and TEST are labelled SVMlight files. Without them the simulator supplies the logs.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking import peers
from benchmarks.ranking.worlds import USERS, World, clicked_world, read_graded, simulated_world
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings

TUNING_SEED = 100


def scores(world: World, choices: dict[str, peers.Choice]) -> list[float]:
    test, pages = world.test.matrix, world.pages
    rankers = train(world.training, world.features, RankerSettings()).rankers
    orders = [
        peers.raw_clicks(pages).inplace_predict(test),
        *(peers.PEERS[name](pages, choice)(test, choice.rounds) for name, choice in choices.items()),
        *(rankers[weighting].predict(test) for weighting in ("none", "ips")),
        peers.regression(world.truth.matrix, 2**world.truth.grade - 1).inplace_predict(test),
    ]
    return [world.test.ndcg(order) for order in orders]


def rows(make: Callable[[str, int], World], choices: dict[str, peers.Choice], seeds: int) -> Iterator[list]:
    for number, users in enumerate(USERS):
        runs = np.array([scores(make(users, 10 * number + seed), choices) for seed in range(seeds)])
        raw, *_, none, ips, skyline = means = runs.mean(axis=0)
        closed = (f"{(ips - start) / (skyline - start):.0%}" for start in (raw, none))
        lead = runs[:, -2] - runs[:, 1 + means[1:3].argmax()]
        error = lead.std(ddof=1) / np.sqrt(seeds)
        yield [users, *(f"{mean:.4f}" for mean in means), *closed, f"{lead.mean():+.4f} ± {error:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, type=Path, metavar=("TRAIN", "TEST"))
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.data:
        labelled = read_graded(options.data[0])
        pages = 2_000 if options.quick else 15_000
        make = partial(
            clicked_world, labelled, read_graded(options.data[1], labelled.matrix.shape[1]), pages=pages
        )
        is_held = np.unique(labelled.query, return_inverse=True)[1] % 3 == 0
        validation = clicked_world(
            labelled.where(~is_held), labelled.where(is_held), "mixed", TUNING_SEED, pages // 2
        )
    else:
        make = partial(simulated_world, pages=3_000 if options.quick else 50_000)
        validation = make("mixed", TUNING_SEED)

    choices = {
        name: peers.tune(peer, validation, 2 if options.quick else 10) for name, peer in peers.PEERS.items()
    }
    print(choices)
    models = ["Raw clicks", *choices, "`none`", "`ips`", "Skyline"]
    header = ["Users", *models, "Gap closed from raw", "from `none`", "Lead over the better peer"]
    print_table(header, rows(make, choices, 2 if options.quick else 5))


if __name__ == "__main__":
    main()
