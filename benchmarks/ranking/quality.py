"""NDCG@10 on true grades, with estimated propensities and default settings, beside the peers.

    python -m benchmarks.ranking.quality [--data DIR | --labelled TRAIN TEST] [--quick]

The simulator's logs come first, then DIR/lightgbm_rank. With TRAIN and TEST, any SVMlight files, only those.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking import peers
from benchmarks.ranking.worlds import USERS, World, clicked_world, read_graded, simulated_world
from searchsignals.ranking import ensemble
from searchsignals.ranking.bins import Bins
from searchsignals.ranking.examples import FOLDS, Examples
from searchsignals.ranking.model import Ranker
from searchsignals.ranking.pages import lottery
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings

TUNING_SEED = 100


def own_skyline(world: World) -> Ranker:
    """The product's learner on true gains, each counted as twenty examinations."""
    truth, bins = world.truth, Bins.of(world.truth.matrix)
    gain, exposure = 2**truth.grade - 1, np.full((len(truth.grade), 1), 20.0)
    fold, ticket = truth.query % FOLDS, lottery(np.arange(len(gain)))
    rows = Examples(truth.matrix, 20 * gain / max(gain.max(), 1), exposure, exposure, fold, ticket)
    shares = (ensemble.share_of(rows, member, len(rows), len(rows)) for member in range(FOLDS))
    members = [ensemble.fit_member(share, at, bins, RankerSettings())[0] for at, share in enumerate(shares)]
    return ensemble.combine(members, bins, world.features)


def scores(world: World, choices: dict[str, peers.Choice]) -> list[float]:
    test, pages = world.test.matrix, world.pages
    rankers = train(world.training, world.features, RankerSettings()).rankers
    orders = [
        peers.raw_clicks(pages).inplace_predict(test),
        *(peers.PEERS[name](pages, choice)(test, choice.rounds) for name, choice in choices.items()),
        *(rankers[weighting].predict(test) for weighting in ("none", "ips")),
        peers.regression(world.truth.matrix, 2**world.truth.grade - 1).inplace_predict(test),
        own_skyline(world).predict(test),
    ]
    return [world.test.ndcg(order) for order in orders]


def rows(make: Callable[[str, int], World], choices: dict[str, peers.Choice], seeds: int) -> Iterator[list]:
    for number, users in enumerate(USERS):
        runs = np.array([scores(make(users, 10 * number + seed), choices) for seed in range(seeds)])
        # The skyline is the better of the two learners on true grades.
        *learned, plain, own = runs.mean(axis=0)
        raw, *_, none, ips, skyline = means = np.array([*learned, max(plain, own)])
        closed = (f"{(ips - start) / (skyline - start):.0%}" for start in (raw, none))
        lead = runs[:, -3] - runs[:, 1 + means[1:3].argmax()]
        error = lead.std(ddof=1) / np.sqrt(seeds)
        yield [users, *(f"{mean:.4f}" for mean in means), *closed, f"{lead.mean():+.4f} ± {error:.4f}"]


def compare(name: str, make: Callable[[str, int], World], validation: World, quick: bool) -> None:
    choices = {name: peers.tune(peer, validation, 2 if quick else 10) for name, peer in peers.PEERS.items()}
    print(f"\n{name}: {choices}")
    models = ["Raw clicks", *choices, "`none`", "`ips`", "Skyline"]
    header = ["Users", *models, "Gap closed from raw", "from `none`", "Lead over the better peer"]
    print_table(header, rows(make, choices, 2 if quick else 5))


def on_labelled(train_path: Path, test_path: Path, quick: bool) -> None:
    labelled, pages = read_graded(train_path), 2_000 if quick else 15_000
    make = partial(clicked_world, labelled, read_graded(test_path, labelled.matrix.shape[1]), pages=pages)
    is_held = np.unique(labelled.query, return_inverse=True)[1] % 3 == 0
    validation = clicked_world(
        labelled.where(~is_held), labelled.where(is_held), "mixed", TUNING_SEED, pages // 2
    )
    compare(train_path.name, make, validation, quick)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--labelled", nargs=2, type=Path, metavar=("TRAIN", "TEST"))
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.labelled:
        on_labelled(*options.labelled, options.quick)
        return
    make = partial(simulated_world, pages=3_000 if options.quick else 50_000)
    compare("The simulator", make, make("mixed", TUNING_SEED), options.quick)
    if options.data:
        folder = options.data / "lightgbm_rank"
        on_labelled(folder / "rank.train", folder / "rank.test", options.quick)


if __name__ == "__main__":
    main()
