"""Finding the page model that a warehouse's registry calls its champion."""

from pathlib import Path

from searchsignals.page.model import PageModel
from searchsignals.tracking.champion import NoChampion, champion_files
from searchsignals.tracking.location import embedded_folder


def load_champion(warehouse: str | Path) -> PageModel | None:
    """The champion, or None if no model has been trained."""
    try:
        with champion_files(warehouse) as directory:
            # What a server sent is gone after the block, so it is read at once.
            return PageModel.load(directory, lazily=bool(embedded_folder(warehouse)))
    except NoChampion:
        return None
