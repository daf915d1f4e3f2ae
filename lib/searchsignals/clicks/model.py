"""Click models in one process, without Spark."""

from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from searchsignals.clicks import em, pilot
from searchsignals.clicks.blocks import Block, encode
from searchsignals.clicks.pages import BadPages, Frame, Pages
from searchsignals.clicks.parameters import MODELS, Model, Parameters
from searchsignals.clicks.prediction import Estimates, estimate_pairs
from searchsignals.clicks.priors import Assumptions
from searchsignals.clicks.solver import Solver
from searchsignals.ragged import spread

if TYPE_CHECKING:
    import pandas as pd


class ClickModel:
    """A fitted model. `objective` is the log posterior for each page, round by round."""

    def __init__(self, solver: Solver, fitted: em.Fit) -> None:
        self._solver, self._fitted = solver, fitted
        self.parameters, self.objective, self.converged = (
            fitted.parameters,
            fitted.objective,
            fitted.converged,
        )

    def __repr__(self) -> str:
        block = self._solver.block
        return f"<ClickModel {self.parameters.model}: {block.page_count} pages, {len(block.queries)} queries>"

    @cached_property
    def judgments(self) -> "pd.DataFrame":
        """A row for each query and result, with posterior means and standard deviations."""
        patience_sd = em.patience_sd(self._fitted, self._solver.sums)
        return self._solver.judgments(self.parameters, patience_sd).to_pandas()

    def predict(self, pages: Frame) -> list[np.ndarray]:
        """For each page, P(click at k | the clicks above k)."""
        read = Pages.of(pages)
        return _by_page(self._estimate(read).click, read)

    def examined(self, pages: Frame) -> list[np.ndarray]:
        """For each page, the posterior probability that each result was examined, given all its clicks."""
        read = Pages.of(pages)
        return _by_page(self._estimate(read).examined, read)

    def estimate(self, pages: Frame, prior_appeal: np.ndarray | None = None) -> Estimates:
        """All that the model says about some pages, as flat arrays. New results get the prior."""
        return self._estimate(Pages.of(pages, prior_appeal))

    @cached_property
    def _learned(self) -> tuple[np.ndarray, np.ndarray]:
        return self._solver.estimates(self.parameters)

    def _estimate(self, pages: Pages) -> Estimates:
        pairs = _find_pairs(self._solver.block, pages)
        return estimate_pairs(
            self.parameters, self._learned, pairs, pages.offsets, pages.clicked, pages.prior_appeal
        )


def fit(
    pages: Frame,
    model: Model = "cascade",
    *,
    continuation: tuple[float, float, float] | None = None,
    prior: tuple[float, float] | None = None,
    prior_appeal: np.ndarray | None = None,
    start: Parameters | None = None,
    max_rounds: int = em.MAX_ROUNDS,
    tolerance: float = em.TOLERANCE,
) -> ClickModel:
    """Fit a click model to a pandas or Arrow table with the columns `query`, `result_ids` and `clicked`.

    Args:
        model: `cascade`, `pbm` (position-based) or `ubm` (user browsing).
        continuation: Fixes the cascade's chances of going on after a skip, an irrelevant click and a
            relevant click. DBN is `(g, g, 0)`, and the textbook cascade is `(1, 0, 0)`.
        prior: Fixes the Beta prior of appeal and relevance; `(1, 1)` is uniform.
        prior_appeal: A prior mean of appeal for each result shown, flat and in page order, from features
            for example. It takes the place of the mean by usual position.
        start: The parameters of an earlier fit of the same model, to start from.
        max_rounds: The most rounds of EM over all the pages.
        tolerance: EM stops when a round adds less than this to the log posterior for each page.

    >>> import pandas as pd
    >>> pages = pd.DataFrame({"query": "q", "result_ids": [["a"]] * 8, "clicked": [[True]] * 8})
    >>> fit(pages, prior=(1, 1)).judgments.appeal.round(3).tolist()
    [0.9]
    """
    assumptions = _assumptions(model, continuation, prior)
    if start and start.model != model:
        raise BadPages(f"start holds the parameters of {start.model}; it cannot start a fit of {model}")
    if max_rounds < 1:
        raise BadPages("max_rounds must be at least 1")
    block = encode(Pages.of(pages, prior_appeal))
    if len(block.pairs) == 0:
        raise BadPages("there is no page with a result to fit a click model to")
    sample = encode(pilot.sample(block, pilot.last_bucket(pilot.census(block))))
    solver = Solver(block, assumptions.initial(start))
    return ClickModel(solver, em.run(solver.sums, sample, assumptions, start, max_rounds, tolerance))


def apply(parameters: Parameters, pages: Frame, prior_appeal: np.ndarray | None = None) -> ClickModel:
    """Learn the appeal and relevance of these pages' results under global parameters that stay fixed."""
    block = encode(Pages.of(pages, prior_appeal))
    return ClickModel(Solver(block, parameters), em.Fit(parameters, (), True, block.page_count))


def _assumptions(
    model: Model, continuation: tuple[float, float, float] | None, prior: tuple[float, float] | None
) -> Assumptions:
    if model not in MODELS:
        raise BadPages(f"there is no click model {model!r}; choose one of {', '.join(MODELS)}")
    if continuation is not None:
        if model != "cascade":
            raise BadPages(f"continuation belongs to the cascade; leave it out for {model}")
        if np.shape(continuation) != (3,) or not all(0 <= value <= 1 for value in continuation):
            raise BadPages(f"continuation must be three probabilities, not {continuation}")
        continuation = (continuation[0], continuation[1], continuation[2])
    if prior is not None:
        if np.shape(prior) != (2,) or not all(1e-3 <= value <= 1e6 for value in prior):
            raise BadPages(f"prior must be two numbers from 0.001 to a million, such as (1, 1), not {prior}")
        prior = (prior[0], prior[1])
    return Assumptions(model, continuation, prior)


def _find_pairs(block: Block, pages: Pages) -> np.ndarray:
    """The block's number for the pair of each impression, or -1."""
    results = block.result_ids.dictionary_encode()
    width = len(results.dictionary) + 1
    known = block.pair_queries * width + results.indices.to_numpy()
    queries = spread(_find(pages.queries, block.queries), pages.offsets)
    # A result that is not found makes the one key of each query that no pair has.
    return _find(pa.array(queries * width + _find(pages.result_ids, results.dictionary)), pa.array(known))


def _find(values: pa.Array, among: pa.Array) -> np.ndarray:
    if values.type != among.type:
        values, among = values.cast(pa.large_string()), among.cast(pa.large_string())
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)


def _by_page(values: np.ndarray, pages: Pages) -> list[np.ndarray]:
    return [values[start:end] for start, end in pairwise(pages.offsets.tolist())]
