"""The ranker, the intents and the settings that together answer a request."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from searchsignals.errors import UserError
from searchsignals.page import blocks, layout
from searchsignals.page.intents import Intents
from searchsignals.page.request import Candidate, Request, read_request
from searchsignals.settings.page import PageSettings

if TYPE_CHECKING:
    import numpy as np

    from searchsignals.ranking.model import Ranker

Answer = dict[str, Any]
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class _StoredRanker:
    """Loads on first use. Importing XGBoost takes seconds, which requests with scores need not wait."""

    directory: Path

    @cached_property
    def loaded(self) -> "Ranker":
        from searchsignals.ranking.model import Ranker

        return Ranker.load(self.directory)

    def score(self, candidates: list[Candidate], timestamp: float) -> "np.ndarray":
        return self.loaded.score(candidates, timestamp)

    def save(self, directory: Path) -> None:
        self.loaded.save(directory)


@dataclass(frozen=True)
class PageModel:
    """Without a ranker, every candidate must bring its own score.

    >>> posts = [{"id": "video", "score": 0.7, "height": 3}, *({"id": n, "score": 0.3} for n in "abc")]
    >>> [placed["id"] for placed in PageModel().compose({"candidates": posts, "screen_height": 3})["page"]]
    ['a', 'b', 'c', 'video']
    """

    ranker: "Ranker | _StoredRanker | None" = None
    intents: Intents = field(default_factory=Intents)
    settings: PageSettings = field(default_factory=PageSettings)
    timezone: str = "UTC"

    def compose(self, request: object) -> Answer:
        """The answer to a request, given as a mapping or as JSON text. A bad one raises UserError."""
        checked = read_request(request, self.timezone)
        settings = self.settings
        self._score(checked)
        merged = blocks.merge_sources(checked.candidates)
        current, left_out = blocks.hold_to_time_range(merged, checked.timestamp, settings.max_age_days)

        worths = blocks.common_scale(current, settings)
        intent, gallery_reason = self._intent(checked.query)
        singles = blocks.single_blocks(current, worths, settings)
        galleries = blocks.account_galleries(current, worths, intent, settings.gallery_size)

        page = layout.Layout(settings, checked.screen_height or settings.screen_height)
        layout.place_lead(page, galleries[:1] + singles, {"account": gallery_reason})
        if settings.post_layout == "gallery":
            layout.gather_posts(page)
        lead = len(page.placed)
        for gallery in page.without(galleries[:1]):
            page.add(gallery, gallery_reason)
        layout.place_newest_first(page, page.without(singles))
        for gallery in galleries[1:]:
            page.add(gallery, "more accounts")

        return {
            "page": _rows(page, gallery_end=lead if settings.post_layout == "gallery" else 0),
            "scores": {candidate["id"]: candidate["score"] for candidate in merged},
            **({"left_out": left_out} if left_out else {}),
        }

    def answer(self, request: object) -> Answer:
        """As `compose`, but a bad request is answered with `{"error": ...}`."""
        try:
            return self.compose(request)
        except UserError as error:
            return {"error": str(error)}

    def with_settings(self, **changes: Any) -> "PageModel":
        return replace(self, settings=PageSettings(**self.settings.model_dump() | changes))

    def _intent(self, query: str) -> tuple[float, str]:
        """What multiplies the gallery's worth, and the reason to give for its place."""
        if not self.settings.use_intent:
            return 1.0, "accounts gallery"
        intent, basis = self.intents.of(query)
        return intent, f"intent {intent:.2f} for accounts ({basis})"

    def _score(self, request: Request) -> None:
        """Fill in the missing scores. One that any copy of a candidate brings is kept."""
        candidates = request.candidates
        own = {
            candidate["id"]: score
            for candidate in candidates
            if (score := candidate.get("score")) is not None
        }
        unscored = next((candidate["id"] for candidate in candidates if candidate["id"] not in own), None)
        if unscored is None:
            scores = [own[candidate["id"]] for candidate in candidates]
        elif self.ranker is None:
            raise UserError(
                f"candidate {unscored!r:.60} has no score and there is no trained ranker; "
                "give every candidate a score, check --warehouse, or run train-ranker"
            )
        else:
            scores = self.ranker.score(candidates, request.timestamp).tolist()
        for candidate, score in zip(candidates, scores, strict=True):
            if candidate.get("score") is None:
                candidate["score"] = own.get(candidate["id"], score)

    def save(self, directory: Path | str) -> None:
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        if self.ranker:
            self.ranker.save(directory / "ranker")
        stored = {
            "format_version": _FORMAT_VERSION,
            "has_ranker": self.ranker is not None,
            "timezone": self.timezone,
            "settings": self.settings.model_dump(),
            "intents": self.intents.by_query,
        }
        (directory / "page.json").write_text(json.dumps(stored, indent=1) + "\n")

    @classmethod
    def load(cls, directory: Path | str, lazily: bool = False) -> "PageModel":
        """From a folder that `save` wrote, such as a downloaded MLflow model. MLflow is not needed.

        With `lazily`, the ranker is read when a request first needs it, so the folder must stay.
        """
        directory = Path(directory)
        try:
            stored = json.loads((directory / "page.json").read_bytes())
            if stored["format_version"] > _FORMAT_VERSION:
                raise UserError(f"{directory} was saved by a later release; upgrade searchsignals")
            parts = Intents(stored["intents"]), PageSettings(**stored["settings"]), stored["timezone"]
            on_disk = _StoredRanker(directory / "ranker") if stored["has_ranker"] else None
        except UserError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{directory} holds no readable page model; name a saved model's folder"
            ) from error
        return cls(on_disk.loaded if on_disk and not lazily else on_disk, *parts)


def _rows(page: layout.Layout, gallery_end: int) -> list[dict[str, Any]]:
    rows = []
    top = 0.0
    for place, (block, reason) in enumerate(page.placed):
        for member in block.members:
            row = {
                "id": member["id"],
                "kind": block.kind,
                "score": member["score"],
                "reason": reason,
                "top": top,
                "height": block.height,
            }
            if block.kind == "account":
                row["gallery"] = "accounts"
            elif block.kind == "post" and place < gallery_end:
                row["gallery"] = "posts"
            rows.append(row)
        top += block.height
    return rows
