"""`clicks.fit` on one core: held-out fit and CPU time beside CLAX, and the speed of a sweep.

`--data` is a folder with `yandex/train.parquet` and `yandex/test.parquet`. `--clax` is the Python of an
environment with `clax-models` and `jax==0.7.2`. Rows that need either are left out without it.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import measured, print_table
from searchsignals import clicks, simulate
from searchsignals.clicks.blocks import encode
from searchsignals.clicks.cascade import Cascade, sweep
from searchsignals.clicks.pages import Pages

LOGS = ("yandex", "sparse", "million")
# CLAX's model, batch size, learning rate and loop. A large log trains far sooner with large batches.
_BARE = [(model, 256, 0.003, "bare") for model in ("ccm", "dbn", "ubm")]
CLAX_RUNS = {
    "yandex": [("ccm", 256, 0.003, "trainer"), *_BARE],
    "sparse": _BARE,
    "million": [_BARE[0], ("ccm", 4096, 0.01, "bare")],
}


def simulated(pages: int, queries: int) -> pa.Table:
    sample = simulate.sample_pages(pages, queries, users="mixed", seed=11)
    ids, depth = pa.array(sample.results.id.ravel()).cast(pa.string()), sample.results.id.shape[1]
    lists = (pa.FixedSizeListArray.from_arrays(v, depth) for v in (ids, sample.behaviour.clicked.ravel()))
    queries_shown = pa.array(sample.query).cast(pa.string())
    return pa.table([queries_shown, *lists], names=["query", "result_ids", "clicked"])


def load(log: str, options: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    if log == "yandex":
        train, test = (
            pd.read_parquet(options.data / "yandex" / f"{part}.parquet") for part in ("train", "test")
        )
        return train, test
    size, queries = (7_000, 50_000) if log == "sparse" else (50_000 if options.quick else 1_000_000, 10_000)
    # Simulated posts are short-lived, so a later period would test little but the prior: split at random.
    drawn = simulated(size + min(size, 100_000), queries)
    pages = drawn.take(np.random.default_rng(0).permutation(len(drawn))).to_pandas()
    return pages[:size], pages[size:]


def run_clax(python: Path, train: pd.DataFrame, test: pd.DataFrame, *arguments: object) -> dict:
    pages = pd.concat([train, test])
    ids = np.stack(pages.result_ids)
    results = pd.factorize(ids.ravel())[0].reshape(ids.shape)
    pairs = pd.factorize((pd.factorize(pages["query"])[0][:, None] * ids.size + results).ravel())[0]
    pairs, clicked, cut = pairs.reshape(ids.shape) + 1, np.stack(pages.clicked), len(train)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        arrays = {"train_ids": pairs[:cut], "test_ids": pairs[cut:], "pairs": pairs.max() + 1}
        np.savez(file.name, train_clicked=clicked[:cut], test_clicked=clicked[cut:], **arrays)
        command = [python, Path(__file__).with_name("clax_peer.py"), file.name, *map(str, arguments)]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def compare(log: str, options: argparse.Namespace) -> Iterator[list[object]]:
    train, test = load(log, options)
    name, seconds = f"{log}: {len(train):,} pages, {train['query'].nunique():,} queries", {}
    for model in clicks.MODELS:
        clicks.fit(train[:100], model)  # Loads the compiled kernels.
        costs = []
        for _ in range(3):
            with measured() as cost:
                fitted = clicks.fit(train, model)
            costs.append(cost.cpu_seconds)
        seconds[model] = float(np.median(costs))
        yield [name, model, fitted.estimate(test).log_likelihood, seconds[model], ""]
    for peer, batch, rate, loop in CLAX_RUNS[log] if options.clax else ():
        found = run_clax(options.clax, train, test, peer, batch, rate, options.clax_seconds, loop)
        label = f"CLAX {peer}, {loop}, batches of {batch}, {found['epochs']} epochs"
        label += "" if found["stopped"] else ", cut off"
        ours = "ubm" if peer == "ubm" else "cascade"
        yield [
            name,
            label,
            found["log_likelihood"],
            found["seconds"],
            f"{found['seconds'] / seconds[ours]:.0f}",
        ]


def sweep_speed(pages: int) -> list[object]:
    block = encode(Pages.of(simulated(pages, 10_000)))
    layout = Cascade(replace(block, lists=np.arange(pages, dtype=np.int32)))
    appeal, onward = np.random.default_rng(0).uniform(0.1, 0.6, (2, len(block.result_ids)))
    counts, costs = np.zeros((len(appeal), 4)), []
    for _ in range(9):
        with measured() as cost:
            sweep(layout.lists, 0, pages, 0.85, appeal, onward, False, counts, layout.scratch)
        costs.append(cost.cpu_seconds)
    return [f"{pages:,}", pages / float(np.median(costs)) / 1e6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--clax", type=Path)
    parser.add_argument(
        "--clax-seconds", type=float, default=300, help="CPU time after which CLAX is cut off"
    )
    parser.add_argument("--only", nargs="+", choices=[*LOGS, "sweep"], default=[*LOGS, "sweep"])
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    logs = [log for log in LOGS if log in options.only and (options.data or log != "yandex")]
    header = ["Log", "Model", "Held-out log-likelihood", "CPU seconds", "Times ours"]
    print_table(header, (row for log in logs for row in compare(log, options)))
    if "sweep" in options.only:
        speed = sweep_speed(50_000 if options.quick else 1_000_000)
        print_table(["Pages, none merged", "Million pages a second"], [speed])


if __name__ == "__main__":
    main()
