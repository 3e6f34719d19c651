"""Writes files that are easily misread."""

import base64
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
from pyarrow import feather, parquet
from pyarrow.parquet import encryption

PLAIN = pa.table({"u": [1, 2], "v": [1000, 2000]})


class NoKms(encryption.KmsClient):  # type: ignore[misc]
    """Leaves the keys as they are."""

    def wrap_key(self, key: bytes, _master: str) -> bytes:
        return base64.b64encode(key)


parquet.write_table(
    PLAIN, "checksums.parquet", write_page_checksum=True, compression="none", use_dictionary=False
)
values = (1000).to_bytes(8, "little") + (2000).to_bytes(8, "little")
whole = Path("checksums.parquet").read_bytes()
Path("flipped.parquet").write_bytes(whole.replace(values, bytes([values[0] ^ 1]) + values[1:]))

instant = pa.table({"u": [1], "v": [datetime(2026, 1, 17, 0, 30, tzinfo=UTC)]})
parquet.write_table(instant, "int96.parquet", use_deprecated_int96_timestamps=True)
span = pa.array([timedelta(seconds=90)], pa.duration("ns"))
parquet.write_table(pa.table({"u": [1], "v": span}), "duration.parquet")
months = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
schema = pa.schema([pa.field("u", pa.int64()), pa.field("v", pa.int64(), metadata=months)])
parquet.write_table(pa.table({"u": [1], "v": [672]}, schema), "period.parquet")

old = pa.ipc.IpcWriteOptions(use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
with pa.ipc.new_stream("old.arrows", PLAIN.schema, options=old) as stream:
    stream.write_table(PLAIN)
with warnings.catch_warnings(action="ignore"):
    feather.write_feather(PLAIN, "v1.feather", version=1)

factory = encryption.CryptoFactory(lambda _config: NoKms())
for name, is_plain in [("encrypted.parquet", False), ("encrypted-column.parquet", True)]:
    keys = encryption.EncryptionConfiguration(
        footer_key="a", column_keys={"b": ["v"]}, plaintext_footer=is_plain
    )
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), keys)
    parquet.write_table(PLAIN, name, encryption_properties=properties)
