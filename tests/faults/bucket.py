"""A new store in the bucket that `.ci/with-s3` serves."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

BUCKET = KEY = "quadrat-tests"
SECRET = "not-a-real-secret"


class Bucket:
    def __init__(self, copies: Path) -> None:
        endpoint = os.environ.get("QUADRAT_TEST_S3") or sys.exit("run this under .ci/with-s3")
        self.address = endpoint.removeprefix("http://")
        self._store = f"{BUCKET}/faults-{uuid.uuid4().hex}"
        self._copies = copies

    def variables(self, address: str) -> dict[str, str]:
        """What points a server at the store, through `address`."""
        return {
            "QUADRAT_STORE": f"s3://{self._store}",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def read(self, path: str) -> bytes | None:
        """Keeps a copy, since the bucket ends with the run."""
        copy = self._copies / path
        command = ["curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}"]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
        command += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command += ["--create-dirs", "--output", str(copy), f"{self.address}/{self._store}/{path}"]
        status = int(subprocess.check_output(command))
        if status not in (200, 404):
            raise RuntimeError(f"the store answered {status} for {path}")
        return copy.read_bytes() if status == 200 else None
