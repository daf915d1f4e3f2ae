"""Settings of the Spark application."""

from typing import Any, Literal

from pydantic import Field, field_validator

from searchsignals.settings.section import Section, flatten


class SparkSettings(Section):
    """The Spark application. Whatever spark-submit was given wins over these."""

    master: str | None = Field(None, description="Where Spark runs; unset, on all local cores")
    driver_memory: str = Field("4g", pattern=r"^\d+[mgMG]$", description="The JVM's heap, such as `4g`")
    log_level: Literal["ERROR", "WARN", "INFO", "DEBUG"] | None = Field(
        None, description="Shows Spark's own log, from this level up"
    )
    conf: dict[str, str] = Field({}, description="Any other Spark properties")

    @field_validator("conf", mode="before")
    @classmethod
    def _as_properties(cls, given: Any) -> Any:
        """TOML reads an unquoted dotted name as nested tables, and Spark takes values as text."""
        if not isinstance(given, dict):
            return given
        flat = flatten(given)
        return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in flat}
