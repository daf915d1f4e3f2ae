"""Four experiments on the page, and its ablations, on users who scroll a limited height and tire of repeats.

The pipeline trains a model on simulated logs. Every arm then composes pages for the same later searches,
which gives its exact expected engagement. Sampled visits are also logged, for `analyze-experiment` to read.
"""

import argparse
import contextlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from searchsignals.page import PageModel
from searchsignals.page.champion import load_champion
from searchsignals.page.view import newest_first
from searchsignals.runner import Runner
from searchsignals.settings.loading import load_settings
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import write_logs
from searchsignals.simulate.scrolling import Scroller
from searchsignals.simulate.world import HOUR_MS, World
from searchsignals.tables.page import EXPERIMENTS
from searchsignals.warehouse import Warehouse

POSTS, ACCOUNTS, FROM_EACH_SOURCE = 60, 3, 20
CONTROL = "composed"
NO_BLENDING = {"account_floor": 0, "kind_floor": 0, "use_intent": False}
NO_DIVERSITY = {"spread": (), "distinct_media_screens": 0}


@dataclass(frozen=True)
class Arm:
    model: PageModel
    sources: tuple[str, ...] = ("recent", "top", "accounts")
    scorer: Callable[[dict], float] | None = None


def arms(model: PageModel) -> dict[str, Arm]:
    changed = model.with_settings
    return {
        CONTROL: Arm(model),
        "composed again (A/A)": Arm(model),
        "newest first": Arm(newest_first(model)),
        "plain sort by score": Arm(changed(lead_posts=200, density=False, **NO_BLENDING, **NO_DIVERSITY)),
        "candidates: recent only": Arm(model, sources=("recent", "accounts")),
        "lead: 1 post": Arm(changed(lead_posts=1)),
        "lead: 3 posts": Arm(changed(lead_posts=3)),
        "lead: 20 posts": Arm(changed(lead_posts=20)),
        "layout: gallery of posts": Arm(changed(post_layout="gallery")),
        "ranking: by likes": Arm(model, scorer=lambda result: np.log(2 + result["features"].get("likes", 0))),
        "no density": Arm(changed(density=False)),
        "no diversity": Arm(changed(**NO_DIVERSITY)),
        "no intent": Arm(changed(use_intent=False)),
        "no common scale": Arm(changed(account_floor=0, kind_floor=0)),
    }


def retrieve(found: list[dict]) -> list[dict]:
    """The newest posts, the most liked of a longer time, which overlap them, and the accounts."""
    posts = found[:POSTS]
    sources = {
        "recent": posts[:FROM_EACH_SOURCE],
        "top": sorted(posts, key=lambda post: -post["features"]["likes"])[:FROM_EACH_SOURCE],
        "accounts": found[POSTS:],
    }
    return [result | {"source": source} for source, results in sources.items() for result in results]


def run_jobs(warehouse: Path, logs: Path, *jobs: str, **values: str) -> list[str]:
    """Returns the last job's headlines."""
    settings = load_settings(values={"warehouse": str(warehouse), "logs": str(logs), **values})
    with Runner(settings) as runner, contextlib.redirect_stdout(sys.stderr):
        return [runner.run(job) for job in jobs][-1].headlines


