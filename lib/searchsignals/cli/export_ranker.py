"""The `export ranker` command."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from searchsignals.cli.options import ConfOption, SetOption, WarehouseOption, settings_from
from searchsignals.errors import UserError
from searchsignals.text import printable


class Target(StrEnum):
    opensearch = "opensearch"
    xgboost = "xgboost"


def command(
    to: Annotated[Target, Option("--to", help="The system that will load the model.")],
    out: Annotated[
        Path, Option("--out", metavar="PATH", help="The file to write. For xgboost, a .json name gives JSON.")
    ],
    warehouse: WarehouseOption = None,
    conf: ConfOption = None,
    assignments: SetOption = None,
) -> None:
    """Write the champion ranker for a search engine, and list the features that the engine must supply."""
    settings = settings_from(conf, assignments, warehouse=warehouse)
    if out.is_dir():
        raise UserError(f"{out} is a folder; give --out the name of a file")

    from searchsignals.ranking import export
    from searchsignals.ranking.model import MODEL_FOLDER, Ranker
    from searchsignals.tracking.champion import champion_files

    with champion_files(settings.warehouse) as directory:
        ranker = Ranker.load(directory / MODEL_FOLDER)
    is_opensearch = to is Target.opensearch
    model = (
        export.to_opensearch(ranker) if is_opensearch else export.to_xgboost(ranker, out.suffix == ".json")
    )
    features = export.required_features(ranker)
    listing = out.with_name(f"{out.stem}.features.json")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(model)
    listing.write_text(json.dumps(features, indent=1))

    print(f"Wrote {out} and {listing}. The engine must supply these {len(features)} features:")
    for feature in features:
        print(printable(f"  {feature['name']}: {feature['meaning']}"))
