"""Every table of the warehouse, declared once."""

from searchsignals.tables import clicks, logs, page, ranking, trends
from searchsignals.tables.table import Table

TABLES: dict[str, Table] = {
    table.name: table
    for subject in (logs, trends, clicks, ranking, page)
    for table in vars(subject).values()
    if isinstance(table, Table)
}
