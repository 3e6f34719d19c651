"""`quadrat up` with default settings, asked through a stock gRPC client."""

import os
import re
import subprocess
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from ..answers import Answer, Number, key_of
from ..query import Query
from . import Form, Installation, folder_bytes, peak_resident_bytes

SHARDS = 4
ANY_PORT = "127.0.0.1:0"
# Longer than a server waits to compact after the last load, and than it takes to index a file.
AT_REST_SECONDS = 15


class Engine:
    def __init__(self, installation: Installation, *flags: str) -> None:
        assert installation.binary
        self.binary = installation.binary.resolve()
        self.data = installation.folder / "data"
        self.loader_peak_bytes = 0
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("QUADRAT_")}
        log = installation.folder / "server.log"
        up = ["up", f"--data={self.data}", f"--shards={SHARDS}", *flags]
        with log.open("w") as stderr:
            self.server = subprocess.Popen(
                [self.binary, *up, "--listen", ANY_PORT, "--http", ANY_PORT],
                stderr=stderr,
                env=self.environment,
            )
        try:
            self.address = self.wait_for_address(log)
            self.connect()
        except BaseException:
            self.close()
            raise

    def wait_for_address(self, log: Path) -> str:
        while not (listening := re.search(r"listening: grpc=(\S+) ", log.read_text())):
            if self.server.poll() is not None:
                raise RuntimeError(f"quadrat up ended: {log.read_text()}")
            time.sleep(0.02)
        return listening[1]

    def connect(self) -> None:
        channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        self.pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        method = self.pool.FindServiceByName("quadrat.v1.QueryService").FindMethodByName("Query")
        self.request = GetMessageClass(method.input_type)
        route = "/quadrat.v1.QueryService/Query", self.request.SerializeToString
        self.call = channel.unary_stream(*route, GetMessageClass(method.output_type).FromString)
        self.call_unparsed = channel.unary_stream(*route)

    def version(self) -> str:
        printed = subprocess.check_output([self.binary, "--version"], text=True)
        return f"Quadrat {printed.split()[-1]} ({SHARDS} shards)"

    def load(self, table: str, *files: Path) -> None:
        keys = ["--actor=item_id"] if table == "products" else ["--actor=user_id", "--time=ts"]
        load = ["load", table, *map(str, files), *keys]
        loader = subprocess.Popen(
            [self.binary, *load, "--server", f"http://{self.address}"],
            stdout=subprocess.DEVNULL,
            env=self.environment,
        )
        _, status, usage = os.wait4(loader.pid, 0)
        if status != 0:
            raise RuntimeError("quadrat load failed")
        self.loader_peak_bytes = usage.ru_maxrss * 1024
        # A query waits for the index, so the load's time includes building it.
        self.ask(f"SELECT COUNT(*) FROM {table} SETTINGS timeout = '10 minutes'")

    def settle(self, table: str) -> int:
        """Waits for the compaction that the server does by itself, and asks for no more."""
        files = None
        while files != (files := {p: p.stat().st_size for p in self.data.glob("**/data/*")}):
            time.sleep(AT_REST_SECONDS)
        self.command("clean-up")
        return folder_bytes(self.data)

    def command(self, *words: str) -> None:
        line = [str(self.binary), *words, "--server", f"http://{self.address}"]
        done = subprocess.run(
            line, capture_output=True, text=True, env=self.environment, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"quadrat {words[0]} failed: {done.stderr}")

    def run(self, query: Query, form: Form) -> Any:
        return self.ask(form.with_settings(query.quadrat_sql or query.text()))

    def ask(self, sql: str) -> list[Any]:
        return list(self.call(self.request(sql=sql)))

    def answer(self, result: Any, query: Query, form: Form) -> Answer:
        answer: Answer = []
        for row in (row for page in result for row in page.rows):
            key = key_of(plain(cell) for cell in row.values[: query.keys])
            numbers = [
                Number(plain(cell), (cell.accuracy.high - cell.accuracy.low) / 2)
                for cell in row.values[query.keys :]
            ]
            if query.offset_days:
                earlier = date.fromisoformat(key[0]) - timedelta(query.offset_days)
                answer.append((key_of([earlier]), [numbers.pop()]))
            answer.append((key, numbers))
        return answer

    def peak_memory_bytes(self) -> int:
        return peak_resident_bytes(self.server.pid) + self.loader_peak_bytes

    def close(self) -> None:
        self.server.terminate()
        self.server.wait()


def plain(cell: Any) -> Any:
    kind = cell.WhichOneof("kind")
    return getattr(cell, kind) if kind else None
