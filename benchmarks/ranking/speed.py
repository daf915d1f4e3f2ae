"""Training time on a million simulated pages in memory, beside the peers, all on every core.

python -m benchmarks.ranking.speed [--quick]
"""

import argparse

from benchmarks.harness import measured, print_table
from benchmarks.ranking import peers
from benchmarks.ranking.worlds import simulated_world
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 100_000 if parser.parse_args().quick else 1_000_000
    world = simulated_world("mixed", 0, round(count / 0.85))
    test = world.test.where(world.test.query < count + 20_000)

    with measured() as own:
        ranker = train(world.pages, world.features, RankerSettings(), ("ips",)).rankers["ips"]
    rows = [
        ["searchsignals, with its propensities", own.seconds, 1.0, test.ndcg(ranker.predict(test.matrix))]
    ]
    for name, peer in peers.PEERS.items():
        with measured() as cost:
            score = peer(world.pages, peers.Choice())
        rows.append([name, cost.seconds, own.seconds / cost.seconds, test.ndcg(score(test.matrix, 100))])
    print_table([f"{len(world.pages):,} pages", "Seconds", "Ours / theirs", "NDCG@10"], rows)


if __name__ == "__main__":
    main()
