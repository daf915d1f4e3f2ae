"""Settings of the simulator."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from searchsignals.settings.section import Section

UserModel = Literal["position", "cascade", "mixed"]
Share = Annotated[float, Field(ge=0, le=1)]


class SimulateSettings(Section):
    """What `simulate` and `demo` write. The defaults are the demo's."""

    seed: int = Field(0, ge=0, lt=2**32, description="The same seed and settings give the same files")
    start: AwareDatetime = Field(
        "2026-03-01T00:00:00Z",
        validate_default=True,
        description="When the logs begin, with an offset or `Z`",
    )
    days: float = Field(4, gt=0, le=366, description="How long the logs last")
    searches_per_minute: float = Field(45, gt=0, description="Mean traffic, before bursts and bots")
    results_share: Share = Field(0.2, description="Share of users whose results and clicks are logged")
    depth: int = Field(10, ge=1, le=100, description="Results on a page")
    users: UserModel = Field(
        "mixed", description="How users read a page: by `position`, as a `cascade`, or half of them each way"
    )
    buckets: dict[str, Share] = Field(
        {"control": 0.3, "treatment": 0.7},
        min_length=1,
        description="Equal A/B buckets, each with how far its ranker leans from recency (0) to popularity "
        "and text match (1). Equal values give an A/A test",
    )
    ranker_noise: float = Field(
        0.3, ge=0, description="Noise added to the logging ranker's scores, whose own spread is about 1"
    )
    accident_rate: Share = Field(
        0.004, description="Chance of an accidental like on a result that is examined"
    )
    bot_share: Share = Field(0.01, description="Bots' searches, as a share of people's")
    duplicate_share: Share = Field(0.01, description="Share of events that are delivered twice")
    late_share: Share = Field(0.005, description="Share of events that arrive up to six hours late")
