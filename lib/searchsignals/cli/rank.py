"""Composing pages from the command line."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from searchsignals.cli.options import ConfOption, SetOption, WarehouseOption, settings_from
from searchsignals.errors import UserError


def command(
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A saved model's folder.  [default: the registry's champion]")
    ] = None,
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
) -> None:
    """Compose a page for each JSON request on standard input, and write an answer a line."""
    from searchsignals.page import PageModel
    from searchsignals.page.champion import load_champion

    settings = settings_from(conf, assignments, warehouse=warehouse)
    composer = PageModel.load(model, lazily=True) if model else load_champion(settings.warehouse)
    composer = (composer or PageModel(timezone=settings.timezone)).with_settings(
        **settings.page.model_dump(exclude_unset=True)
    )
    failures, first_failure = 0, ""
    for number, line in enumerate(sys.stdin.buffer, 1):
        if line.strip():
            answer = composer.answer(line)
            print(json.dumps(answer), flush=True)
            if "error" in answer:
                failures += 1
                first_failure = first_failure or f"line {number}: {answer['error']}"
    if failures:
        raise UserError(
            first_failure + (f" ({failures - 1} later requests failed too)" if failures > 1 else "")
        )
