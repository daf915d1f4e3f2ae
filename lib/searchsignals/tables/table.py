"""What it takes to declare a table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    """A column, with its type in Spark SQL's notation."""

    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class Table:
    """A Hive-partitioned Parquet table.

    `hour` and `date` partitions follow `time_column`. A `fit` partition holds what one model fit wrote,
    and is named for the end of its training window.
    """

    name: str
    row: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    partitioning: Literal["hour", "date", "fit"]
    time_column: str | None = None
    format_version: int = 1

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def ddl(self) -> str:
        """The schema as Spark reads it."""
        return ", ".join(f"`{column.name}` {column.type}" for column in self.columns)
