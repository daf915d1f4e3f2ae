"""The click models on Spark: one shuffle by query into cached blocks, then only sums to the driver."""

import math
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import add

from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StructField, StructType

from searchsignals.clicks import em, evaluation, pilot, tasks
from searchsignals.clicks.blocks import Block, encode
from searchsignals.clicks.pages import Pages
from searchsignals.clicks.parameters import MODELS, Model, Parameters
from searchsignals.clicks.priors import Assumptions
from searchsignals.clicks.solver import Sums
from searchsignals.clicks.survey import Survey, surveyed
from searchsignals.settings.clicks import ClickSettings
from searchsignals.tables.clicks import JUDGMENTS

FLOOR = "click_rate"

# Encoding a block takes about 100 bytes for each impression, and a task should have work worth its start.
_BLOCK_IMPRESSIONS = 2_500_000
_SMALLEST_BLOCK_IMPRESSIONS = 500_000
_BLOCKS_PER_TASK = 10


@dataclass(frozen=True)
class Comparison:
    """The models as fitted to the earlier pages, and their scores and the floor's on the later ones."""

    fits: dict[Model, em.Fit]
    scores: dict[str, evaluation.Score]

    @property
    def best(self) -> Model:
        return max(self.fits, key=lambda model: self.scores[model].log_likelihood, default="cascade")


@dataclass(frozen=True)
class Blocks:
    """A log that is ready for any number of fits."""

    rdd: RDD[Block]
    pilot: Block
    survey: Survey
    settings: ClickSettings
    sessions: DataFrame

    def sums(self, parameters: Parameters, with_held_out: bool = True) -> Sums:
        """One round."""
        return self.rdd.map(partial(tasks.sums, parameters=parameters, with_held_out=with_held_out)).reduce(
            add
        )

    def fit(self, model: Model, with_held_out: bool = True) -> em.Fit:
        settings, sums_of = self.settings, partial(self.sums, with_held_out=with_held_out)
        assumptions = Assumptions(
            model, settings.continuation if model == "cascade" else None, settings.prior
        )
        sample = self.pilot if with_held_out else self.pilot.select(~self.pilot.held_out)
        return em.run(sums_of, sample, assumptions, None, settings.max_rounds, settings.tolerance)

    def compare(self) -> Comparison:
        """Empty when there is no later period to compare on."""
        if self.survey.held_out_from is None:
            return Comparison({}, {})
        counts, later = self.rdd.map(evaluation.split_counts).reduce(add)
        if not counts.any() or not later.any():  # The cap left one side with no page.
            return Comparison({}, {})
        fits = {model: self.fit(model, with_held_out=False) for model in MODELS}
        score = partial(evaluation.score, models=[fit.parameters for fit in fits.values()], counts=counts)
        scores = self.rdd.map(score).reduce(lambda left, right: list(map(add, left, right)))
        return Comparison(fits, dict(zip([*fits, FLOOR], scores, strict=True)))

    def judgments(self, fit: em.Fit) -> DataFrame:
        judge = partial(tasks.judge, parameters=fit.parameters, patience_sd=em.patience_sd(fit, self.sums))
        streams = self.rdd.flatMap(judge)
        schema = StructType([StructField("stream", BinaryType())])
        packed = self.sessions.sparkSession.createDataFrame(streams, schema, verifySchema=False)
        return packed.mapInArrow(tasks.unpack_judgments, JUDGMENTS.ddl)


@contextmanager
def cached_blocks(
    sessions: DataFrame, settings: ClickSettings, partitions: int | None = None
) -> Iterator[Blocks]:
    """Blocks of the people's pages among rows of `click_sessions`. No result depends on `partitions`."""
    sessions = sessions.where(~F.col("is_bot") & (F.size("clicked") > 0))
    survey, pages = surveyed(sessions, settings)
    cores = sessions.sparkSession.sparkContext.defaultParallelism
    if partitions is None:
        busy_cores = min(cores, math.ceil(survey.impressions / _SMALLEST_BLOCK_IMPRESSIONS))
        partitions = max(math.ceil(survey.impressions / _BLOCK_IMPRESSIONS), busy_cores)
    start = survey.held_out_from
    held_out = F.lit(False) if start is None else F.unix_seconds("timestamp") >= start
    # The JVM handles one byte string a page far sooner than an array of strings.
    joined_ids = F.expr(f"binary(array_join(result_ids, string(x'{tasks.SEPARATOR.hex()}')))")
    encoded = (
        pages.select("query", joined_ids.alias("result_ids"), "clicked", held_out.alias("held_out"))
        .repartition(partitions, "query")
        .mapInArrow(tasks.encode_partition, "block binary")
    )
    rdd = encoded.rdd.map(lambda row: pickle.loads(row[0])).persist(StorageLevel.MEMORY_AND_DISK)
    try:
        # A census is half a megabyte, so the executors add them up until only a few are left.
        last = pilot.last_bucket(rdd.map(pilot.census).treeReduce(add))
        # Starting a task costs more than solving a block, so from here on a task takes several.
        grouped = rdd.coalesce(max(2 * cores, partitions // _BLOCKS_PER_TASK))
        sample = Pages.concatenate(grouped.map(partial(pilot.sample, through_bucket=last)).collect())
        yield Blocks(grouped, encode(sample), survey, settings, sessions)
    finally:
        rdd.unpersist()
