"""The most worth that fits on one screen: a knapsack in which repeats are worth less."""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

# Past either limit the answer is the best found, which is no worse than filling in order of density.
MAX_TRIALS = 2_000
MAX_OPTIONS = 200
# Heights such as 0.1 do not add up exactly.
TOLERANCE = 1e-9


@dataclass(slots=True)
class Option:
    """Options that share one of `repeats` discount each other. Only one with a `media_id` may be taken."""

    worth: float
    height: float
    repeats: tuple[Hashable, ...] = ()
    media_id: Hashable = None


def screen_worth(options: Sequence[Option], discount: float) -> float:
    """The sum of worths, each multiplied by `discount` for every worthier option that it repeats.

    >>> screen_worth([Option(0.4, 1, ("ann",)), Option(0.5, 1, ("ann",)), Option(0.3, 1, ("bo",))], 0.5)
    1.0
    """
    seen: list[Hashable] = []
    total = 0.0
    for option in sorted(options, key=attrgetter("worth"), reverse=True):
        total += option.worth * discount ** sum(map(seen.count, option.repeats))
        seen += option.repeats
    return total


def densest(options: Sequence[Option], room: float, discount: float) -> list[int]:
    """The indices of the options with the greatest `screen_worth` within `room`, by branch and bound.

    >>> densest([Option(0.7, 3), Option(0.3, 1), Option(0.3, 1), Option(0.3, 1)], room=3, discount=1)
    [1, 2, 3]
    """
    room += TOLERANCE
    order, density, after = _by_density(options, room, discount)
    heights = [0.0, *accumulate([options[number].height for number in order])]
    ceilings = [0.0, *accumulate([options[number].height * density[number] for number in order])]
    shortest = min([options[number].height for number in order], default=0)
    best: list[int] = []
    to_beat, trials = -1.0, 0

    def could_add(first: int, left: float) -> float:
        """What the options from place `first` on would add, if they could be cut to fit."""
        end = bisect_right(heights, heights[first] + left) - 1
        part = (heights[first] + left - heights[end]) * density[order[end]] if end < len(order) else 0
        return ceilings[end] - ceilings[first] + part

    def extend(chosen: list[int], worth: float, first: int, left: float) -> None:
        nonlocal best, to_beat, trials
        for place in range(first, len(order) if left >= shortest else 0):
            number = order[place]
            option = options[number]
            if option.height > left or (number in after and after[number] not in chosen):
                continue
            if trials > MAX_TRIALS or worth + could_add(place, left) <= to_beat:
                break
            others = [options[other] for other in chosen]
            if option.media_id is not None and any(other.media_id == option.media_id for other in others):
                continue
            trials += 1
            extend(
                [*chosen, number], screen_worth([*others, option], discount), place + 1, left - option.height
            )
        if worth > to_beat:
            best, to_beat = chosen, worth * (1 + TOLERANCE)

    extend([], 0.0, 0, room)
    return sorted(best)


def _by_density(
    options: Sequence[Option], room: float, discount: float
) -> tuple[list[int], dict[int, float], dict[int, int]]:
    """The options worth trying, densest first; a ceiling on each one's density; and the one it must follow.

    Of options that differ only in worth, a lesser one is never taken without the one above it. That removes
    most of the search, and lowers the ceiling by the discounts that must then apply.
    """
    worths = [option.worth for option in options]
    alike: dict[Hashable, list[int]] = {}
    density, after = {}, {}
    for number in sorted(range(len(options)), key=worths.__getitem__, reverse=True):
        option = options[number]
        above = alike.setdefault((option.height, option.repeats, option.media_id), [])
        if (len(above) + 1) * option.height <= room and not (above and option.media_id is not None):
            density[number] = option.worth * discount ** (len(above) * len(option.repeats)) / option.height
            if above:
                after[number] = above[-1]
            above.append(number)
    return sorted(density, key=density.__getitem__, reverse=True)[:MAX_OPTIONS], density, after
