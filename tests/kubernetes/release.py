"""The installed chart."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shell import HERE, PATIENCE_SECONDS, ROOT, call, run, wait_for

CHART = ROOT / "deploy/helm/quadrat"
# As in values.yaml.
TOKEN, READ_TOKEN, INGEST_TOKEN = "tests-may-write", "tests-may-read", "tests-may-ingest"
WAIT = ["--wait", f"--timeout={PATIENCE_SECONDS - 10}s"]


def get(kinds: str) -> list[Any]:
    selector = "--selector=app.kubernetes.io/name=quadrat"
    return list(json.loads(run("kubectl", "get", kinds, selector, "--output=json"))["items"])


def pods(role: str = "") -> dict[str, Any]:
    """By name."""
    named = {pod["metadata"]["name"]: pod for pod in get("pods")}
    return {name: pod for name, pod in named.items() if name.startswith(f"quadrat-{role}")}


def address(pod: Any) -> str:
    return f"{pod['status']['podIP']}:7421"


def is_ready(pod: Any) -> bool:
    holding = {it["type"] for it in pod["status"].get("conditions", []) if it["status"] == "True"}
    return "Ready" in holding and "deletionTimestamp" not in pod["metadata"]


def status(merge_pod: Any) -> Any:
    return json.loads(call(address(merge_pod), "/v1/status", READ_TOKEN)[1])


def is_settled() -> bool:
    """Every pod is there and ready, and every merge server knows it."""
    wanted = sum(each["spec"]["replicas"] for each in get("statefulsets,deployments"))
    everyone = pods()
    if len(everyone) != wanted or not all(map(is_ready, everyone.values())):
        return False
    merges = pods("merge").values()
    seen = {sum(each["ready"] for each in status(pod)["shard_servers"]) for pod in merges}
    return seen == {wanted - len(merges)}


@dataclass
class Release:
    folder: Path
    image: str
    next_image: str

    def install(self) -> None:
        values = [f"--values={HERE / 'values.yaml'}", f"--set=image={self.image}"]
        run("helm", "install", "quadrat", CHART, *values, *WAIT)
        self.settle()

    def begin_upgrade(self, setting: str, *flags: str) -> None:
        values = ["--reset-then-reuse-values", f"--set={setting}"]
        run("helm", "upgrade", "quadrat", CHART, *values, *flags)

    def upgrade(self, setting: str) -> None:
        self.begin_upgrade(setting, *WAIT)
        self.settle()

    def settle(self) -> None:
        wait_for("every pod", is_settled)
        self.keep_logs()

    def keep_logs(self) -> None:
        """The kubelet deletes a pod's log with the pod, but not a second link to it."""
        for log in self.folder.glob("node/log/pods/*/*/*.log"):
            link = self.folder / "logs" / f"{log.parents[1].name}-{log.name}"
            if not link.exists():
                link.hardlink_to(log)

    def service(self) -> str:
        """The address that kube-proxy spreads over the merge servers."""
        return run("kubectl", "get", "service/quadrat", "--output=jsonpath={.spec.clusterIP}")
