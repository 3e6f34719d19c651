"""Random numbers that follow from a row's number, so a size always gives the same rows."""

import duckdb


def define_uniform(db: duckdb.DuckDBPyConnection) -> None:
    """`uniform(n, die)` is from 0 up to 1. Each `die` from 0 to 15 is independent of the others."""
    db.execute("SET enable_progress_bar = false")
    db.execute("CREATE MACRO uniform(n, die) AS (hash(hash(n * 16 + die)) >> 11) / 2 ** 53")
