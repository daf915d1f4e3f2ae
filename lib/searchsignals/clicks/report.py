"""What a fit of the click models shows: rows, sentences, metrics and one figure."""

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from searchsignals import plots
from searchsignals.clicks.distributed import FLOOR, Comparison
from searchsignals.clicks.em import Fit
from searchsignals.clicks.parameters import Model

_NAMES = {"cascade": "cascade", "pbm": "position-based", "ubm": "browsing", FLOOR: "click rate by position"}
_CALIBRATION_IMPRESSIONS = 30


def model_rows(fits: dict[Model, Fit], comparison: Comparison, run_id: str) -> pa.Table:
    """The rows of `click_models`."""
    scores = comparison.scores
    return pa.Table.from_pylist(
        [
            {
                "model": model,
                "best": model == comparison.best,
                "log_likelihood": scores[model].log_likelihood if scores else None,
                "perplexity": scores[model].perplexity if scores else None,
                "pages": fit.pages,
                "rounds": len(fit.objective),
                "converged": fit.converged,
                "parameters": fit.parameters.to_json(),
                "run_id": run_id,
            }
            for model, fit in fits.items()
        ]
    )


def verdict(comparison: Comparison) -> str:
    if not comparison.scores:
        return "Click models: no later period is held out, so only the cascade was fitted."
    fit = {name: score.log_likelihood for name, score in comparison.scores.items()}
    listed = ", ".join(f"{_NAMES[name]} {value:.4f}" for name, value in fit.items())
    best = f"The {_NAMES[comparison.best]} model fits best"
    if fit[comparison.best] <= fit[FLOOR]:
        best += ", but no better than position alone, so these judgments say little"
    return f"Click models, held-out log-likelihood: {listed}. {best}."


def summary(fits: dict[Model, Fit], judgments: int) -> list[str]:
    after_skip, after_irrelevant, after_relevant = fits["cascade"].parameters.behaviour
    return [
        f"{judgments:,} judgments from {fits['cascade'].pages:,} pages. Users go on after {after_skip:.0%} "
        f"of skips, {after_irrelevant:.0%} of irrelevant clicks and {after_relevant:.0%} of relevant ones.",
        *(
            f"The {_NAMES[model]} model had not converged; raise clicks.max_rounds."
            for model, fit in fits.items()
            if not fit.converged
        ),
    ]


def metrics(fits: dict[Model, Fit], comparison: Comparison) -> dict[str, float]:
    cascade = fits["cascade"].parameters
    names = ("after_skip", "after_irrelevant_click", "after_relevant_click")
    values = {f"cascade.continue_{name}": value for name, value in zip(names, cascade.behaviour, strict=True)}
    values["cascade.relevance_prior_mean"] = cascade.relevance_mean
    values["cascade.relevance_prior_strength"] = cascade.relevance_strength
    for model, fit in fits.items():
        values[f"{model}.rounds"] = len(fit.objective)
        values[f"{model}.converged"] = fit.converged
        values[f"{model}.appeal_prior_strength"] = fit.parameters.appeal_strength
    for name, score in comparison.scores.items():
        values[f"{name}.log_likelihood"] = score.log_likelihood
        values[f"{name}.perplexity"] = score.perplexity
        values[f"{name}.calibration_error"] = score.calibration_error
    return values


def by_position(comparison: Comparison) -> pa.Table:
    """Each model's held-out fit and mean propensity, position by position."""
    columns = {name: score.by_position() for name, score in comparison.scores.items()}
    return pa.concat_tables(
        pa.table({"model": [name] * len(c["position"]), **c}) for name, c in columns.items()
    )


def plot(comparison: Comparison) -> Figure:
    drawn, ((examination, perplexity), (calibration, objective)) = plots.figure(2, 2)
    floor = comparison.scores[FLOOR].by_position()["perplexity"]
    for index, (name, score) in enumerate(comparison.scores.items()):
        style = {"label": _NAMES[name], "marker": ".", "color": "grey" if name == FLOOR else f"C{index}"}
        curves = score.by_position()
        examination.plot(
            curves["position"], curves["click_rate" if name == FLOOR else "examination"], **style
        )
        perplexity.plot(curves["position"], curves["perplexity"] - floor, **style)
        calibration.plot(*score.calibration(_CALIBRATION_IMPRESSIONS), **style)
    for fit in comparison.fits.values():
        objective.plot(np.arange(len(fit.objective)) + 1, np.subtract(fit.objective, fit.objective[0]), ".-")
    calibration.axline((0, 0), slope=1, color="black", linewidth=0.5)
    examination.set(title="Examination", xlabel="position", ylabel="mean propensity", ylim=(0, 1.05))
    perplexity.set(
        title="Held-out perplexity", xlabel="position", ylabel="less that of click rate by position"
    )
    calibration.set(title="Calibration", xlabel="predicted click rate", ylabel="observed click rate")
    objective.set(title="EM after the pilot", xlabel="round", ylabel="gain in log posterior for each page")
    for axes in (examination, perplexity, objective):
        axes.locator_params(axis="x", integer=True)
    examination.legend()
    return drawn
