"""Every alert reads metrics that are really served, is tested, and is in the manual."""

import re
import subprocess
import tempfile
import unittest
from http.client import HTTPConnection

import yaml
from test_chart import BINARY, ROOT, RULES

ALERTS = {
    rule["alert"]: rule["expr"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
}


def call(address, method, path, body=None):
    connection = HTTPConnection(address, timeout=120)
    connection.request(method, path, body, {"Content-Type": "application/json"} if body else {})
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    assert response.status == 200, text
    return text


def served_metrics():
    """After a load by each protocol, and a query."""
    ports = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--log-level=off"]
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen(
            [BINARY, "up", f"--data={data}", *ports], stderr=subprocess.PIPE
        ) as server,
    ):
        try:
            listening = server.stderr.readline().decode()
            grpc, http = re.search(r"grpc=(\S+) http=(\S+)", listening).groups()
            load = [BINARY, "load", "t", "-", "--actor=a", f"--server=http://{grpc}"]
            subprocess.run(load, input=b"a\n1\n", check=True, capture_output=True)
            call(http, "POST", "/v1/tables/t/events", '{"a": 2}')
            call(http, "POST", "/v1/query", '{"sql": "SELECT COUNT(*) FROM t"}')
            return call(http, "GET", "/metrics")
        finally:
            server.kill()


class Alerts(unittest.TestCase):
    def test_the_metrics_and_label_values_that_they_name_are_served(self):
        served, expressions = served_metrics(), "\n".join(ALERTS.values())
        names = set(re.findall(r"quadrat_\w+", expressions))
        self.assertGreater(len(names), 10)
        self.assertEqual(names - set(re.findall(r"^\w+", served, re.MULTILINE)), set())
        for label, choices in re.findall(r'(call|code)=~?"(.*?)"', expressions):
            for choice in choices.split("|"):
                self.assertRegex(served, f'{label}="{choice}"')
        for name in ("quadrat_shard_replicas", "quadrat_index_lag_files"):
            self.assertIn(f"{name}{{shard=", served)

    def test_each_has_a_case_that_raises_it(self):
        cases = (ROOT / "tests/deploy/alerts.yaml").read_text()
        self.assertEqual(set(re.findall(r"alertname: (\w+)", cases)), set(ALERTS))

    def test_the_manual_says_what_to_do_for_each(self):
        manual = (ROOT / "docs/operations.md").read_text()
        self.assertCountEqual(re.findall(r"^\| `(Quadrat\w+)`", manual, re.MULTILINE), ALERTS)
