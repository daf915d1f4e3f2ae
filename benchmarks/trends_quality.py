"""The trend scorers on kinds of site and seeds that they were not tuned on, walking forward. No Spark.

python -m benchmarks.trends_quality [--data DIR] [--quick]

DIR may hold nab/counts.csv.gz and nab/windows.json, from the Numenta Anomaly Benchmark's realTweets.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from searchsignals.settings.trends import TrendSettings
from searchsignals.simulate.traffic import Mix, traffic
from searchsignals.trends.backtest import YARDSTICK, add_up, metrics, tally_scorers
from searchsignals.trends.clock import DAY, minutes_of, split_days
from searchsignals.trends.counts import Counts
from searchsignals.trends.events import event_searches, hindsight_events
from searchsignals.trends.report import summary
from searchsignals.trends.scorers import SCORERS
from searchsignals.trends.signals import Rules
from searchsignals.trends.training import fit, lesson

SEED = 2024
TRAINING_DAYS = TrendSettings().training_days
NEWS = Mix(45_000, 1.0, 80, 0.8, 1.2, 0.95, (0.15, 0.4, 0.45), 0.06)


@dataclass(frozen=True)
class Site:
    name: str
    days: int
    searches_per_minute: float
    mix: Mix
    clump: int = 1

    def counts(self) -> Counts:
        start = datetime(2026, 5, 4, tzinfo=UTC)
        drawn = traffic(np.random.default_rng(SEED), start, self.days, self.searches_per_minute, self.mix)
        query = pd.Categorical.from_codes(drawn.query, drawn.texts)
        return Counts.of(
            pd.DataFrame({"query": query, "minute": drawn.timestamp_ms // 60_000, "users": self.clump})
        )


SITES = (
    Site("thin news", 16, 130, NEWS),
    Site("sudden news", 10, 200, Mix(30_000, 0.9, 100, 0.7, 1.4, 0.9, (0.6, 0.1, 0.3), 0.15)),
    Site("web search", 9, 1000, Mix(200_000, 0.95, 60, 0.15, 1.2, 0.4, (0.4, 0.4, 0.2), 0.3)),
    Site("quiet shop", 12, 100, Mix(20_000, 1.1, 8, 0.08, 1.0, 0.5, (0.3, 0.3, 0.4), 0.2)),
    Site("thin news x 7,700", 10, 130, NEWS, clump=7700),
)


def compare(name: str, counts: Counts, known: pd.DataFrame | None = None) -> Iterator[list[object]]:
    """Rows for the days after the first week, each scored by models of the week before it."""
    rules, minutes = Rules(), counts.traffic.series.indices
    days = split_days(minutes.min() // DAY * DAY, minutes.max() + 1)
    lessons = [lesson(counts, end, rules) for _, end in days[:-1]]
    spans = days[TRAINING_DAYS:]
    events = known
    if events is None:
        floor = event_searches(counts.traffic, spans)
        events = hindsight_events(counts, spans[0][0] - DAY, spans[-1][1], floor, rules.timezone)
    tallies = [
        tally_scorers(counts, *span, events, list(SCORERS), fit(lessons[day : day + TRAINING_DAYS]), rules)
        for day, span in enumerate(spans)
    ]
    judged = events[events["onset"] >= spans[0][0]]
    results = metrics(add_up(tallies), judged)
    yardstick = results.set_index(["scorer", "always_full", "k"]).loc[(*YARDSTICK, 10)]
    rows = [("baseline, always full", yardstick), *summary(results).iterrows()]
    for number, (scorer, row) in enumerate(rows):
        yield [
            "" if number else f"{name} ({len(judged)})",
            scorer,
            f"{row['precision']:.3f}",
            f"{row['recall']:.2f}",
            f"{row['gain_minutes']:.1f} ({row['gain_minutes_low']:.1f} to {row['gain_minutes_high']:.1f})",
            f"{row['delay_minutes']:.1f}",
            f"{row['churn_per_hour']:.1f}",
            f"{row['mean_length']:.1f}",
            f"{row.get('precision_always_full', row['precision']):.3f}",
        ]


def nab(folder: Path) -> Iterator[list[object]]:
    rows = pd.read_csv(folder / "counts.csv.gz")
    counts = Counts.of(rows.assign(minute=minutes_of(rows["timestamp"]), users=rows["count"]))
    yield from compare("NAB", counts)
    windows = json.loads((folder / "windows.json").read_text())
    labelled = [(query, *minutes_of(pd.Series(span))) for query, spans in windows.items() for span in spans]
    yield from compare(
        "NAB, Numenta's windows", counts, pd.DataFrame(labelled, columns=["query", "onset", "end"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()

    def rows() -> Iterator[list[object]]:
        for site in [Site("thin news", 8, 130, NEWS)] if options.quick else SITES:
            yield from compare(site.name, site.counts())
        if options.data:
            yield from nab(options.data / "nab")

    header = ["Log (events)", "Scorer", "Precision", "Recall", "Gain, minutes", "Delay", "Churn", "Length"]
    print_table([*header, "Precision, always full"], rows())


if __name__ == "__main__":
    main()
