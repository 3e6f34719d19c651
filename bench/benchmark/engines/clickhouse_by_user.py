"""ClickHouse again, with each user's rows together."""

from . import clickhouse


class Engine(clickhouse.Engine):
    order = "(user_id, ts)"
