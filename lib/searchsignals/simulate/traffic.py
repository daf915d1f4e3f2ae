"""Who searches for what and when: a long tail, daily and weekly cycles, habits and bursts."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from searchsignals.simulate import words

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

DRIFTING_QUERIES = 300
HABIT_SHARE = 0.02
LONGEST_BURST_MINUTES = 2 * 1440


@dataclass(frozen=True)
class Mix:
    """What kind of site the traffic comes from.

    `burst_share` of all searches belong to bursts, whose sizes are log-normal with `size_spread`.
    `shapes` gives the odds of a spike (sudden, then fading), a swell (slow both ways) and a plateau
    (promoted for some hours, then dropped). `night_level` is the quietest hour's rate over the busiest's.
    """

    vocabulary: int = 20_000
    tail_exponent: float = 1.0
    bursts_per_day: float = 40
    burst_share: float = 0.6
    size_spread: float = 0.7
    new_query_share: float = 0.7
    shapes: tuple[float, float, float] = (0.35, 0.35, 0.3)
    night_level: float = 0.3


@dataclass(frozen=True)
class Traffic:
    """Searches in time order. `query` indexes `texts`, which holds only queries that were searched.

    `bursts` has a row for each planted burst: `query` (its text), `shape`, `onset`, `peak`, `end`
    (when its rate falls below a tenth of the peak's for good) and `searches`. `habits` lists the texts
    that spike at the same local time each day or week.
    """

    timestamp_ms: Integers
    query: Integers
    texts: list[str]
    user: Integers
    bursts: pd.DataFrame
    habits: list[str]


def traffic(
    rng: np.random.Generator,
    start: datetime,
    days: float,
    searches_per_minute: float,
    mix: Mix = Mix(),
    users: int | None = None,
    timezone: str = "UTC",
) -> Traffic:
    """Draw about `searches_per_minute` for `days` from `start`. By default a user makes four a day."""
    clock = pd.date_range(start, periods=max(1, round(days * 1440)), freq="min").tz_convert(timezone)
    cycle = _cycle(rng, clock, mix.night_level)
    everyday_rate = searches_per_minute * (1 - mix.burst_share - HABIT_SHARE) * cycle
    burst_minute, burst_query, bursts = _bursts(rng, cycle, searches_per_minute, mix)
    parts = [
        _everyday(rng, everyday_rate, mix),
        _habits(rng, clock, searches_per_minute * HABIT_SHARE, mix.vocabulary),
        (burst_minute, burst_query),
    ]
    minute, number = (np.concatenate(column) for column in zip(*parts, strict=True))
    timestamp_ms = round(start.timestamp() * 1000) + minute * 60_000 + rng.integers(60_000, size=len(minute))
    order = np.argsort(timestamp_ms, kind="stable")
    query, numbers = pd.factorize(number[order], sort=True)

    population = users or max(50, round(searches_per_minute * 1440 / 4))
    user = (population * rng.random(len(query)) ** 1.5).astype(np.int64)

    bursts = bursts[bursts["searches"] > 0].reset_index(drop=True)
    bursts["query"] = [_texts(np.array([number]), mix.vocabulary)[0] for number in bursts["query"]]
    for column in ("onset", "peak", "end"):
        bursts[column] = clock[0].tz_convert("UTC") + pd.to_timedelta(bursts[column], unit="min")
    texts = _texts(numbers, mix.vocabulary)
    return Traffic(timestamp_ms[order], query.astype(np.int64), texts, user, bursts, list(words.HABITS))


def _texts(numbers: Integers, vocabulary: int) -> list[str]:
    """Sorted query numbers run through the everyday queries, then the habits, then the news."""
    first_news = vocabulary + len(words.HABITS)
    everyday, habits, news = np.split(numbers, np.searchsorted(numbers, [vocabulary, first_news]))
    return [
        *words.everyday_texts(everyday.tolist()),
        *(words.HABITS[number - vocabulary] for number in habits),
        *words.news_texts((news - first_news).tolist()),
    ]


def _wander(rng: np.random.Generator, minutes: int, spread: float, step_minutes: int) -> Floats:
    """A factor around 1 that changes course every `step_minutes`."""
    knots = rng.normal(-(spread**2) / 2, spread, minutes // step_minutes + 2)
    return np.exp(np.interp(np.arange(minutes) / step_minutes, np.arange(len(knots)), knots))


def _cycle(rng: np.random.Generator, clock: pd.DatetimeIndex, night_level: float) -> Floats:
    hour = clock.hour.to_numpy() + clock.minute.to_numpy() / 60
    awake = np.interp(
        hour, [0, 2, 4, 6, 9, 12, 15, 20, 22, 24], [0.35, 0.08, 0, 0.15, 0.8, 1, 0.85, 1, 0.75, 0.35]
    )
    weekend = np.where(clock.dayofweek >= 5, 0.75, 1.0)
    cycle = (night_level + (1 - night_level) * awake) * weekend * _wander(rng, len(clock), 0.06, 45)
    return cycle / cycle.mean()


def _draw(rng: np.random.Generator, rate: Floats) -> Integers:
    """The minute of each search, for a rate a minute."""
    return np.repeat(np.arange(len(rate)), rng.poisson(rate))


def _everyday(rng: np.random.Generator, rate: Floats, mix: Mix) -> tuple[Integers, Integers]:
    """Zipf's law, in which the popular queries also drift, so that they are noisier than Poisson counts."""
    share = (np.arange(mix.vocabulary) + 3.0) ** -mix.tail_exponent
    share /= share.sum()
    head = min(DRIFTING_QUERIES, mix.vocabulary - 1)
    minutes = [_draw(rng, rate * share[rank] * _wander(rng, len(rate), 0.25, 180)) for rank in range(head)]
    queries = [np.full(len(drawn), rank) for rank, drawn in enumerate(minutes)]
    tail = np.cumsum(share[head:])
    minutes.append(_draw(rng, rate * tail[-1]))
    queries.append(head + np.searchsorted(tail, rng.random(len(minutes[-1])) * tail[-1]))
    return np.concatenate(minutes), np.concatenate(queries)


def _habits(
    rng: np.random.Generator, clock: pd.DatetimeIndex, searches_per_minute: float, first_number: int
) -> tuple[Integers, Integers]:
    """Eight daily and four weekly spikes, each at its own local time."""
    minute_of_week = ((clock.dayofweek * 24 + clock.hour) * 60 + clock.minute).to_numpy()
    peak_hours = [8, 12, 7, 19, 21, 9.5, 6.5, 20, 24 + 20, 4 * 24 + 17, 5 * 24 + 15, 6 * 24 + 10]
    minutes = []
    for peak_hour in peak_hours:
        period = 1440 if peak_hour < 24 else 7 * 1440
        distance = (minute_of_week - peak_hour * 60 + period / 2) % period - period / 2
        width = rng.uniform(12, 35)
        bell = np.exp(-0.5 * (distance / width) ** 2) / (width * np.sqrt(2 * np.pi))
        size = searches_per_minute * 1440 / 8.5
        minutes.append(_draw(rng, size * bell * _wander(rng, len(clock), 0.15, 720)))
    numbers = [np.full(len(drawn), first_number + habit) for habit, drawn in enumerate(minutes)]
    return np.concatenate(minutes), np.concatenate(numbers)


def _burst_shape(rng: np.random.Generator, shape: str) -> Floats:
    age = np.arange(LONGEST_BURST_MINUTES) + 0.5

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    if shape == "spike":
        curve = (1 - np.exp(-age / between(2, 20))) * (1 + age / between(60, 400)) ** -3
    elif shape == "swell":
        curve = np.exp(-0.5 * (np.log(age / between(70, 360)) / rng.uniform(0.5, 0.9)) ** 2)
    else:
        promoted = between(3, 90)
        demoted = promoted + between(60, 600)
        dropped = demoted + between(20, 400)
        steps = [between(0.01, 0.3), 1.0, rng.uniform(0.15, 0.6), between(0.005, 0.05)]
        level = np.array(steps)[np.searchsorted([promoted, demoted, dropped], age)]
        ramp = np.exp(-np.arange(90) / between(2, 15))
        curve = np.convolve(level, ramp)[: len(age)] * np.exp(-age / between(300, 1200))
    return curve * _wander(rng, len(age), 0.2, 40)


def _bursts(
    rng: np.random.Generator, cycle: Floats, searches_per_minute: float, mix: Mix
) -> tuple[Integers, Integers, pd.DataFrame]:
    count = round(mix.bursts_per_day * len(cycle) / 1440)
    onsets = np.sort(rng.choice(len(cycle), count, p=cycle / cycle.sum()))
    sizes = rng.lognormal(0, mix.size_spread, count)
    sizes *= mix.burst_share * searches_per_minute * len(cycle) / max(sizes.sum(), 1e-9)
    news = mix.vocabulary + len(words.HABITS) + rng.permutation(max(count, words.NEWS_TEXTS))
    known = rng.permutation(np.arange(mix.vocabulary)[20 : 20 + max(1000, count)])
    # The cycle goes on past the end, so that the last bursts are cut short and not squeezed in.
    cycle_ahead = np.concatenate([cycle, np.resize(cycle[-1440:], LONGEST_BURST_MINUTES)])
    minutes, numbers, rows = [np.empty(0, np.int64)], [np.empty(0, np.int64)], []
    for index, (onset, size) in enumerate(zip(onsets, sizes, strict=True)):
        shape = str(rng.choice(["spike", "swell", "plateau"], p=np.array(mix.shapes) / sum(mix.shapes)))
        rate = _burst_shape(rng, shape) * cycle_ahead[onset : onset + LONGEST_BURST_MINUTES]
        rate *= size / rate.sum()
        is_new = rng.random() < mix.new_query_share or index >= len(known)
        number = news[index] if is_new else known[index]
        drawn = onset + _draw(rng, rate[: len(cycle) - onset])
        minutes.append(drawn)
        numbers.append(np.full(len(drawn), number))
        end = onset + np.flatnonzero(rate >= rate.max() / 10)[-1] + 1
        rows.append((number, shape, onset, onset + rate.argmax(), end, len(drawn)))
    bursts = pd.DataFrame(rows, columns=["query", "shape", "onset", "peak", "end", "searches"])
    return np.concatenate(minutes), np.concatenate(numbers), bursts
