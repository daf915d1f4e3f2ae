"""Every setting, with its type and its one default."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from searchsignals.errors import UserError
from searchsignals.settings.airflow import AirflowSettings
from searchsignals.settings.clicks import ClickSettings
from searchsignals.settings.logs import IngestSettings, LogFormat, SessionSettings
from searchsignals.settings.page import ExperimentSettings, PageSettings
from searchsignals.settings.ranker import RankerSettings
from searchsignals.settings.section import Section
from searchsignals.settings.simulate import SimulateSettings
from searchsignals.settings.spark import SparkSettings
from searchsignals.settings.trends import TrendSettings


class Settings(Section):
    """What all commands share."""

    logs: str | None = Field(None, min_length=1, description="The log file or folder; `--logs`")
    format: str = Field("scribe", description="The logs' format, built in or from `formats`; `--format`")
    warehouse: str = Field(
        "warehouse", min_length=1, description="A local folder or a Hadoop file system URI; `--warehouse`"
    )
    timezone: str = Field(
        "UTC", description="The IANA zone of users' daily habits, and of logged times that name no zone"
    )
    min_users: int = Field(
        5, ge=1, description="Query text that fewer users searched stays out of `trends` and MLflow"
    )

    spark: SparkSettings = Field(default_factory=SparkSettings)
    airflow: AirflowSettings = Field(default_factory=AirflowSettings)
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    formats: dict[str, LogFormat] = Field(default_factory=dict)
    sessions: SessionSettings = Field(default_factory=SessionSettings)
    trends: TrendSettings = Field(default_factory=TrendSettings)
    clicks: ClickSettings = Field(default_factory=ClickSettings)
    ranker: RankerSettings = Field(default_factory=RankerSettings)
    page: PageSettings = Field(default_factory=PageSettings)
    experiment: ExperimentSettings = Field(default_factory=ExperimentSettings)
    simulate: SimulateSettings = Field(default_factory=SimulateSettings)

    def named_logs(self) -> str:
        if not self.logs:
            raise UserError("no logs were named; give --logs PATH, or set `logs` in the settings file")
        return self.logs

    @field_validator("timezone")
    @classmethod
    def _is_known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("should be an IANA zone such as Europe/Paris") from None
        return name
