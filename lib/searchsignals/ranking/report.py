"""What `train-ranker` tells its user: lines, metrics, a table and plots. None of it holds query text."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from searchsignals import plots
from searchsignals.ranking.evaluation import Comparison, Evaluation, Holdout
from searchsignals.ranking.metrics import Estimate
from searchsignals.ranking.training import Trained

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The name of the order that each value of `ranker.weighting` gives.
ORDERS = {"none": "unweighted", "ips": "weighted"}


def headline(evaluation: Evaluation) -> str:
    overall = evaluation.engagement["all"]
    over_unweighted, over_logged = (overall.gain("weighted", over) for over in ("unweighted", "logged"))
    return (
        f"The weighted ranker earns an estimated {over_unweighted:+.1%} engagement against the unweighted "
        f"one, and {over_logged:+.1%} against the logged order, on {overall.pages:,} later pages."
    )


def lines(evaluation: Evaluation) -> Iterator[str]:
    """The overall comparison as aligned text."""
    columns = {"engagement a page (95% interval)": evaluation.engagement["all"]}
    if evaluation.ndcg:
        columns[f"NDCG@10 on {evaluation.ndcg.pages:,} judged pages"] = evaluation.ndcg
    yield (f"  {'order':14}" + "".join(f"{title:36}" for title in columns)).rstrip()
    for order in evaluation.engagement["all"].resampled:
        cells = (f"{comparison.estimate(order):.4f}".ljust(36) for comparison in columns.values())
        yield f"  {order.replace('_', ' '):14}{''.join(cells)}".rstrip()


def with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}.low": estimate.low, f"{name}.high": estimate.high}


def metrics(trained: Trained, evaluation: Evaluation) -> dict[str, float]:
    diagnosis = trained.diagnosis
    values = {
        "examples": trained.examples,
        "propensity.clipped_share": diagnosis.clipped_share,
        "propensity.effective_sample_size": diagnosis.effective_sample_share * diagnosis.impressions,
        "propensity.effective_sample_share": diagnosis.effective_sample_share,
        "propensity.slope_error_from_moves": diagnosis.slope_error_from_moves,
        "propensity.slope_error_from_features": diagnosis.slope_error_from_features,
        **{
            f"click_model.{name}.log_likelihood": value
            for name, value in trained.examination.log_likelihoods.items()
        },
        **{
            f"auc.{segment}.{order}": value
            for segment, by in evaluation.auc.items()
            for order, value in by.items()
        },
    }
    for name, comparison in _comparisons(evaluation).items():
        values[f"{name}.pages"] = comparison.pages
        values |= with_interval(f"{name}.gain_from_weighting", comparison.gain("weighted", "unweighted"))
        for order in comparison.resampled:
            values |= with_interval(f"{name}.{order}", comparison.estimate(order))
    if evaluation.ndcg:
        values["ndcg_at_10.pages_left_out"] = evaluation.pages_left_out_of_ndcg
    return values


def table(evaluation: Evaluation) -> pd.DataFrame:
    return pd.DataFrame(
        {"measure": name, "pages": comparison.pages, "order": order, **asdict(comparison.estimate(order))}
        for name, comparison in _comparisons(evaluation).items()
        for order in comparison.resampled
    )


def _comparisons(evaluation: Evaluation) -> dict[str, Comparison]:
    by_segment = {f"engagement.{segment}": each for segment, each in evaluation.engagement.items()}
    return by_segment | ({"ndcg_at_10": evaluation.ndcg} if evaluation.ndcg else {})


def propensity_figure(trained: Trained) -> "Figure":
    diagnosis = trained.diagnosis
    figure, axes = plots.figure()
    positions, rate = (
        np.arange(1, len(diagnosis.propensity_by_position) + 1),
        diagnosis.click_rate_by_position,
    )
    model = trained.examination.parameters.model
    axes.plot(positions, diagnosis.propensity_by_position, "o-", label=f"mean propensity ({model})")
    axes.plot(positions, rate / rate.max(), "--", label="click rate, as a share of the highest")
    axes.set(xlabel="position", ylabel="P(examined)", ylim=(0, 1.05))
    axes.set_title(f"Position is told from quality by: {diagnosis.basis}")
    axes.legend()
    return figure


def calibration_figure(holdout: Holdout, scores: Mapping[str, np.ndarray]) -> "Figure":
    figure, axes = plots.figure()
    for order in reversed(ORDERS.values()):
        axes.plot(*holdout.calibration(scores[order]), "o-", label=order)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    axes.set(
        xlabel="score", ylabel="engagement for each examination", title="Calibration on the later period"
    )
    axes.legend()
    return figure


def importance_figure(importance: Mapping[str, float]) -> "Figure":
    leading = list(importance.items())[:20][::-1]
    figure, axes = plots.figure(size=(6.4, 1.2 + 0.2 * len(leading)))
    axes.barh(
        range(len(leading)), [value for _, value in leading], tick_label=[name[:40] for name, _ in leading]
    )
    axes.set(xlabel="mean shift in log odds", title="Feature importance")
    return figure
