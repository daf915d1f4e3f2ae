"""The table of experiments."""

from searchsignals.tables.table import Column, Table

EXPERIMENTS = Table(
    name="experiments",
    row="metric and bucket",
    columns=(
        Column("metric", "string", "Such as `engagements_per_search`, `abandonment` or `searches_per_user`"),
        Column("kind", "string", "The kind of result that the metric counts, or null for all kinds"),
        Column("bucket", "string", "The bucket"),
        Column("control", "string", "The bucket that it is compared with"),
        Column("users", "bigint", "The bucket's users; a search with no user is a user of its own"),
        Column("searches", "bigint", "The bucket's searches"),
        Column("value", "double", "The metric in this bucket"),
        Column("value_low", "double", "The lower end of its interval"),
        Column("value_high", "double", "The upper end of its interval"),
        Column("difference", "double", "The value less the control's; null for the control, as are the rest"),
        Column("difference_low", "double", "The lower end of its interval"),
        Column("difference_high", "double", "The upper end of its interval"),
        Column("change", "double", "The difference as a share of the control's value, unless that is 0"),
        Column("change_low", "double", "The lower end of its interval"),
        Column("change_high", "double", "The upper end of its interval"),
        Column("p_value", "double", "Two-sided, for no difference, and not corrected for many comparisons"),
        Column("significant", "boolean", "The difference's interval leaves out 0"),
        Column("sample_ratio_p_value", "double", "For users being shared among all buckets as intended"),
    ),
    key=("metric", "kind", "bucket"),
    partitioning="fit",
)
