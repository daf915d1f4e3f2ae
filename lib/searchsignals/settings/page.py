"""Settings of the result page and of experiments on it."""

from typing import Literal

from pydantic import Field, PositiveFloat

from searchsignals.settings.section import Section


class PageSettings(Section):
    """How candidates become a page. A registered model keeps the settings that it was trained under."""

    max_age_days: PositiveFloat = Field(
        default=30, description="Posts created longer ago than this are left out"
    )
    lead_posts: int = Field(
        default=10,
        ge=0,
        le=200,
        description="Posts that lead in relevance order; the rest follow newest first",
    )
    lead_sources: tuple[str, ...] = Field(
        default=(), description="If any are named, only posts from these `source`s may lead"
    )
    post_layout: Literal["single", "gallery"] = Field(
        default="single",
        description="Other kinds may come between `single` posts, but not into a `gallery` of them",
    )
    account_floor: float = Field(
        default=0.9,
        ge=0,
        description="Accounts are scaled up until the best is worth at least this share of the best post",
    )
    kind_floor: float = Field(default=0.3, ge=0, description="The same for news and every other kind")
    use_intent: bool = Field(
        default=True, description="Move the accounts gallery by the query's intent to find an account"
    )
    gallery_size: int = Field(
        default=5,
        ge=1,
        description="Accounts in the gallery; any more form a second one at the foot of the page",
    )
    density: bool = Field(
        default=True, description="Fill each screen for the greatest total worth, given heights"
    )
    screen_height: PositiveFloat = Field(
        default=6, description="Height of a screen in plain posts, for a request that gives none"
    )
    spread: tuple[str, ...] = Field(
        default=("author",),
        max_length=5,
        description="Fields of a result whose repeated values are discounted",
    )
    repeat_discount: float = Field(
        default=0.6, gt=0, le=1, description="A result's worth is multiplied by this for each earlier repeat"
    )
    distinct_media_screens: int = Field(
        default=2,
        ge=0,
        description="A `media_id` shows once in the lead and this many screens; 0 allows copies",
    )


class ExperimentSettings(Section):
    """How `analyze-experiment` compares buckets."""

    control: str | None = Field(
        default=None,
        description="The bucket to compare with: by default `control`, or else the first by name",
    )
    shares: dict[str, PositiveFloat] = Field(
        default={}, description="Each bucket's intended share of users, in any unit; equal by default"
    )
    confidence: float = Field(default=0.95, gt=0.5, lt=1, description="Level of the intervals")
