"""What a cloud would give the chart: a bucket, and volumes for the caches."""

import json
import os
from pathlib import Path
from typing import Any

from shell import call, run, serve, wait_for

KEY, SECRET = "quadrat-tests", "not-a-real-secret"
# None is used twice, so that a new claim starts with an empty cache.
VOLUMES = 24


def create(kind: str, name: str, version: str = "v1", **fields: Any) -> None:
    described = {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields
    run("kubectl", "create", "--filename=-", given=json.dumps(described))


def start_bucket(folder: Path) -> None:
    """Pods reach MinIO as the Service `minio`, so they must resolve a name."""
    node = os.environ["NODE_ADDRESS"]
    (folder / "minio/quadrat").mkdir(parents=True)
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_BROWSER": "off"}
    settings |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
    command = ["minio", "server", f"--address={node}:9000", str(folder / "minio")]
    serve(folder / "logs", *command, env=os.environ | settings)
    ports = [{"port": 9000}]
    create("Service", "minio", spec={"ports": ports})
    create("Endpoints", "minio", subsets=[{"addresses": [{"ip": node}], "ports": ports}])
    create("Secret", "s3", stringData={"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET})
    wait_for("MinIO", lambda: call(f"{node}:9000", "/minio/health/cluster")[0] == 200)


def create_volumes(folder: Path) -> None:
    by_hand = {"provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": True}
    create("StorageClass", "local", "storage.k8s.io/v1", **by_hand)
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    for number in range(VOLUMES):
        path = folder / f"volumes/{number}"
        path.mkdir(parents=True)
        spec = {
            "storageClassName": "local",
            "capacity": {"storage": "2Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        create("PersistentVolume", f"cache-{number}", spec=spec)
