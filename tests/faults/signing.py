"""Requests to the S3 of `.ci/with-s3`, signed with AWS Signature Version 4."""

import hashlib
import hmac
import http.client
import time
from contextlib import closing
from urllib.parse import parse_qsl, quote

KEY = "quadrat-tests"
SECRET = "not-a-real-secret"
DATE_FORMAT = "%Y%m%dT%H%M%SZ"

Reply = tuple[int, list[tuple[str, str]], bytes]


def send(address: str, method: str, target: str, body: bytes, headers: dict[str, str]) -> Reply:
    """Signs by this machine's clock, in place of any signature that `headers` have."""
    own = {"host": address, "x-amz-date": time.strftime(DATE_FORMAT, time.gmtime())}
    headers = {name.lower(): value for name, value in headers.items()} | own
    headers.setdefault("x-amz-content-sha256", "UNSIGNED-PAYLOAD")
    headers["authorization"] = _authorization(method, target, headers)
    with closing(http.client.HTTPConnection(address, timeout=60)) as store:
        store.request(method, target, body or None, headers)
        response = store.getresponse()
        return response.status, response.getheaders(), response.read()


def _authorization(method: str, target: str, headers: dict[str, str]) -> str:
    path, _, query = target.partition("?")
    pairs = sorted(parse_qsl(query, keep_blank_values=True))
    names = sorted(name for name in headers if name == "host" or name.startswith("x-amz-"))
    request = [
        method,
        path,
        "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in pairs),
        "".join(f"{name}:{headers[name]}\n" for name in names),
        ";".join(names),
        headers["x-amz-content-sha256"],
    ]
    scope = f"{headers['x-amz-date'][:8]}/us-east-1/s3/aws4_request"
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}",
    ]:
        key = hmac.digest(key, part.encode(), "sha256")
    return (
        f"AWS4-HMAC-SHA256 Credential={KEY}/{scope}, "
        f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    )
