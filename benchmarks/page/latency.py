"""The time to score and compose 200 candidates with 50 features, with the default ranker."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.ranking.worlds import SIMULATED, simulated_pages
from devtools.serving import served
from searchsignals.page import PageModel
from searchsignals.page.serving import save_mlflow_model
from searchsignals.ranking.training import train
from searchsignals.settings.ranker import RankerSettings
from searchsignals.simulate import FEATURES
from searchsignals.simulate.world import World

EXTRA = tuple(f"signal_{number}" for number in range(50 - len(FEATURES)))
NOW_MS = 1_772_360_102_120


def extra_features(rng: np.random.Generator, engagement: np.ndarray) -> np.ndarray:
    """Weak hints of the truth, so that the trees have reason to use all of them."""
    return (np.log(engagement)[..., None] + rng.normal(0, 5, (*engagement.shape, len(EXTRA)))).astype(
        np.float32
    )


def trained_model(rng: np.random.Generator, searches: int) -> PageModel:
    pages, results = simulated_pages(searches, "mixed", seed=1)
    matrix = np.hstack([extra_features(rng, results.engagement.ravel()), pages.matrix])
    features = replace(SIMULATED, logged=(*EXTRA, *FEATURES))
    return PageModel(
        train(replace(pages, matrix=matrix), features, RankerSettings(), ("ips",)).rankers["ips"]
    )


def request_lines(rng: np.random.Generator, count: int) -> Iterator[str]:
    found = World(1).newest(np.arange(count), np.full(count, NOW_MS), posts=195, accounts=5)
    for row in range(count):
        candidates = found.candidates(row)
        for candidate, values in zip(
            candidates, extra_features(rng, found.engagement[row]).tolist(), strict=True
        ):
            candidate["features"] |= {
                name: round(value, 3) for name, value in zip(EXTRA, values, strict=True)
            }
            if created_ms := candidate["created_at"]:
                candidate["created_at"] = datetime.fromtimestamp(created_ms // 1000, UTC).isoformat()
        yield json.dumps({"query": f"q{row}", "timestamp": NOW_MS, "candidates": candidates})


def timed(
    name: str, call: Callable, lines: Sequence[str], prepare: Callable = lambda line: line
) -> list[str]:
    """Each request is made ready just before it is timed, as a server's would be."""
    call(prepare(lines[0]))
    times_ms = []
    for line in lines:
        request = prepare(line)
        began = time.perf_counter()
        answer = call(request)
        times_ms.append(1000 * (time.perf_counter() - began))
        assert len(answer) > 1, answer
    return [name, *(f"{value:.2f}" for value in np.percentile(times_ms, [50, 99]))]


def rows(model: PageModel, lines: list[str], folder: Path) -> Iterator[list[str]]:
    yield timed("`PageModel.compose`, in process", model.compose, lines, json.loads)
    score = model.ranker.score
    yield timed(
        "of which the ranker", lambda request: score(request["candidates"], NOW_MS / 1000), lines, json.loads
    )

    save_mlflow_model(model, folder / "model")
    command = [sys.executable, "-m", "searchsignals", "rank", "--model", folder / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def piped(line: str) -> dict:
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield timed("`searchsignals rank`, through pipes", piped, lines)
    with served(folder / "model", folder / "server.log") as post:
        yield timed(
            '`mlflow models serve`, `{"input": ...}`',
            lambda body: post(body)[1],
            lines,
            '{{"input": {}}}'.format,
        )
        yield timed(
            '`mlflow models serve`, `{"inputs": [...]}`',
            lambda body: post(body)[1]["predictions"][0],
            lines,
            '{{"inputs": [{}]}}'.format,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    searches, requests = (3_000, 20) if parser.parse_args().quick else (50_000, 1_000)
    rng = np.random.default_rng(1)
    model, lines = trained_model(rng, searches), list(request_lines(rng, requests))
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Path", "Median ms", "99th percentile ms"], rows(model, lines, Path(folder)))
    print(f"\n{requests:,} requests of {len(lines[0]) / 1000:.0f} kB, one at a time.")


if __name__ == "__main__":
    main()
