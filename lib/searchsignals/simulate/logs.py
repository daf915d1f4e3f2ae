"""Whole logs, with their faults, and the truth beside them."""

import json
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from searchsignals.errors import UserError
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.simulate import events
from searchsignals.simulate.pages import Pages, serve
from searchsignals.simulate.scribe import FileStore
from searchsignals.simulate.traffic import Traffic, traffic
from searchsignals.simulate.users import CONTINUATION, POSITION_DECAY, Behaviour
from searchsignals.simulate.world import HOUR_MS, World

MAX_SEARCHES = 100_000_000
_RESULTS_AT_ONCE = 200_000
_SEARCHES_PER_BOT = 600
_FIRST_BOT = 900_000_000


@dataclass(frozen=True)
class Written:
    """Where the files are, and what they hold. `counts` is also in `truth/summary.json`."""

    logs: Path
    truth: Path
    counts: dict[str, int]


def write_logs(out: Path | str, settings: SimulateSettings) -> Written:
    """Write logs to OUT/logs and their truth to OUT/truth, in place of an earlier simulation's."""
    searches = settings.days * 1440 * settings.searches_per_minute
    if searches > MAX_SEARCHES:
        raise UserError(
            f"{searches:,.0f} searches are more than the simulator's limit of {MAX_SEARCHES:,}; "
            "lower simulate.days or simulate.searches_per_minute"
        )
    out = Path(out)
    _refuse_foreign_files(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {out}: {error.strerror}; choose another") from error
    with tempfile.TemporaryDirectory(prefix=".simulating-", dir=out) as scratch:
        counts = _simulate(Path(scratch), settings)
        for name in ("logs", "truth"):
            if (out / name).exists():
                shutil.rmtree(out / name)
            Path(scratch, name).rename(out / name)
    return Written(out / "logs", out / "truth", counts)


def _files(out: Path) -> list[str]:
    paths = [path for name in ("logs", "truth") for path in (out / name, *(out / name).rglob("*"))]
    return sorted(str(path.relative_to(out)) for path in paths if path.is_file() or path.is_symlink())


def _refuse_foreign_files(out: Path) -> None:
    try:
        own = {"truth/summary.json", *json.loads((out / "truth/summary.json").read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    if foreign := [name for name in _files(out) if name not in own]:
        raise UserError(
            f"{out / foreign[0]} was not written by the simulator and would be lost; choose another folder"
        )


def _simulate(out: Path, settings: SimulateSettings) -> dict[str, int]:
    rng = np.random.default_rng(settings.seed)
    world = World(settings.seed)
    searches = _add_bots(
        rng, traffic(rng, settings.start, settings.days, settings.searches_per_minute), settings
    )
    texts = events.quoted(searches.texts)
    store = FileStore(out / "logs")
    counts = Counter(searches=len(searches.query), bot_searches=int((searches.user >= _FIRST_BOT).sum()))
    shown = []

    step = _RESULTS_AT_ONCE // settings.depth
    for first in range(0, max(len(searches.query), 1), step):
        search = np.arange(first, min(first + step, len(searches.query)))
        user = searches.user[search]
        # Bots are always logged in full, so that even small logs have some to find.
        is_logged = (world.user_traits(user)[2] < settings.results_share) | (user >= _FIRST_BOT)
        is_logged &= settings.results_share > 0
        logged, bare = search[is_logged], search[~is_logged]
        pages = serve(rng, settings, searches.query[logged], searches.timestamp_ms[logged], user[is_logged])
        shown.append(_truth_sums(pages))

        bare_ms = searches.timestamp_ms[bare]
        bare_lines = events.search_lines(bare, bare_ms, user[~is_logged], texts.take(searches.query[bare]))
        page_ms, page_lines = _page_events(rng, settings, logged, pages, texts, counts)
        sent, arrival_ms = _send(rng, settings, np.concatenate([bare_ms, page_ms]), counts)
        until_ms = searches.timestamp_ms[first + step] if first + step < len(searches.query) else np.inf
        store.deliver(arrival_ms, pa.concat_arrays([bare_lines, page_lines]).take(sent), until_ms)

    _write_truth(out, settings, searches, pd.concat(shown), dict(counts))
    return dict(counts)


def _add_bots(rng: np.random.Generator, people: Traffic, settings: SimulateSettings) -> Traffic:
    """Each bot repeats one query, any query, once a second for ten minutes."""
    count = round(settings.bot_share * len(people.query))
    bot, second = np.divmod(np.arange(count), _SEARCHES_PER_BOT)
    bots = -(-count // _SEARCHES_PER_BOT)
    time_ms = np.concatenate(
        [people.timestamp_ms, rng.choice(people.timestamp_ms, bots)[bot] + 1000 * second]
    )
    order = np.argsort(time_ms, kind="stable")
    return replace(
        people,
        timestamp_ms=time_ms[order],
        query=np.concatenate([people.query, rng.choice(len(people.texts), bots)[bot]])[order],
        user=np.concatenate([people.user, _FIRST_BOT + bot])[order],
    )


def _page_events(
    rng: np.random.Generator,
    settings: SimulateSettings,
    search: np.ndarray,
    pages: Pages,
    texts: pa.Array,
    counts: Counter[str],
) -> tuple[np.ndarray, pa.Array]:
    """The times and lines of searches with results, and of the interactions with them."""
    did = _with_bots(rng, pages)
    accident = did.examined & ~did.clicked & (rng.random(did.clicked.shape) < settings.accident_rate)
    counts.update(
        pages=len(search),
        clicks=int(did.clicked.sum()),
        engagements=int(did.engaged.sum()),
        accidental_likes=int(accident.sum()),
    )
    members = events.page_members(events.quoted(settings.buckets).take(pages.bucket), pages.results)
    row, column, action, delay_ms = events.interactions(rng, did.clicked, did.engaged, accident)
    time_ms = pages.timestamp_ms[row] + delay_ms
    lines = [
        events.search_lines(search, pages.timestamp_ms, pages.user, texts.take(pages.query), members),
        events.interaction_lines(search[row], time_ms, action, pages.results.id[row, column]),
    ]
    return np.concatenate([pages.timestamp_ms, time_ms]), pa.concat_arrays(lines)


def _with_bots(rng: np.random.Generator, pages: Pages) -> Behaviour:
    """Bots examine nothing, and engage with one result in five, wherever it stands."""
    is_person = (pages.user < _FIRST_BOT)[:, None]
    at_random = rng.random(pages.results.id.shape) < 0.2
    did = pages.behaviour
    return Behaviour(
        did.examined & is_person,
        np.where(is_person, did.clicked, at_random),
        np.where(is_person, did.engaged, at_random),
    )


def _send(
    rng: np.random.Generator, settings: SimulateSettings, time_ms: np.ndarray, counts: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Which event each delivered line is, and when it arrives."""
    is_late = rng.random(len(time_ms)) < settings.late_share
    arrival_ms = time_ms + is_late * rng.integers(60_000, 6 * HOUR_MS, size=len(time_ms))
    retried = np.flatnonzero(rng.random(len(time_ms)) < settings.duplicate_share)
    retry_ms = arrival_ms[retried] + rng.integers(1_000, 60_000, size=len(retried))
    counts.update(events=len(time_ms), late_events=int(is_late.sum()), duplicates=len(retried))
    return np.concatenate([np.arange(len(time_ms)), retried]), np.concatenate([arrival_ms, retry_ms])


def _truth_sums(pages: Pages) -> pd.DataFrame:
    results = pages.results
    impressions = {
        "result": results.id.ravel(),
        "query": np.repeat(pages.query, results.id.shape[1]),
        "impressions": 1,
        **{
            name: getattr(results, name).ravel().astype(float)
            for name in ("appeal", "relevance", "engagement")
        },
    }
    return pd.DataFrame(impressions).groupby(["result", "query"], sort=False).sum()


def _write_truth(
    out: Path, settings: SimulateSettings, searches: Traffic, shown: pd.DataFrame, counts: dict[str, int]
) -> None:
    truth = out / "truth"
    truth.mkdir()
    searches.bursts.to_csv(truth / "bursts.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    texts = np.array(searches.texts, dtype=object)
    queries = {
        "query": texts,
        "searches": np.bincount(searches.query, minlength=len(texts)),
        "account_intent": World(settings.seed).account_intent(np.arange(len(texts))),
    }
    pd.DataFrame(queries).to_parquet(truth / "queries.parquet")

    results = shown.groupby(["result", "query"]).sum().reset_index()
    chances = ["appeal", "relevance", "engagement"]
    results[chances] = results[chances].div(results["impressions"], axis=0)
    results["query"] = texts[results["query"]]
    results.insert(2, "result_id", "r" + results["result"].astype(str))
    results.drop(columns="result").to_parquet(truth / "results.parquet")

    summary: dict[str, Any] = {
        "settings": settings.model_dump(mode="json"),
        "counts": counts,
        "continuation": CONTINUATION,
        "position_decay": POSITION_DECAY,
        "bots": [f"u{bot}" for bot in np.unique(searches.user[searches.user >= _FIRST_BOT])],
        "habits": searches.habits,
        "files": _files(out),
    }
    (truth / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
