"""The tables made from the logs."""

from searchsignals.tables.table import Column, Table

RESULT = (
    "struct<id:string,kind:string,author:string,media:string,media_id:string,height:double,"
    "created_at:timestamp,source:string,features:map<string,double>>"
)

EVENTS = Table(
    name="events",
    row="accepted event",
    columns=(
        Column("event_id", "string", "The logged id, if there is one"),
        Column("timestamp", "timestamp", "When it happened"),
        Column("action", "string", "`search`, `impression` or an interaction such as `click` or `like`"),
        Column("search_id", "string", "The search that the event belongs to"),
        Column("user_id", "string", "Who did it, if the log says"),
        Column("query", "string", "The normalised query of a search"),
        Column("offset", "int", "Results before this page; a search with an offset is not counted again"),
        Column("count", "bigint", "Searches that the row stands for: 1, unless the log holds sums"),
        Column("bucket", "string", "The experiment bucket of a search"),
        Column("results", f"array<{RESULT}>", "The results of a search in page order"),
        Column("result_id", "string", "The result that an interaction is with"),
        Column("position", "int", "Where an impression says that it was; used only to order a page"),
        Column(
            "logged_results",
            "int",
            "Length of the list as logged; `results` may be a later copy's longer one",
        ),
        Column("checksum", "bigint", "CRC-32 of the line, which orders copies that have the same time"),
    ),
    key=(),
    partitioning="hour",
    time_column="timestamp",
)

DUPLICATES = Table(
    name="duplicates",
    row="copy of an event that differs from the one kept",
    columns=EVENTS.columns,
    key=(),
    partitioning="hour",
    time_column="timestamp",
)

REJECTS = Table(
    name="rejects",
    row="refused line",
    columns=(
        Column("ingested_at", "timestamp", "When the line was read"),
        Column("file", "string", "The log file"),
        Column("reason", "string", "Why the line was refused"),
        Column("line", "string", "Its text, up to 64 KiB"),
    ),
    key=(),
    partitioning="date",
    time_column="ingested_at",
)

QUERY_COUNTS = Table(
    name="query_counts",
    row="minute and query with a search",
    columns=(
        Column("minute", "timestamp", "The start of the minute"),
        Column("query", "string", "The normalised query"),
        Column("searches", "bigint", "Searches in the minute"),
        Column("users", "bigint", "Different users; a search with no user is a user of its own"),
    ),
    key=("minute", "query"),
    partitioning="hour",
    time_column="minute",
)

CLICK_SESSIONS = Table(
    name="click_sessions",
    row="search with results",
    columns=(
        Column("search_id", "string", "The search"),
        Column("session_id", "string", "Changes when a user has not searched for over 30 minutes"),
        Column("user_id", "string", "Who searched, if the log says"),
        Column("timestamp", "timestamp", "When the first page was shown"),
        Column("query", "string", "The normalised query"),
        Column("bucket", "string", "The experiment bucket"),
        Column("result_ids", "array<string>", "The results of all its pages, in order"),
        Column("kinds", "array<string>", "The kind of each result"),
        Column("clicked", "array<boolean>", "Whether each result was clicked or is `engaged`"),
        Column("engaged", "array<boolean>", "Whether each result has an engagement that was not undone"),
        Column(
            "engagements",
            "array<struct<position:int,action:string,seconds:double,undone:boolean>>",
            "Each engagement once: the position from 1, seconds after the search, and whether it was undone",
        ),
        Column("is_bot", "boolean", "The user searched at an inhuman rate, so models leave the row out"),
    ),
    key=("search_id", "timestamp"),
    partitioning="date",
    time_column="timestamp",
)
