"""The tables of the click models."""

from searchsignals.tables.table import Column, Table

JUDGMENTS = Table(
    name="judgments",
    row="query and result",
    columns=(
        Column("query", "string", "The normalised query"),
        Column("result_id", "string", "The result"),
        Column("impressions", "bigint", "Times it was shown; within the sample, for a query past the cap"),
        Column("clicks", "bigint", "Times it was clicked or engaged with, on the same pages"),
        Column("examinations", "double", "How many of those impressions were examined, in expectation"),
        Column("appeal", "double", "The posterior mean of P(click | examined)"),
        Column("appeal_sd", "double", "Its posterior standard deviation"),
        Column("relevance", "double", "The posterior mean of P(satisfied | click)"),
        Column("relevance_sd", "double", "Its posterior standard deviation"),
    ),
    key=("query", "result_id"),
    partitioning="fit",
)

CLICK_MODELS = Table(
    name="click_models",
    row="click model",
    columns=(
        Column("model", "string", "`cascade`, `pbm` or `ubm`"),
        Column("best", "boolean", "It predicted the held-out period best; the cascade, if there was none"),
        Column("log_likelihood", "double", "The mean over held-out results of ln P(outcome | clicks above)"),
        Column("perplexity", "double", "exp(-log_likelihood): 1 is perfect, and 2 a coin toss"),
        Column("pages", "bigint", "Pages fitted; only the cascade and the best are refitted to them all"),
        Column("rounds", "int", "Rounds of EM over those pages"),
        Column("converged", "boolean", "EM stopped by its tolerance, not by its limit on rounds"),
        Column("parameters", "string", "The global parameters, for `clicks.Parameters.from_json`"),
        Column("run_id", "string", "The MLflow run of the fit"),
    ),
    key=("model",),
    partitioning="fit",
)
