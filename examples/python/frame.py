"""Asks Quadrat over gRPC, and gives the answer as a pandas frame."""

import os
import warnings
from collections.abc import Iterable

import grpc
import pandas as pd

from quadrat.v1 import query_pb2, query_pb2_grpc, table_pb2

SQL = """
    SELECT platform, MIN(ts) AS first_seen, COUNT(DISTINCT user_id) AS users,
           time_offset(COUNT(DISTINCT user_id), '1 week') AS week_before
    FROM events
    WHERE ts >= $1 AND ts < $2
    GROUP BY platform
"""

# These types of pandas' hold NULL, and keep every digit of an integer.
DTYPES = {
    table_pb2.DATA_TYPE_INTEGER: "Int64",
    table_pb2.DATA_TYPE_FLOAT: "Float64",
    table_pb2.DATA_TYPE_TEXT: "string",
    table_pb2.DATA_TYPE_BOOLEAN: "boolean",
    table_pb2.DATA_TYPE_DATE: "datetime64[s]",
    table_pb2.DATA_TYPE_TIMESTAMP: "datetime64[us, UTC]",
    table_pb2.DATA_TYPE_INTERVAL: "timedelta64[us]",
}


def connect(server: str) -> grpc.Channel:
    if server.startswith("https://"):
        return grpc.secure_channel(server.removeprefix("https://"), grpc.ssl_channel_credentials())
    return grpc.insecure_channel(server.removeprefix("http://"))


def query(
    channel: grpc.Channel, sql: str, params: Iterable[query_pb2.Value], token: str | None
) -> pd.DataFrame:
    """A column that holds an inexact number is followed by NAME_low and NAME_high."""
    service = query_pb2_grpc.QueryServiceStub(channel)
    request = query_pb2.QueryRequest(sql=sql, params=params)
    metadata = [("authorization", f"Bearer {token}")] if token else []
    pages: list[query_pb2.QueryResponse] = list(
        service.Query(request, metadata=metadata, timeout=60)
    )
    for warning in pages[-1].summary.warnings:
        warnings.warn(warning, stacklevel=2)

    parts: list[pd.DataFrame] = []
    for position, column in enumerate(pages[0].columns):
        values = [row.values[position] for page in pages for row in page.rows]
        plain = pd.Series([plain_value(value) for value in values], dtype=DTYPES[column.type])
        parts.append(plain.to_frame(column.name))
        if any(value.HasField("accuracy") for value in values):
            names = [f"{column.name}_low", f"{column.name}_high"]
            parts.append(pd.DataFrame(map(ends, values), columns=names, dtype="Float64"))
    return pd.concat(parts, axis="columns")


def plain_value(value: query_pb2.Value) -> object:
    kind = value.WhichOneof("kind")
    return getattr(value, kind) if kind else None


def ends(value: query_pb2.Value) -> tuple[object, object]:
    """The least and the most that the truth may be. An end that isn't known is None."""
    if not value.HasField("accuracy"):
        return plain_value(value), plain_value(value)
    match value.accuracy.kind:
        case query_pb2.Accuracy.KIND_ESTIMATE:
            return value.accuracy.low, value.accuracy.high
        case query_pb2.Accuracy.KIND_LOWER_BOUND:
            return plain_value(value), None
        case query_pb2.Accuracy.KIND_UPPER_BOUND:
            return None, plain_value(value)
        case _:
            return None, None


def main() -> None:
    week = [query_pb2.Value(date="2026-01-19"), query_pb2.Value(date="2026-01-26")]
    with connect(os.environ.get("QUADRAT_SERVER", "http://127.0.0.1:7420")) as channel:
        frame = query(channel, SQL, week, os.environ.get("QUADRAT_TOKEN"))
    print(frame.to_string(index=False))


if __name__ == "__main__":
    main()
