"""The page's part of `train-ranker`."""

from pathlib import Path
from typing import TYPE_CHECKING

from searchsignals.page.from_logs import infer_intents, sample_requests
from searchsignals.page.model import PageModel
from searchsignals.page.serving import save_mlflow_model
from searchsignals.page.view import side_by_side
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.window import DAY, Window

if TYPE_CHECKING:
    from searchsignals.ranking.model import Ranker
    from searchsignals.runner import JobRun


def save_model(directory: Path, ranker: "Ranker", job: "JobRun", window: Window) -> None:
    """Save the ranker, the window's intents and the page settings as one MLflow model. Log sample pages."""
    settings = job.settings
    sessions = job.warehouse.read(job.spark, CLICK_SESSIONS, window).where("not is_bot")
    intents = infer_intents(sessions, settings.min_users)
    model = PageModel(ranker, intents, settings.page, settings.timezone)
    save_mlflow_model(model, directory)
    job.tracker.metrics({"page.queries_with_intent": len(intents.by_query)})

    logged = job.warehouse.extent(CLICK_SESSIONS, window) or window
    last_day = logged & Window(logged.high - DAY)
    requests = sample_requests(job.warehouse.read(job.spark, EVENTS, last_day), sessions, settings.min_users)
    # Logged results can lack every feature, or have a height of 0. Those make no sample, and spoil no model.
    if usable := [request for request in requests if "page" in model.answer(request)]:
        job.tracker.text(side_by_side(model, usable), "pages.html")
