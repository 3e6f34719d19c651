"""What is done to the cluster under load. Each returns once the cluster has settled again."""

import time
from collections.abc import Callable

from release import Release, get, is_ready, pods, status
from shell import Failed, run

SELECTOR = "--selector=app.kubernetes.io/instance=quadrat"
# Well past the 40 s after which a new shard pod could be ready.
STALL_SECONDS = 75


def delete_shard_pods(release: Release) -> None:
    """Each replica of one shard, the second as soon as Kubernetes would allow a drain."""
    first, second, *_ = sorted(pods("shard"))
    for name in (first, second):
        run("kubectl", "delete", "pod", name)
        run("kubectl", "wait", f"pod/{name}", "--for=create")
        run("kubectl", "wait", f"pod/{name}", "--for=condition=Ready", "--timeout=5m")
    release.settle()


def delete_merge_pods(release: Release) -> None:
    """Both, in turn, since either may have the client's connection."""
    for name in pods("merge"):
        run("kubectl", "delete", "pod", name)
        release.settle()


def _pods_of(image: str) -> set[str]:
    return {name for name, pod in pods().items() if pod["spec"]["containers"][0]["image"] == image}


def stall_and_roll_back(release: Release) -> None:
    """The old merge servers stay, as if a cache took long to rebuild. So must their replicas."""
    run("kubectl", "rollout", "pause", "deployment/quadrat-merge")
    release.begin_upgrade(f"image={release.next_image}")
    time.sleep(STALL_SECONDS)
    replaced = _pods_of(release.next_image)
    assert replaced == {name for name in pods("shard") if name.endswith("-1")}, replaced
    assert all(is_ready(pod) != (name in replaced) for name, pod in pods().items())
    release.keep_logs()
    run("helm", "rollback", "quadrat")
    run("kubectl", "rollout", "resume", "deployment/quadrat-merge")
    run("kubectl", "delete", "pod", *replaced)
    release.settle()


def upgrade(release: Release) -> None:
    release.upgrade(f"image={release.next_image}")
    assert not _pods_of(release.image)
    logs = "".join(log.read_text() for log in release.folder.glob("logs/*-merge-*"))
    assert "speaks internal protocol" in logs, "--next-binary has the protocol of --binary"


def reshard(release: Release) -> None:
    """Up and back: queries move to a larger set at once, but to a smaller one only at the end."""
    for counts, in_use in [("2,3", 3), ("3", 3), ("3,2", 3), ("2", 2)]:
        release.upgrade(f"shard.counts={{{counts}}}")
        assert {status(pod)["shards"] for pod in pods("merge").values()} == {in_use}
    assert len(get("persistentvolumeclaims")) == len(pods("shard")), "a retired cache was kept"


def raise_cache_size(release: Release) -> None:
    """As "Larger caches" in docs/operations.md has it."""

    def identities() -> set[str]:
        return {each["metadata"]["uid"] for each in get("pods,persistentvolumeclaims")}

    before = identities()
    try:
        release.upgrade("shard.cache.size=2Gi")
    except Failed as refusal:
        assert "Larger caches" in str(refusal), refusal
    else:
        raise AssertionError("the chart took a size that it can't apply")
    larger = '--patch={"spec": {"resources": {"requests": {"storage": "2Gi"}}}}'
    claims = run("kubectl", "get", "pvc", SELECTOR, "--output=name").split()
    run("kubectl", "patch", larger, *claims)
    run("kubectl", "delete", "statefulset", SELECTOR, "--cascade=orphan")
    release.upgrade("shard.cache.size=2Gi")
    assert identities() == before, "a pod or a claim was replaced"
    # Without an owner, a claim would outlive its shard.
    assert all(claim["metadata"].get("ownerReferences") for claim in get("persistentvolumeclaims"))


CHANGES: dict[str, Callable[[Release], None]] = {
    "shard-pods": delete_shard_pods,
    "merge-pods": delete_merge_pods,
    "stalled-upgrade": stall_and_roll_back,
    "upgrade": upgrade,
    "cache-size": raise_cache_size,
    "reshard": reshard,
}
