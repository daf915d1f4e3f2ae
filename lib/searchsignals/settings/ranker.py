"""Settings of the ranker."""

from typing import Annotated, Literal

from pydantic import Field

from searchsignals.settings.section import Section


class RankerSettings(Section):
    """How `train-ranker` makes labels, trains and evaluates."""

    weighting: Literal["ips", "none"] = Field(
        "ips",
        description="`ips` divides engagements by how often a result was examined; `none` by how often it "
        "was shown, which leaves the position bias in",
    )
    model: Literal["trees", "linear"] = Field(
        "trees", description="`trees` is XGBoost across the cluster; `linear` is scikit-learn on the sample"
    )
    label: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {},
        description="What each action is worth, as in `{like = 0.5, retweet = 1, click = 0.1}`. A result "
        "earns its most valuable action, and an unnamed action earns nothing. Empty: every engagement is "
        "worth 1, or every click if the logs hold too few engagements",
    )
    drop_undone: bool = Field(True, description="Leave out engagements that the user took back")
    min_engagement_seconds: float = Field(
        1.0, ge=0, description="An engagement sooner than this after its search is taken for an accident"
    )
    pool_labels: bool = Field(
        True, description="Make one soft label of the impressions of a query and result, in place of one each"
    )
    smoothing: float = Field(
        0.5,
        ge=0,
        description="Each label is drawn toward the mean with the strength of this many examinations",
    )
    min_propensity: float = Field(
        0.02,
        gt=0,
        le=1,
        description="Propensities are raised to this, which bounds the weight of one engagement",
    )
    max_depth: int = Field(50, ge=2, le=200, description="Results below this position are left out")
    ignore_features: tuple[str, ...] = Field(
        (), description="Logged features to leave out, such as those that are unknown when a page is ranked"
    )
    holdout_share: float = Field(
        0.15, gt=0, le=0.5, description="The latest share of pages, which is evaluated on and not trained on"
    )
    judgments: str | None = Field(
        None,
        description="A CSV file with the header `query,docid,rating` and ratings from 0 to 10. If given, "
        "evaluation also reports NDCG@10 on the held-out pages' judged results",
    )
    memory_mb: int = Field(
        256,
        ge=1,
        description="The most pages that the driver holds, and the most examples that one task trains on. A "
        "process needs about four times as much. Logs that fit are trained on the driver",
    )
