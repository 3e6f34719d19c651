"""The part that runs beside the node: checks.py FOLDER IMAGE NEXT_IMAGE CHANGE..."""

import json
import sys
from pathlib import Path

import loadtest
import prometheus
import storage
from changes import CHANGES
from release import INGEST_TOKEN, READ_TOKEN, Release, pods
from shell import call, run, say

# Half of what the limit in values.yaml leaves after 128 MiB.
BUDGET_BYTES = (512 - 128) // 2 << 20
COUNT = json.dumps({"sql": "SELECT COUNT(*) FROM events"})


def change_under_load(release: Release, changes: list[str]) -> list[str]:
    problems, rows = [], 0
    for name in changes:
        say(f"{name} begins")
        report = loadtest.report_during(release, CHANGES[name])
        say(f"{name}: {loadtest.summary(report)}")
        problems += [f"{name}: {problem}" for problem in loadtest.problems(report)]
        rows += loadtest.acknowledged_rows(report)
        prometheus.await_every_pod()
        for pod, described in pods().items():
            if described["status"]["containerStatuses"][0]["restartCount"]:
                problems.append(f"{name}: {pod} was restarted")
    _, answer = call(f"{release.service()}:7421", "/v1/query", READ_TOKEN, COUNT)
    [[counted]] = json.loads(answer)["rows"]
    say(f"{rows} rows were acknowledged, and the table has {counted}")
    return problems if counted == rows else [*problems, "the table has other rows than were loaded"]


def check_settings(release: Release) -> list[str]:
    """The two that only a running pod can show to work."""
    problems = []
    if others := prometheus.labels(f"quadrat_memory_budget_bytes != {BUDGET_BYTES}", "pod"):
        problems.append(f"the budget doesn't follow the memory limit in {sorted(others)}")
    service = f"{release.service()}:7421"
    added = call(service, "/v1/tables/events/events", INGEST_TOKEN, '{"user_id": 1}')
    read = call(service, "/v1/query", INGEST_TOKEN, COUNT)
    if (added[0], read[0]) != (200, 403):
        problems.append(f"with the ingest token, a post gave {added} and a query {read}")
    return problems


def main(folder: Path, image: str, next_image: str, *changes: str) -> int:
    storage.start_bucket(folder)
    storage.create_volumes(folder)
    release = Release(folder, image, next_image)
    try:
        say("installing the chart")
        release.install()
        run("kubectl", "exec", "deployment/quadrat-merge", "--", "quadrat", "status")
        prometheus.start(folder)
        problems = change_under_load(release, list(changes))
        problems += check_settings(release) + prometheus.problems()
    finally:
        release.keep_logs()
        (folder / "logs/events.log").write_text(run("kubectl", "events"))
    say("\n".join(problems) or "passed")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
