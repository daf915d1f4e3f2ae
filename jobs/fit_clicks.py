"""Fit the click models, for judgments and propensities."""

from contextlib import ExitStack

from searchsignals.cli import submit
from searchsignals.clicks import report, snippets
from searchsignals.clicks.distributed import cached_blocks
from searchsignals.errors import Skipped
from searchsignals.runner import JobRun
from searchsignals.tables.clicks import CLICK_MODELS, JUDGMENTS
from searchsignals.tables.logs import CLICK_SESSIONS


def run(job: JobRun) -> None:
    window = job.warehouse.extent(CLICK_SESSIONS, job.window)
    if not window:
        raise Skipped("the window has no click sessions; they need searches that logged their results")
    fitted_to = job.window.end or window.high

    with ExitStack() as cache:
        with job.step("encoding pages"):
            sessions = job.warehouse.read(job.spark, CLICK_SESSIONS, window)
            blocks = cache.enter_context(cached_blocks(sessions, job.settings.clicks))
        job.rows_read(CLICK_SESSIONS, blocks.survey.pages)
        with job.step("comparing models"):
            comparison = blocks.compare()
        with job.step("fitting all pages"):
            fits = comparison.fits | {model: blocks.fit(model) for model in {"cascade", comparison.best}}
        with job.step("writing judgments"), job.warehouse.commit() as commit:
            judgments = blocks.judgments(fits["cascade"])
            count = commit.replace_fit(JUDGMENTS, judgments, fitted_to, arranged=True)
            commit.replace_fit(
                CLICK_MODELS, report.model_rows(fits, comparison, job.tracker.run_id), fitted_to
            )

    job.say(report.verdict(comparison), headline=True)
    for line in report.summary(fits, count):
        job.say(line)
    with job.step("reporting"):
        job.tracker.tags({"best_model": comparison.best})
        job.tracker.metrics(report.metrics(fits, comparison))
        for model, fit in fits.items():
            job.tracker.series(f"{model}.objective", fit.objective, first_step=1)
        if comparison.scores:
            job.tracker.table(report.by_position(comparison).to_pandas(), "by_position")
            job.tracker.figure(report.plot(comparison), "click_models")
        judgments = job.warehouse.read(job.spark, JUDGMENTS, fit=fitted_to)
        for kind, rows in snippets.mismatched(judgments, blocks.sessions, job.settings.min_users).items():
            job.tracker.table(rows, f"{kind}_snippets")


if __name__ == "__main__":
    submit("fit-clicks")