def event_lines(name: str, request: dict, page: list[dict], users: np.ndarray, did: tuple) -> Iterator[str]:
    """A page's visits. Results below the deepest click do not matter to the analysis, and are left out."""
    for visit, (user, clicked, engaged) in enumerate(zip(users.tolist(), *did, strict=True)):
        event = {"timestamp": request["timestamp"], "search_id": f"{name}/{request['number']}/{visit}"}
        depth = 1 + np.flatnonzero(clicked).max(initial=0)
        results = [{"id": row["id"], "kind": row["kind"]} for row in page[:depth]]
        search = {"query": request["query"], "user_id": f"{name}/{user}", "bucket": name, "results": results}
        yield json.dumps({**event, "action": "search", **search}) + "\n"
        for place in np.flatnonzero(clicked):
            action = "like" if engaged[place] else "click"
            yield json.dumps({**event, "action": action, "result_id": page[place]["id"]}) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=2, help="the defaults were chosen on seeds 0 and 1")
    options = parser.parse_args()
    requests, visits = (100, 5) if options.quick else (2_000, 15)
    simulation = SimulateSettings(seed=options.seed, days=1 if options.quick else 4)
    rng, user = np.random.default_rng(options.seed), Scroller()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        written = write_logs(folder, simulation)
        run_jobs(folder / "training", written.logs, "ingest", "build-sessions", "fit-clicks", "train-ranker")
        all_arms = arms(load_champion(folder / "training"))

        queries = pd.read_parquet(written.truth / "queries.parquet")
        query = rng.choice(len(queries), requests, p=queries["searches"] / queries["searches"].sum())
        logs_end_ms = int(simulation.start.timestamp() * 1000 + simulation.days * 24 * HOUR_MS)
        now_ms = logs_end_ms + rng.integers(24 * HOUR_MS, size=requests)
        found = World(options.seed).newest(query, now_ms, POSTS, ACCOUNTS)
        habits = rng.standard_normal((len(all_arms), requests * visits // 5))
        activity = rng.lognormal(size=habits.shape[1])

        exact = {name: np.zeros(2) for name in all_arms}
        with (folder / "experiment.log").open("w") as log:
            for number in range(requests):
                retrieved = retrieve(found.candidates(number))
                request = {
                    "query": queries["query"][query[number]],
                    "timestamp": int(now_ms[number]),
                    "number": number,
                }
                scores = all_arms[CONTROL].model.compose(request | {"candidates": retrieved})["scores"]
                visitors = rng.choice(len(activity), (len(all_arms), visits), p=activity / activity.sum())
                for (name, arm), habit, users in zip(all_arms.items(), habits, visitors, strict=True):
                    candidates = [
                        result | {"score": arm.scorer(result) if arm.scorer else scores[result["id"]]}
                        for result in retrieved
                        if result["source"] in arm.sources
                    ]
                    page = arm.model.compose(request | {"candidates": candidates})["page"]
                    prospects = user.prospects(page, found, number)
                    chances = user.expected(prospects)
                    exact[name] += chances.sum(), chances[[row["kind"] == "account" for row in page]].sum()
                    log.writelines(
                        event_lines(name, request, page, users, user.visit(rng, prospects, habit[users]))
                    )

        jobs = ("ingest", "build-sessions", "analyze-experiment")
        warnings = run_jobs(
            folder / "test", folder / "experiment.log", *jobs, **{"experiment.control": CONTROL}
        )
        rows = Warehouse(folder / "test").read_arrow(EXPERIMENTS)

    measured = {
        (row["bucket"], row["kind"]): row
        for row in rows.to_pylist()
        if row["metric"] == "engagements_per_search"
    }

    def cells(name: str) -> Iterator[str]:
        yield name
        for column, kind in enumerate((None, "account")):
            row = measured[name, kind]
            yield f"{exact[name][column] / requests:.4f}"
            yield "" if name == CONTROL else f"{exact[name][column] / exact[CONTROL][column] - 1:+.1%}"
            yield "" if name == CONTROL else "{change_low:+.1%} to {change_high:+.1%}".format_map(row)

    header = [
        "Arm",
        "Engagements a search",
        "Exact change",
        "Job's interval",
        "With accounts",
        "Exact change",
        "Job's interval",
    ]
    print_table(header, (list(cells(name)) for name in all_arms))
    gains = exact[CONTROL] / exact["newest first"] - 1
    print(f"\nComposed against newest first: {gains[0]:+.1%} in all, and {gains[1]:+.1%} for accounts.")
    print(f"{requests:,} searches, each visited {visits} times in every arm.", *warnings, sep="\n")


if __name__ == "__main__":
    main()
