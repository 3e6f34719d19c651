"""Writes two rows in many ways, and prints the files' names."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import feather, parquet

ROWS: dict[str, Any] = {
    "id": [1, 2],
    "ts": [datetime(2024, 6, 1, 12, tzinfo=UTC), datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC)],
    "day": [date(2024, 6, 1), date(1969, 12, 31)],
    "name": ['Zoé, "Z"', None],
    "price": [Decimal("12.25"), Decimal("-0.50")],
    "big": [4_000_000_000, 0],
    "paid": [True, False],
    "geo": [{"zone": "n"}, None],
    "tags": [[1, 2], []],
}
TYPES = {
    "id": [pa.uint8(), pa.int16(), pa.uint64(), pa.decimal128(20, 0)],
    "ts": [
        pa.timestamp("s"),
        pa.timestamp("ms", "Asia/Tokyo"),
        pa.timestamp("us"),
        pa.timestamp("ns", "UTC"),
    ],
    "day": [pa.date32(), pa.date64()] * 2,
    "name": [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.utf8())],
    "price": [pa.decimal128(4, 2), pa.decimal128(38, 10), pa.decimal256(50, 2), pa.decimal64(9, 3)],
    "big": [pa.uint32(), pa.uint64()] * 2,
    "tags": [pa.list_(pa.int8()), pa.large_list(pa.int64())] * 2,
}
SELECT = """
SELECT id::UTINYINT AS id, ts::{time} AS ts, day::DATE AS day,
       name::ENUM('Zoé, "Z"') AS name, price::DECIMAL(18, 3) AS price, big::UBIGINT AS big,
       paid, geo, tags
FROM 'out/pyarrow-2.parquet'
"""

out = Path("out")
out.mkdir()
for n, codec in enumerate(["snappy", "gzip", "zstd", "brotli"]):
    table = pa.table({k: pa.array(v, TYPES[k][n] if k in TYPES else None) for k, v in ROWS.items()})
    parquet.write_table(table, out / f"pyarrow-{n}.parquet", compression=codec)
    feather.write_feather(table, out / f"{n}.arrow", ["lz4", "zstd", "uncompressed", "lz4"][n])
    with pa.ipc.new_stream(out / f"{n}.arrows", table.schema) as stream:
        stream.write_table(table, max_chunksize=1)
parquet.write_table(table, out / "spark.parquet", flavor="spark", data_page_version="2.0")

for time in ["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ"]:
    duckdb.sql("SET TimeZone = 'UTC'")
    duckdb.sql(f"COPY ({SELECT.format(time=time)}) TO 'out/{time}.parquet'")
for name, options in [
    ("v2.parquet", "PARQUET_VERSION V2"),
    ("array.json.gz", "FORMAT JSON, ARRAY true"),
    ("lines.json.zst", "FORMAT JSON"),
    ("folder", "FORMAT PARQUET, PER_THREAD_OUTPUT"),
]:
    duckdb.sql(f"COPY ({SELECT.format(time='TIMESTAMP')}) TO 'out/{name}' ({options})")
print(*sorted(out.iterdir()), sep="\n")
