"""Parsing of `--cluster` and DOLCI_CLUSTER. The value is in no cache key and no release."""

import os
import re
import uuid

from dolci_assets.errors import InputError
from dolci_assets.storage.artifacts import ArtifactStore
from dolci_assets.storage.executors import ThreadExecutor
from dolci_assets.storage.remote.node import configure_ray

_CLUSTER_PATTERN = re.compile(
    r"(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>[0-9]{1,5})"
    r"(\s*,\s*s3://(?P<s3_prefix>[\w-][\w.-]*(/[\w=-][\w.=-]*)*)/?)?"
)


def create_cluster_executor(cluster: str | None, store: ArtifactStore) -> ThreadExecutor | None:
    """Return an executor that connects on its first task, or None for a local build.

    If `cluster` is None, DOLCI_CLUSTER is used. An empty string overrides that variable.
    """
    cluster = (os.environ.get("DOLCI_CLUSTER", "") if cluster is None else cluster).strip()
    if not cluster:
        return None
    match = _CLUSTER_PATTERN.fullmatch(cluster)
    if not match or not 0 < int(match["port"]) < 1 << 16:
        # The message omits the value, which may contain credentials.
        raise InputError(
            "`--cluster` (or DOLCI_CLUSTER) takes the Ray head's HOST:PORT, or "
            "HOST:PORT,s3://BUCKET/PREFIX if the nodes cannot access the project directory. "
            "Set credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    configure_ray()
    # Imported late: Ray is optional, and local builds do not need the S3 client.
    from dolci_assets.storage.remote.executor import RayExecutor
    from dolci_assets.storage.remote.file_transport import S3Transport, SharedDirectoryTransport

    build_id = f"dolci-{uuid.uuid4().hex}"
    transport = (
        S3Transport(f"{match['s3_prefix']}/{build_id}")
        if match["s3_prefix"]
        else SharedDirectoryTransport(store.temporary_root.absolute() / build_id)
    )
    return RayExecutor(match["host"], int(match["port"]), transport)
