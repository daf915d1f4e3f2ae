"""The posts and accounts that can be found, and what each is truly worth.

Nothing is stored: every property is a hash of the seed and an id. Any number of searches can therefore be
simulated in pieces, in any order, and agree about every result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

HOUR_MS = 3_600_000
KINDS = ("post", "account", "news")
POST, ACCOUNT, NEWS = range(3)
MEDIA = (None, "image", "video")
FEATURES = ("text_score", "likes", "followers", "length")

# An id is query * SLOTS + slot. A post's slot counts the query's posts since 1970; accounts take the first.
SLOTS = 2**24
_ACCOUNT_SLOTS = 8
_AUTHORS_PER_QUERY = 24
_NORMAL_QUANTILES = ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)
_QUERY, _AUTHOR, _TRUTH, _SIGNALS, _LOOKS, _USER = range(6)


@dataclass(frozen=True)
class Results:
    """Results at the moment of their search. Every array is (searches, results); `features` has a third axis.

    `kind` indexes KINDS and `media` MEDIA; `media_id` is -1 without media, and a missing feature is NaN.
    `appeal` is P(click | examined), and `relevance` is P(engagement | click).
    """

    id: np.ndarray
    kind: np.ndarray
    author: np.ndarray
    media: np.ndarray
    media_id: np.ndarray
    height: np.ndarray
    created_at_ms: np.ndarray
    features: np.ndarray
    appeal: np.ndarray
    relevance: np.ndarray

    @property
    def engagement(self) -> np.ndarray:
        """P(engagement | examined): what a ranker should estimate."""
        return self.appeal * self.relevance

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Results":
        return Results(*(change(getattr(self, field.name)) for field in fields(self)))

    def take(self, columns: np.ndarray) -> "Results":
        """For each search, the results that its row of `columns` names."""
        rows = np.arange(len(columns))[:, None]
        return self.map(lambda values: values[rows, columns])

    def candidates(self, row: int) -> list[dict[str, Any]]:
        """One search's results as `rank` takes them."""
        columns = (
            self.id,
            self.kind,
            self.author,
            self.media,
            self.media_id,
            self.height,
            self.created_at_ms,
        )
        return [
            {
                "id": f"r{result}",
                "kind": KINDS[kind],
                "author": f"a{author}",
                "media": MEDIA[media],
                "media_id": f"m{media_id}" if media else None,
                "height": height,
                "created_at": None if kind == ACCOUNT else created_at_ms,
                "features": {
                    name: value for name, value in zip(FEATURES, values, strict=True) if value == value
                },
            }
            for result, kind, author, media, media_id, height, created_at_ms, values in zip(
                *(column[row].tolist() for column in (*columns, self.features)), strict=True
            )
        ]


def concatenate(parts: Sequence[Results]) -> Results:
    return Results(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Results))
    )


@dataclass(frozen=True)
class World:
    """Everything that the seed fixes."""

    seed: int

    def account_intent(self, query: np.ndarray) -> np.ndarray:
        """How much a query's searchers want an account: near 1 for a query in seven, near 0 for the rest."""
        return expit(6 * (self._normals(query, _QUERY)[0] - 1.07))

    def user_traits(self, user: np.ndarray) -> np.ndarray:
        """Four uniform numbers that stay with each user, along the first axis."""
        return ndtr(self._normals(user, _USER).astype(np.float64))

    def newest(self, query: np.ndarray, now_ms: np.ndarray, posts: int, accounts: int) -> Results:
        """For each search, the query's newest posts, newest first, and then its accounts."""
        query = query.astype(np.int64)[:, None]
        now_ms = now_ms[:, None]
        gap_ms = (HOUR_MS * np.exp(0.5 * self._normals(query, _QUERY)[1].astype(np.float64))).astype(np.int64)
        post_slots = now_ms // gap_ms - 1 - np.arange(posts)
        slot = np.hstack([post_slots, np.broadcast_to(np.arange(accounts), (len(query), accounts))])
        return self._describe(query, slot, now_ms, gap_ms)

    def _describe(
        self, query: np.ndarray, slot: np.ndarray, now_ms: np.ndarray, gap_ms: np.ndarray
    ) -> Results:
        result = query * SLOTS + slot
        is_account = slot < _ACCOUNT_SLOTS
        own_quality, match, hidden_appeal, hidden_relevance = self._normals(result, _TRUTH)
        text_noise, likes_noise, length, text_missing = self._normals(result, _SIGNALS)
        form, writer, clip, moment = ndtr(self._normals(result, _LOOKS))

        kind = np.where(is_account, ACCOUNT, np.where(form < 0.06, NEWS, POST)).astype(np.int8)
        media = (kind == POST) * ((form > 0.62).astype(np.int8) + (form > 0.84))
        # Cubing makes a few authors prolific. Half of all media are copies of two images and two videos.
        writer_slot = _ACCOUNT_SLOTS + (_AUTHORS_PER_QUERY * writer**3).astype(np.int64)
        author = query * SLOTS + np.where(is_account, slot, writer_slot)
        original = np.where(clip < 0.5, query * SLOTS + 2 * media + (clip < 0.15), result)
        reputation, followers_noise, _, _ = self._normals(author, _AUTHOR)

        created_at_ms = slot * gap_ms + (moment * gap_ms).astype(np.int64)
        age_hours = np.where(is_account, 0, (now_ms - created_at_ms) / HOUR_MS).astype(np.float32)
        quality = 0.8 * own_quality + 0.6 * reputation
        intent = self.account_intent(query)
        draw = np.where(is_account, 2.8 * intent - 1.0, 0.3 * media.astype(np.float32) - 0.8 * intent)
        # A poor match spoils a result more than a perfect one helps it, which a linear model cannot express.
        fit = np.minimum(match, 0.3 * match + 0.5)
        freshness = np.where(is_account, 0, np.exp(-age_hours / 8) - 0.4)

        likes = np.floor(np.exp(1.5 + quality + 0.5 * likes_noise + 0.2 * media) * np.sqrt(age_hours))
        features = [
            np.where(text_missing > 1.9, np.nan, np.round(2 + 0.6 * match + 0.25 * text_noise, 2)),
            np.where(is_account, np.nan, likes),
            np.floor(np.exp(6 + 1.2 * reputation + 0.6 * followers_noise)),
            np.clip(np.floor(120 + 45 * length), 5, 280),
        ]
        return Results(
            id=result,
            kind=kind,
            author=author,
            media=media,
            media_id=np.where(media > 0, original, -1),
            height=(1 + media + 0.5 * (kind == NEWS)).astype(np.float32),
            created_at_ms=created_at_ms,
            features=np.stack(features, axis=-1, dtype=np.float32),
            appeal=expit(-1.6 + 0.45 * quality + 0.7 * fit + draw + 0.25 * hidden_appeal),
            relevance=expit(-0.4 + 0.7 * quality + 0.3 * fit + 0.8 * freshness + 0.25 * hidden_relevance),
        )

    def _normals(self, keys: np.ndarray, stream: int) -> np.ndarray:
        """Four independent standard normals for each key, on a new first axis, from a SplitMix64 hash."""
        offset = (self.seed * 8 + stream + 1) * 0xD1342543DE82EF95 % 2**64
        bits = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(offset)
        bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> 31
        return _NORMAL_QUANTILES.take(np.moveaxis(bits[..., None].view(np.uint16), -1, 0))
