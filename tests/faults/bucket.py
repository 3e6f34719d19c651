"""A new store in the bucket that `.ci/with-s3` serves."""

import os
import re
import sys
import uuid
from urllib.parse import urlencode

from signing import KEY, SECRET, send

BUCKET = "quadrat-tests"


class Bucket:
    def __init__(self) -> None:
        endpoint = os.environ.get("QUADRAT_TEST_S3") or sys.exit("run this under .ci/with-s3")
        self.address = endpoint.removeprefix("http://")
        self._prefix = f"faults-{uuid.uuid4().hex}"

    def variables(self, address: str) -> dict[str, str]:
        """What points a server at the store, through `address`."""
        return {
            "QUADRAT_STORE": f"s3://{BUCKET}/{self._prefix}",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def read(self, path: str) -> bytes | None:
        return self._get(f"/{BUCKET}/{self._prefix}/{path}")

    def names(self, folder: str) -> list[str]:
        prefix = f"{self._prefix}/{folder}/"
        query = {"list-type": "2", "prefix": prefix}
        keys: list[str] = []
        while True:
            page = (self._get(f"/{BUCKET}?{urlencode(query)}") or b"").decode()
            keys += re.findall("<Key>(.*?)</Key>", page)
            if "<IsTruncated>true" not in page:
                return [key.removeprefix(prefix) for key in keys]
            query["start-after"] = keys[-1]

    def _get(self, target: str) -> bytes | None:
        status, _, body = send(self.address, "GET", target, b"", {})
        if status not in (200, 404):
            raise RuntimeError(f"the store answered {status} for {target}")
        return body if status == 200 else None
