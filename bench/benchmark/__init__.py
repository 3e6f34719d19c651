"""Times Quadrat beside DuckDB and ClickHouse, and checks every answer."""
