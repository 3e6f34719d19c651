"""A Prometheus that finds the pods by their labels, and has the project's alerts."""

import json
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote

from release import pods
from shell import HERE, ROOT, call, say, serve, wait_for

ADDRESS = "127.0.0.1:9090"
RULES = ROOT / "deploy/prometheus/alerts.yaml"


def start(folder: Path) -> None:
    home = folder / "prometheus"
    home.mkdir()
    shutil.copy(RULES, home)
    settings = shutil.copy(HERE / "prometheus.yaml", home)
    flags = [f"--config.file={settings}", f"--storage.tsdb.path={home / 'data'}"]
    serve(folder / "logs", "prometheus", f"--web.listen-address={ADDRESS}", *flags)
    wait_for("Prometheus", lambda: call(ADDRESS, "/-/ready")[0] == 200)


def _ask(path: str) -> Any:
    return json.loads(call(ADDRESS, f"/api/v1/{path}")[1])["data"]


def labels(expression: str, label: str) -> set[str]:
    """The values that this label has in the expression's result."""
    return {each["metric"][label] for each in _ask(f"query?query={quote(expression)}")["result"]}


def await_every_pod() -> None:
    wait_for("a scrape of every pod", lambda: labels("up == 1", "pod") == set(pods()))


def problems() -> list[str]:
    """Every rule must run and find its metrics, and none may have fired."""
    rules = [rule for group in _ask("rules")["groups"] for rule in group["rules"]]
    say(f"Prometheus scrapes {len(labels('up == 1', 'pod'))} pods, and runs {len(rules)} rules")
    text = RULES.read_text()
    unhealthy = set(re.findall(r"alert: (\w+)", text))
    unhealthy -= {rule["name"] for rule in rules if rule["health"] == "ok"}
    missing = set(re.findall(r"quadrat_\w+", text)) - set(_ask("label/__name__/values"))
    fired = labels('max_over_time(ALERTS{alertstate="firing"}[1d])', "alertname")
    found = {"rules that don't run": unhealthy, "metrics never scraped": missing, "fired": fired}
    return [f"{what}: {', '.join(sorted(names))}" for what, names in found.items() if names]
