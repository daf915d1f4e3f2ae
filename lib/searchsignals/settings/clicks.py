"""Settings of the click models."""

from typing import Annotated

from pydantic import Field

from searchsignals.settings.section import Section

Probability = Annotated[float, Field(ge=0, le=1)]
PriorCount = Annotated[float, Field(ge=1e-3, le=1e6)]


class ClickSettings(Section):
    """The click models of `fit-clicks`."""

    continuation: tuple[Probability, Probability, Probability] | None = Field(
        None,
        description="Fixes the cascade's chances of going on after a skip, an irrelevant click and a "
        "relevant click, such as `[0.9, 0.9, 0]` for DBN; unset, they are learned",
    )
    prior: tuple[PriorCount, PriorCount] | None = Field(
        None,
        description="Fixes the Beta prior of appeal and relevance, such as `[1, 1]`; unset, it is learned",
    )
    held_out_share: float = Field(
        0.2,
        ge=0,
        le=0.5,
        description="The latest share of pages, on which models are compared; 0 fits the cascade alone",
    )
    max_rounds: int = Field(50, ge=1, description="The most rounds of EM over all the pages")
    tolerance: float = Field(
        1e-5, ge=0, description="EM stops when a round adds less than this to the log posterior for each page"
    )
    max_query_impressions: int = Field(
        10_000_000,
        ge=1,
        description="A query with more results shown than this has its pages sampled to about as many",
    )
