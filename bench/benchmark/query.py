"""One question, and its SQL for each engine."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    keys: int = 0
    """How many of the first columns are group keys."""
    exact: bool = False
    """Quadrat answers it exactly, so only a peer's exact form competes."""
    table: str = "events"
    joins_products: bool = False
    top: int | None = None
    """Keeps this many rows, those with the highest measure."""
    quadrat_sql: str | None = None
    """Replaces `sql` where Quadrat has its own way to ask."""
    duckdb_sql: str | None = None
    """Replaces `sql` in DuckDB's exact form. The exact answer still comes from `sql`."""
    clickhouse_sql: str | None = None
    """Replaces `sql` in ClickHouse's exact forms."""
    clickhouse_may_err: bool = False
    """ClickHouse's nearest function differs in rare cases, so a miss is reported as its error."""
    offset_days: int | None = None
    """Quadrat's last column is then the measure of that many days before."""
    own_ways: tuple[tuple[str, str], ...] = ()
    """For a peer's unique function, better SQL than `sql` is with that function in it."""
    sample_of: str | None = None
    """The query that this one answers from a population sample. No peer runs it."""

    def has_form(self, unique_function: str) -> bool:
        """Whether a peer's approximate function can answer it."""
        uses_it = "COUNT(DISTINCT" in self.sql or unique_function in dict(self.own_ways)
        return uses_it and not self.exact

    def text(self, unique_function: str | None = None, top_factor: int = 1) -> str:
        """Standard SQL, or the same with a peer's function for each COUNT(DISTINCT x)."""
        sql = self.sql
        if unique_function:
            sql = dict(self.own_ways).get(unique_function, sql)
            sql = re.sub(r"COUNT\(DISTINCT (\w+)\)", rf"{unique_function}(\1)", sql)
        if self.top:
            sql += f" ORDER BY {self.keys + 1} DESC LIMIT {self.top * top_factor}"
        return sql
