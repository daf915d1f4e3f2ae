"""The tables of trends."""

from searchsignals.tables.table import Column, Table

TRENDS = Table(
    name="trends",
    row="minute and rank, up to 10",
    columns=(
        Column("minute", "timestamp", "When the list holds. It rests on events before this time only"),
        Column("rank", "int", "The place in the list, from 1"),
        Column("query", "string", "The normalised query"),
        Column("score", "double", "The log ratio of its predicted share to its usual one, plus any bonus"),
        Column(
            "predicted_count", "double", "Searches expected in the next hour, a user counting once a minute"
        ),
        Column("people", "bigint", "Different users in the hour before"),
        Column("scorer", "string", "The scorer that made the list"),
    ),
    key=("minute", "rank"),
    partitioning="date",
    time_column="minute",
)

FORECASTERS = Table(
    name="forecasters",
    row="autoregression, or tree of the boosted forecaster",
    columns=(
        Column("scorer", "string", "`ar`, `hourly_ar` or `boosted`"),
        Column("part", "int", "The local hour of an `hourly_ar` model, or the number of a tree"),
        Column(
            "weights", "array<double>", "Weights of the one-minute counts, latest first; or a tree's leaves"
        ),
        Column("features", "array<string>", "What each inner node of a tree splits on, in heap order"),
        Column("thresholds", "array<double>", "The value above which each inner node goes right"),
    ),
    key=("scorer", "part"),
    partitioning="fit",
)


def _with_interval(name: str, meaning: str) -> tuple[Column, ...]:
    return (
        Column(name, "double", meaning),
        Column(f"{name}_low", "double", "The low end of its 95% interval"),
        Column(f"{name}_high", "double", "The high end of its 95% interval"),
    )


_SCORER = Column("scorer", "string", "A scorer, or `baseline_10`: the baseline with a 10-minute window")

TREND_BACKTEST = Table(
    name="trend_backtest",
    row="scorer, kind of list and length",
    columns=(
        _SCORER,
        Column(
            "always_full", "boolean", "The list is filled to k, as in the paper, and not cut to what trends"
        ),
        Column("k", "int", "The greatest length of the list, from 1 to 20"),
        *_with_interval(
            "precision", "The share of entries between an event's onset and an hour after its end"
        ),
        *_with_interval("recall", "The share of events listed while they lasted"),
        *_with_interval(
            "gain_minutes", "Mean minutes before the always-full `baseline`, over events both list"
        ),
        *_with_interval(
            "delay_minutes", "Mean minutes after the onset, over the same events: what is left to gain"
        ),
        *_with_interval("churn_per_hour", "New entries an hour, looking every two minutes"),
        Column("mean_length", "double", "Entries in the average list"),
    ),
    key=("scorer", "always_full", "k"),
    partitioning="fit",
)

TREND_EVENTS = Table(
    name="trend_events",
    row="backtest event and scorer",
    columns=(
        Column("query", "string", "The normalised query"),
        Column("onset", "timestamp", "When the event began"),
        Column("end", "timestamp", "When it was over"),
        _SCORER,
        Column("listed", "timestamp", "When it first stood in the scorer's top 10 while it lasted, if ever"),
        Column("gain_minutes", "double", "How long that was before the always-full `baseline` listed it"),
    ),
    key=("query", "onset", "scorer"),
    partitioning="fit",
)
