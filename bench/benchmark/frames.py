"""Times pandas reading one large result over HTTP, as Arrow and as JSON.

Each time runs from sending the query to holding a frame with a type for each column.
"""

import argparse
import http.client
import json
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa

from . import data
from .__main__ import build_quadrat, describe_machine, parse_with_common_options, progress
from .engines import Installation
from .engines.quadrat import Engine
from .report import table

COLUMNS = ["ts", "user_id", "event", "platform", "country", "url", "item_id", "amount"]
DTYPES = {"integer": "int64", "float": "float64", "text": "str"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/frames", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=1_000_000, help="of the result; default: %(default)s")
    add("--runs", type=int, default=5, help="timed runs of each format; default: %(default)s")
    return parse_with_common_options(parser)


def fetch(address: str, format: str, sql: str) -> bytes:
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("POST", f"/v1/query?format={format}", json.dumps({"sql": sql}))
        response = connection.getresponse()
        body = response.read()
    if response.status != 200:
        raise RuntimeError(body.decode())
    return body


def from_arrow(body: bytes) -> pd.DataFrame:
    frame: pd.DataFrame = pa.ipc.open_stream(body).read_pandas()
    return frame


def from_json(body: bytes) -> pd.DataFrame:
    result = json.loads(body)
    types = {column["name"]: column["type"] for column in result["columns"]}
    frame = pd.DataFrame(result["rows"], columns=list(types))
    for name, type in types.items():
        if type == "timestamp":
            frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=True).dt.as_unit("us")
    return frame.astype({name: DTYPES[type] for name, type in types.items() if type in DTYPES})


READERS: dict[str, Callable[[bytes], pd.DataFrame]] = {"arrow": from_arrow, "json": from_json}


def check(frame: pd.DataFrame, source: pd.DataFrame) -> None:
    """The rows and the types must be those that pandas itself reads from the loaded file."""
    frame, source = (it.sort_values(COLUMNS, ignore_index=True) for it in (frame, source))
    pd.testing.assert_frame_equal(frame, source, check_exact=True)


def measure(address: str, source: pd.DataFrame, runs: int) -> str:
    sql = f"SELECT {', '.join(COLUMNS)} FROM events LIMIT {len(source)}"
    times: dict[str, list[tuple[float, float, float]]] = {format: [] for format in READERS}
    sizes = {}
    # The formats take turns, so that a slow moment falls on both. The first run is only checked.
    for run in range(1 + runs):
        for format, read in READERS.items():
            start = time.perf_counter()
            body = fetch(address, format, sql)
            fetched = time.perf_counter()
            frame = read(body)
            end = time.perf_counter()
            sizes[format] = len(body)
            if run == 0:
                check(frame, source)
            else:
                times[format].append((fetched - start, end - fetched, end - start))
            del body, frame
    medians = {
        format: [1000 * statistics.median(part) for part in zip(*taken, strict=True)]
        for format, taken in times.items()
    }
    rows = [
        [format, f"{sizes[format] / 1e6:,.1f}", *(f"{ms:,.0f}" for ms in parts)]
        for format, parts in medians.items()
    ]
    header = [f"{len(source):,} rows", "MB", "Query and reply, ms", "To a frame, ms", "In all, ms"]
    ratio = medians["json"][-1] / medians["arrow"][-1]
    return f"{table(header, rows)}\n\nArrow is **{ratio:.1f}×** as fast, end to end."


def main() -> None:
    options = parse_options()
    binary = options.binary or build_quadrat()
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    progress("the table")
    file = data.parquet_file(folder, "events", options.rows)
    source = pd.read_parquet(file, columns=COLUMNS)
    source["ts"] = source["ts"].dt.tz_localize("UTC")
    with (
        tempfile.TemporaryDirectory(dir=folder) as work,
        closing(Engine(Installation("quadrat", Path(work), binary))) as engine,
    ):
        engine.load("events", file)
        (address,) = re.findall(r"listening: .* http=(\S+)", Path(work, "server.log").read_text())
        print(f"On {describe_machine()}.\n\n{measure(address, source, options.runs)}")


if __name__ == "__main__":
    main()
