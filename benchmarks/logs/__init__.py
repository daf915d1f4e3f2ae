"""The log jobs: beside plain Spark and DuckDB, at ten times the size, and a minute at a time."""
