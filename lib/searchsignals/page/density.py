"""The most worth that fits on one screen: a knapsack in which repeats are worth less."""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

# Past either limit the answer is the best found, which is no worse than filling in order of density.
MAX_TRIALS = 2_000
MAX_OPTIONS = 200
# Heights such as 0.1 do not add up exactly.
TOLERANCE = 1e-9


class Option(NamedTuple):
    """Options that share one of `repeats` discount each other; those that share a `media_id` exclude each other."""

    worth: float
    height: float
    repeats: tuple[Hashable, ...] = ()
    media_id: Hashable = None


def screen_worth(options: Sequence[Option], discount: float) -> float:
    """The sum of worths, each multiplied by `discount` for every worthier option that it repeats.

    >>> screen_worth([Option(0.4, 1, ("ann",)), Option(0.5, 1, ("ann",)), Option(0.1, 1, ("bo",))], 0.5)
    0.8
    """
    seen: list[Hashable] = []
    total = 0.0
    for option in sorted(options, key=lambda option: -option.worth):
        total += option.worth * discount ** sum(map(seen.count, option.repeats))
        seen += option.repeats
    return round(total, 15)


def densest(options: Sequence[Option], room: float, discount: float) -> list[int]:
    """The indices of the options with the greatest `screen_worth` within `room`, by branch and bound.

    >>> densest([Option(0.7, 3), Option(0.3, 1), Option(0.3, 1), Option(0.3, 1)], room=3, discount=1)
    [1, 2, 3]
    """
    room += TOLERANCE
    entries = _by_density(options, room, discount)
    heights = [0.0, *accumulate(entry.option.height for entry in entries)]
    ceilings = [0.0, *accumulate(entry.ceiling for entry in entries)]
    best: list[_Entry] = []
    best_worth, trials = -1.0, 0

    def could_add(first: int, left: float) -> float:
        """What the entries from `first` on would add if they could be cut to fit."""
        end = bisect_right(heights, heights[first] + left) - 1
        part = (heights[first] + left - heights[end]) * entries[end].density if end < len(entries) else 0
        return ceilings[end] - ceilings[first] + part

    def extend(chosen: list[_Entry], worth: float, first: int, left: float) -> None:
        nonlocal best, best_worth, trials
        taken = {entry.number for entry in chosen}
        repeats = {repeat for entry in chosen for repeat in entry.option.repeats}
        media = {entry.option.media_id for entry in chosen} - {None}
        for place in range(first, len(entries)):
            entry = entries[place]
            option = entry.option
            if option.height > left or option.media_id in media:
                continue
            if entry.after is not None and entry.after not in taken:
                continue
            if trials > MAX_TRIALS or worth + could_add(place, left) <= best_worth + TOLERANCE * best_worth:
                break
            trials += 1
            larger = [*chosen, entry]
            if repeats.isdisjoint(option.repeats):
                larger_worth = worth + option.worth
            else:
                larger_worth = screen_worth([each.option for each in larger], discount)
            extend(larger, larger_worth, place + 1, left - option.height)
        if worth > best_worth + TOLERANCE * abs(best_worth):
            best, best_worth = chosen, worth

    extend([], 0.0, 0, room)
    return sorted(entry.number for entry in best)


class _Entry(NamedTuple):
    density: float
    ceiling: float
    number: int
    after: int | None
    option: Option


def _by_density(options: Sequence[Option], room: float, discount: float) -> list[_Entry]:
    """The options worth trying, densest first, each with a ceiling on what it can add.

    Of options that differ only in worth, a lesser one is never taken but `after` the one above it. That
    removes most of the search, and tightens the ceiling by the discounts that must then apply.
    """
    alike: dict[Hashable, list[int]] = {}
    entries = []
    for number in sorted(range(len(options)), key=lambda number: -options[number].worth):
        option = options[number]
        above = alike.setdefault(option[1:], [])
        if (len(above) + 1) * option.height <= room and not (above and option.media_id is not None):
            ceiling = option.worth * discount ** (len(above) * len(option.repeats))
            entries.append(
                _Entry(ceiling / option.height, ceiling, number, above[-1] if above else None, option)
            )
            above.append(number)
    return sorted(entries, key=lambda entry: -entry.density)[:MAX_OPTIONS]
