"""Settings of the Spark application."""

from typing import Literal

from pydantic import Field

from searchsignals.settings.section import Section


class SparkSettings(Section):
    """The Spark application. Whatever spark-submit was given wins over these."""

    master: str | None = Field(None, description="Where Spark runs; unset, on all local cores")
    driver_memory: str = Field("4g", pattern=r"^\d+[mgMG]$", description="The JVM's heap, such as `4g`")
    log_level: Literal["ERROR", "WARN", "INFO", "DEBUG"] | None = Field(
        None, description="Shows Spark's own log, from this level up"
    )
    conf: dict[str, str | bool | int | float] = Field({}, description="Any other Spark properties")
