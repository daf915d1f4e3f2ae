"""Lists laid end to end in one array: list `i` runs from `offsets[i]` up to `offsets[i + 1]`."""

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each list of these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spread(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each list's value, repeated for its items."""
    return np.repeat(values, np.diff(offsets))


def ranks(offsets: np.ndarray) -> np.ndarray:
    """Each item's place in its list, from 0."""
    return np.arange(offsets[-1]) - spread(offsets[:-1], offsets)


def gather(offsets: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the chosen lists laid end to end, and the indices of their items."""
    starts = offsets[lists]
    chosen = offsets_of(offsets[lists + 1] - starts)
    items = spread(starts - chosen[:-1], chosen)
    items += np.arange(chosen[-1])
    return chosen, items
