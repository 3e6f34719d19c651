"""Reads one result as Arrow over HTTP, and as Arrow and Parquet from the command line.

The rows that it expects are those that it first writes with pyarrow, for the table `t`.
"""

import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from http.client import HTTPConnection
from io import BytesIO
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

BINARY, GRPC, HTTP = sys.argv[1:]
START = datetime(2026, 3, 29, 0, 30, tzinfo=UTC)
SOURCE = pa.table(
    {
        "a": [1, 2, 3],
        "n": [2**63 - 1, -(2**53) - 1, None],
        "x": [0.1, float("-inf"), None],
        "v": ["=é\n😀", "", None],
        "b": [True, False, None],
        "d": [date(1969, 12, 31), date(9999, 12, 31), None],
        "t": pa.array(
            [START - timedelta(days=40), START + timedelta(hours=1, microseconds=1), None],
            pa.timestamp("us", "Europe/Paris"),
        ),
    }
)


def quadrat(*words):
    return subprocess.run(
        [BINARY, *words, "--server", GRPC], check=True, capture_output=True
    ).stdout


def each_way(sql):
    """The result as a table, and as a frame of types that can hold NULL."""
    connection = HTTPConnection(HTTP)
    connection.request("POST", "/v1/query?format=arrow", json.dumps({"sql": sql}))
    for stream in connection.getresponse().read(), quadrat("query", "--format=arrow", sql):
        table = pa.ipc.open_stream(stream).read_all()
        yield table, table.to_pandas(types_mapper=pd.ArrowDtype)
    file = quadrat("query", "--format=parquet", sql)
    yield pq.read_table(BytesIO(file)), pd.read_parquet(BytesIO(file), dtype_backend="pyarrow")


def check_types():
    lengths = [timedelta(days=-40), timedelta(hours=1, microseconds=1), None]
    expected = SOURCE.append_column("took", pa.array(lengths, pa.duration("us")))
    expected = expected.append_column("a_1", SOURCE["n"])
    select = f"SELECT a, n, x, v, b, d, t, t - '{START.isoformat()}'::timestamp AS took, n AS a"
    for count in 3, 0:
        sql = f"{select} FROM t WHERE a <= {count} LIMIT 9 SETTINGS time_zone = 'europe/paris'"
        for table, frame in each_way(sql):
            table.validate(full=True)
            assert table.equals(expected[:count]), table
            pd.testing.assert_frame_equal(
                frame, expected[:count].to_pandas(types_mapper=pd.ArrowDtype)
            )
            if count:
                assert table.to_pandas()["t"][1].isoformat() == "2026-03-29T03:30:00.000001+02:00"
                assert table["t"][0].as_py().tzinfo == ZoneInfo("Europe/Paris")


def check_estimates():
    sql = "SELECT b, quantile(a, 0.5) AS q FROM t GROUP BY b HAVING quantile(a, 0.5) > 2"
    for table, frame in each_way(sql):
        row = {"b": None, "q": 3.0, "q accuracy": "estimate", "q low": 3.0, "q high": 3.0}
        assert table.to_pylist() == [row], table
        assert list(frame.columns) == list(row)
        facts = table.schema.metadata
        assert (facts[b"quadrat.exact"], facts[b"quadrat.complete"]) == (b"false", b"true")
        assert "HAVING" in json.loads(facts[b"quadrat.warnings"])[0]


pq.write_table(SOURCE, "t.parquet")
quadrat("load", "t", "t.parquet", "--actor=a")
check_types()
check_estimates()
