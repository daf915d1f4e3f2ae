"""Train the engagement ranker, evaluate it on a later period, and register it."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from searchsignals.cli import submit
from searchsignals.errors import Skipped
from searchsignals.page.publish import save_model
from searchsignals.ranking import cluster, report
from searchsignals.ranking.evaluation import Evaluation, Holdout, evaluate, orders
from searchsignals.ranking.judgments import read_judgments
from searchsignals.ranking.model import MODEL_FOLDER, Ranker
from searchsignals.ranking.promotion import Champion, decide
from searchsignals.ranking.survey import Survey, survey
from searchsignals.ranking.training import Trained
from searchsignals.runner import JobRun
from searchsignals.tables.clicks import CLICK_MODELS
from searchsignals.tables.logs import CLICK_SESSIONS, EVENTS
from searchsignals.tracking import registry
from searchsignals.window import HOUR, Window


def run(job: JobRun) -> None:
    settings = job.settings.ranker
    judgments = read_judgments(settings.judgments) if settings.judgments else None
    window = job.warehouse.extent(CLICK_SESSIONS, job.window)
    if not window:
        raise Skipped("click_sessions has no pages in the window")
    sessions = job.warehouse.read(job.spark, CLICK_SESSIONS, window).where("not is_bot")
    # A search's further pages can follow it past the window's end.
    events = job.warehouse.read(job.spark, EVENTS, Window(window.start, window.high + HOUR))
    searches = events.where("action = 'search' and size(results) > 0")

    with job.step("survey"):
        found = survey(sessions, searches, settings, job.settings.timezone)
    job.rows_read(CLICK_SESSIONS, found.pages)
    champion = _champion(job)
    with job.step("train"), cluster.load(sessions, searches, found, settings) as logs:
        trained = logs.train(found, settings)
        novelty = logs.novelty()
    ranker = trained.rankers[settings.weighting]

    with job.step("evaluate"):
        holdout = Holdout.of(logs.holdout, trained)
        scores = orders(logs.holdout, {name: trained.rankers[key] for key, name in report.ORDERS.items()})
        evaluation = evaluate(holdout, scores, *novelty, judgments.of(logs.holdout) if judgments else None)
        decision = decide(holdout, ranker, champion)
    with job.step("report"):
        _say(job, found, trained, evaluation)
        _log(job, trained, holdout, scores, evaluation)

    with job.step("register"), tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder), ranker, job, window)
        tags = _lineage(job, found, trained) | {"promotion": decision.reason}
        version = registry.register(job.tracker.client, job.tracker.run_id, Path(folder), tags)
        if decision.promote:
            registry.promote(job.tracker.client, version)
    job.tracker.tags(tags | {"model_version": version.version, "promoted": decision.promote})
    if decision.gain:
        job.tracker.metrics(report.with_interval("gain_over_champion", decision.gain))
    role = "the champion" if decision.promote else "not the champion"
    job.say(
        f"Registered {registry.MODEL_NAME} version {version.version}, {role}: {decision.reason}.",
        headline=True,
    )


def _champion(job: JobRun) -> Champion | None:
    if not (version := registry.champion(job.tracker.client)):
        return None
    with registry.model_files(job.tracker.client, version) as directory:
        ranker = Ranker.load(directory / MODEL_FOLDER)
    # A version that someone registered by hand has no tags.
    until = version.tags.get("data.trained_until")
    return Champion(version.version, ranker, datetime.fromisoformat(until).timestamp() if until else 0)


def _say(job: JobRun, found: Survey, trained: Trained, evaluation: Evaluation) -> None:
    job.say(
        f"Trained on {trained.examples:,} examples with {len(found.features.names)} features; "
        f"label: {found.label}; propensities: {trained.examination.parameters.model}."
    )
    for name, reason in list(found.left_out.items())[:10]:
        job.say(f"The feature {name} is left out: {reason}.")
    job.say(trained.diagnosis.verdict, headline=trained.diagnosis.basis != "moves")
    for line in report.lines(evaluation):
        job.say(line)
    if job.settings.ranker.judgments and not evaluation.ndcg:
        job.say("There is no NDCG: ranker.judgments rates no held-out result above 0.")
    job.say(report.headline(evaluation), headline=True)


def _log(
    job: JobRun, trained: Trained, holdout: Holdout, scores: dict[str, np.ndarray], evaluation: Evaluation
) -> None:
    tracker, matrix = job.tracker, holdout.pages.matrix
    importance = trained.rankers[job.settings.ranker.weighting].importance(
        matrix[:: len(matrix) // 2_000 + 1]
    )
    tracker.metrics(report.metrics(trained, evaluation))
    tracker.series("propensity.by_position", trained.diagnosis.propensity_by_position, first_step=1)
    tracker.table(report.table(evaluation), "evaluation")
    tracker.table(pd.DataFrame(importance.items(), columns=["feature", "importance"]), "feature_importance")
    tracker.figure(report.propensity_figure(trained), "propensity")
    tracker.figure(report.calibration_figure(holdout, scores), "calibration")
    tracker.figure(report.importance_figure(importance), "feature_importance")
    tracker.text(trained.examination.parameters.to_json(), "click_model.json")


def _lineage(job: JobRun, found: Survey, trained: Trained) -> dict[str, object]:
    """The data and the click model behind a version."""
    times = {"data.first": found.first, "data.trained_until": found.split, "data.last": found.last}
    fits = [fit for fit in job.warehouse.fits(CLICK_MODELS) if fit <= job.window.high]
    stored = job.warehouse.read_arrow(CLICK_MODELS, fit=fits[-1]).to_pylist() if fits else []
    return {
        **{name: datetime.fromtimestamp(time, UTC).isoformat() for name, time in times.items()},
        "data.warehouse": job.warehouse.store.uri(""),
        "data.pages": found.pages,
        **{
            f"data.{table.name}_version": job.warehouse.header(table)["version"]
            for table in (EVENTS, CLICK_SESSIONS)
        },
        "label": found.label,
        "weighting": job.settings.ranker.weighting,
        "model": job.settings.ranker.model,
        "click_model": trained.examination.parameters.model,
        **{f"fit_clicks.{name}": row[name] for row in stored if row["best"] for name in ("model", "run_id")},
        "identified_by": trained.diagnosis.basis,
        "verdict": trained.diagnosis.verdict,
    }


if __name__ == "__main__":
    submit("train-ranker")
