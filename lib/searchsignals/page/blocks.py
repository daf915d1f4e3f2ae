"""From scored candidates to blocks: the things that take room on a page, on one scale of worth."""

from collections import defaultdict
from dataclasses import dataclass

from searchsignals.page.request import Candidate
from searchsignals.settings.page import PageSettings

DAY_SECONDS = 86_400
# Each further card of a gallery takes a swipe, so it counts for this share of the one before.
_SWIPE_DISCOUNT = 0.5


@dataclass(slots=True, eq=False)
class Block:
    """One result, or a gallery of accounts side by side. `repeats` are its (field, value) pairs to spread."""

    members: list[Candidate]
    kind: str
    worth: float
    height: float
    repeats: tuple[tuple[str, str], ...] = ()
    media_id: str | None = None


def merge_sources(candidates: list[Candidate]) -> list[Candidate]:
    """One candidate for each id, best first, with every source in `sources`.

    The best-scored copy wins, and the others fill its gaps. Ties go to the newer and then to the lesser id.
    Every later sort is stable, so the page does not depend on the order of the request.
    """
    merged: dict[str, Candidate] = {}
    for copy in sorted(candidates, key=_best_first):
        kept = merged.setdefault(copy["id"], copy)
        if kept is copy:
            kept["sources"] = [copy.get("source")]
        else:
            kept["sources"].append(copy.get("source"))
            kept.update({name: value for name, value in copy.items() if kept.get(name) is None})
    for candidate in merged.values():
        candidate["kind"] = candidate.get("kind") or "post"
    return list(merged.values())


def _best_first(candidate: Candidate) -> tuple[float, float, str, str]:
    return (
        -candidate["score"],
        -(candidate.get("created_at") or 0),
        candidate["id"],
        candidate.get("source") or "",
    )


def hold_to_time_range(
    candidates: list[Candidate], now: float, max_age_days: float
) -> tuple[list[Candidate], dict[str, str]]:
    """The candidates to keep, and why each other was left out. Only posts expire."""
    left_out = {}
    for candidate in candidates:
        if candidate["kind"] == "post" and candidate.get("created_at") is not None:
            age_days = (now - candidate["created_at"]) / DAY_SECONDS
            if age_days > max_age_days:
                left_out[candidate["id"]] = f"older than page.max_age_days ({max_age_days:g})"
            # A day's grace covers a wrong time zone. Beyond it, a false date would stay newest for ever.
            elif age_days < -1:
                left_out[candidate["id"]] = "created more than a day after the request"
    return [candidate for candidate in candidates if candidate["id"] not in left_out], left_out


def common_scale(candidates: list[Candidate], settings: PageSettings) -> list[float]:
    """Each candidate's worth, in proportion to its score within its kind. `candidates` are best first.

    A kind whose best falls below its floor, a share of the best post, is scaled up to it. Past that point
    better scores for posts no longer push the kind down. Negative scores are first shifted to start at 0.
    """
    largest = max((abs(candidate["score"]) for candidate in candidates), default=0) or 1
    lowest = min(candidates[-1]["score"] / largest, 0) if candidates else 0
    scores = [candidate["score"] / largest - lowest for candidate in candidates]
    best: dict[str, float] = {}
    for candidate, score in zip(candidates, scores, strict=True):
        best.setdefault(candidate["kind"], score)
    floors = defaultdict(lambda: settings.kind_floor, post=0, account=settings.account_floor)
    lifted = {kind: max(score, floors[kind] * best.get("post", 0)) for kind, score in best.items()}
    return [
        score and score / best[candidate["kind"]] * lifted[candidate["kind"]]
        for candidate, score in zip(candidates, scores, strict=True)
    ]


def single_blocks(candidates: list[Candidate], worths: list[float], settings: PageSettings) -> list[Block]:
    """A block for each result that is not an account."""
    spread, distinct_media = settings.spread, settings.distinct_media_screens > 0
    return [
        Block(
            [candidate],
            candidate["kind"],
            worth,
            candidate.get("height") or 1.0,
            tuple(
                [(field, str(value)) for field in spread if (value := candidate.get(field)) not in (None, "")]
            ),
            candidate.get("media_id") or None if distinct_media else None,
        )
        for candidate, worth in zip(candidates, worths, strict=True)
        if candidate["kind"] != "account"
    ]


def account_galleries(
    candidates: list[Candidate], worths: list[float], intent: float, size: int
) -> list[Block]:
    """A gallery of the best accounts, worth more for a query with intent, and then one of any others."""
    accounts = [pair for pair in zip(candidates, worths, strict=True) if pair[0]["kind"] == "account"]
    return [
        Block(
            members=[account for account, _ in cards],
            kind="account",
            worth=intent * sum(worth * _SWIPE_DISCOUNT**place for place, (_, worth) in enumerate(cards)),
            height=max(account.get("height") or 1.0 for account, _ in cards),
        )
        for cards in (accounts[:size], accounts[size:])
        if cards
    ]
