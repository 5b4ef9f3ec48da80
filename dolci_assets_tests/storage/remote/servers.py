"""Ray nodes and an S3 server for tests. Importable only where loopback is the sole interface."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these through test_cluster.py"

# Ray would replace 127.0.0.1 with the machine's external address.
HEAD_HOST, HEAD_PORT = "127.0.0.2", 6379
HEAD_ADDRESS = f"{HEAD_HOST}:{HEAD_PORT}"
S3_PORT = 8333
ACCESS_KEY, SECRET_KEY = "access-key-of-a-test", "secret-key-of-a-test"
S3_ENVIRONMENT = {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}",
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
}


def wait_until(condition, timeout_seconds=90):
    """Poll until `condition()` is true. An OSError counts as false."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        with suppress(OSError):
            if condition():
                return
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} seconds"
        time.sleep(0.1)


def kill_process_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def run_process(command, log_path, **environment):
    with log_path.open("w") as log_file:
        process = psutil.Popen(
            list(map(str, command)),
            env=os.environ | environment,
            cwd=log_path.parent,
            stdout=log_file,
            stderr=subprocess.STDOUT,
        )
    try:
        yield process
    finally:
        kill_process_tree(process)


@contextmanager
def run_node(log_directory, name, hidden_directory=None, cpu_count=1, **environment):
    """Run a node, as the head if `name` is "head". It sees `hidden_directory` as empty."""
    command = [sys.executable, "-m", "dolci_assets", "node"]
    command += ["--node-ip-address", HEAD_HOST if name == "head" else "127.0.0.3"]
    command += ["--head"] if name == "head" else ["--address", HEAD_ADDRESS]
    command += ["--num-cpus", cpu_count, "--object-store-memory", 80 << 20]
    if hidden_directory:
        mount_script = 'mount -t tmpfs none "$0" && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", mount_script, hidden_directory, *command]
    log_path = log_directory / f"{name}.log"
    with run_process(command, log_path, NODE=name, PYTHONUNBUFFERED="1", **environment) as process:
        wait_until(lambda: process.poll() is not None or "block forever" in log_path.read_text())
        assert process.poll() is None, log_path.read_text()
        yield process


@contextmanager
def run_seaweedfs(directory):
    identity = {
        "name": "test",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    # SeaweedFS creates sockets with fixed names in /tmp, so it gets a private /tmp.
    mount_script = 'exec 3<"$0" && mount -t tmpfs none /tmp && cp s3.json /tmp && cd /tmp'
    command = ["unshare", "--mount", "sh", "-c", f'{mount_script} && exec /proc/self/fd/3 "$@"']
    command += [os.environ["DOLCI_TEST_SEAWEEDFS"], "server", "-ip=127.0.0.1", "-dir=/tmp"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
    command += ["-s3", f"-s3.port={S3_PORT}", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    with run_process(command, directory / "seaweedfs.log", TMPDIR="/tmp"):
        yield


def create_bucket(name):
    """Create the bucket, and return a function that lists its objects."""
    from pyarrow import fs

    wait_until(lambda: socket.create_connection(("127.0.0.1", S3_PORT)).close() or True)
    s3 = fs.S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        region="us-east-1",
        endpoint_override=S3_ENVIRONMENT["AWS_ENDPOINT_URL"],
        allow_bucket_creation=True,
    )
    s3.create_dir(name)
    selector = fs.FileSelector(name, recursive=True)
    return lambda: [entry.path for entry in s3.get_file_info(selector) if entry.is_file]
