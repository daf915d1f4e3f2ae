"""The options that commands share. Nothing heavy is imported here, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from searchsignals.errors import UserError

if TYPE_CHECKING:
    from searchsignals.settings import Settings
    from searchsignals.warehouse import Warehouse

WarehouseOption = Annotated[
    str | None,
    Option("--warehouse", metavar="DIR", help="A local folder or a Hadoop URI.  [default: warehouse]"),
]
ConfOption = Annotated[
    Path | None,
    Option("--conf", metavar="FILE", envvar="SEARCHSIGNALS_CONF", help="A TOML file of settings."),
]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
StartOption = Annotated[
    str | None, Option("--start", metavar="T", help="An ISO date or time, UTC unless it has an offset.")
]
EndOption = Annotated[str | None, Option("--end", metavar="T", help="The first time after the window.")]
LogsOption = Annotated[str | None, Option("--logs", metavar="PATH", help="A log file or folder.")]
FormatOption = Annotated[
    str | None,
    Option("--format", metavar="F", help="scribe (the default), ubi, metarank, querylog, or your own."),
]


def settings_from(conf: Path | None, assignments: list[str] | None, **values: object) -> "Settings":
    """The settings of a command. `values` are its own options, such as `warehouse`, and win."""
    from searchsignals.settings.loading import load_settings

    return load_settings(conf, assignments or (), values)


def existing_warehouse(settings: "Settings") -> "Warehouse":
    """The warehouse for a command that only reads."""
    from searchsignals.spark import SparkStarter
    from searchsignals.warehouse import Warehouse

    warehouse = Warehouse(settings.warehouse, SparkStarter(settings.spark).session)
    if not warehouse.store.exists(""):
        raise UserError(
            f"there is no warehouse at {settings.warehouse}; give --warehouse, or start with `run`"
        )
    return warehouse
