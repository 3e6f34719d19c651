"""Changes a cluster on one Kubernetes node under load. docs/operations.md has the method."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from changes import CHANGES
from shell import HERE, ROOT, run, say

PROGRAMS = """
    busybox containerd coredns ctr docker etcd helm ip kube-apiserver kube-controller-manager
    kube-proxy kube-scheduler kubectl kubelet minio nft openssl prometheus runc unshare
    /usr/lib/cni/bridge
"""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 tests/kubernetes", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="a static build, to install")
    parser.add_argument(
        "--next-binary", type=Path, required=True, help="one of a higher protocol, to upgrade to"
    )
    parser.add_argument("--only", nargs="+", choices=CHANGES, default=list(CHANGES))
    parser.add_argument("--keep", action="store_true", help="leave the logs of a run that passes")
    args = parser.parse_args()
    if missing := [name for name in PROGRAMS.split() if not shutil.which(name)]:
        parser.error(f"install {', '.join(missing)}; docs/operations.md names the packages")
    if os.geteuid() != 0:
        parser.error("a node needs root")
    return args


def save_image(binary: Path, tag: str, folder: Path) -> str:
    image = f"{folder.name}:{tag}"
    try:
        run(ROOT / "deploy/build-image", image, binary)
        run("docker", "save", "--output", folder / f"images/{tag}.tar", image)
    finally:
        run("docker", "image", "rm", "--force", image)
        # Docker's older builder keeps the Dockerfile's first stage as an image with no name.
        run("docker", "image", "prune", "--force", "--filter=label=quadrat.stage=empty")
    return image


def run_beside_node(args: argparse.Namespace, folder: Path) -> int:
    (folder / "images").mkdir()
    shutil.copy(args.binary, folder / "quadrat")
    images = [save_image(args.binary, "first", folder)]
    images += [save_image(args.next_binary, "next", folder)]
    checks = [sys.executable, "-B", str(HERE / "checks.py"), str(folder), *images, *args.only]
    with subprocess.Popen([HERE / "with-node", folder, *checks]) as node:
        try:
            return node.wait()
        finally:
            node.terminate()
            node.wait()


def main() -> int:
    args = parse()
    # So that the node is removed, as it is on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The images take this name too, and Docker refuses some that `mkdtemp` makes.
    folder = Path(tempfile.gettempdir(), f"quadrat-kubernetes-{os.getpid()}")
    folder.mkdir(mode=0o700)
    status = 1
    try:
        status = run_beside_node(args, folder)
    finally:
        logs = folder.with_name(f"{folder.name}-logs")
        if (status or args.keep) and (folder / "logs").exists():
            say(f"the logs are in {(folder / 'logs').rename(logs)}")
        shutil.rmtree(folder)
    return status


if __name__ == "__main__":
    sys.exit(main())
