"""Transfer of task inputs and outputs between the driver, which has the store, and the nodes."""

import hashlib
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock
from pyarrow import fs

from dolci_assets.errors import InputError, OutsideError
from dolci_assets.file_utils import hash_file, hash_json, list_files

# The SHA-256 of each file in a directory, by relative path.
type FileHashes = dict[str, str]

_CREDENTIAL_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_DIRECTORY_UPLOAD_LOCK = threading.Lock()


class FileTransport(Protocol):
    """Passes files as opaque handles, which only the transport that created them can resolve."""

    def open(self) -> None:
        """Create the build's staging area."""

    def send_input(self, path: Path) -> Any:
        """Make a file or directory available to the nodes, and return its handle."""

    def receive_files(self, handle: Any, output_directory: Path) -> None:
        """Put the files that `handle` refers to in `output_directory`."""

    def remove_staged_files(self) -> None:
        """Delete the build's staging area."""

    def run_on_node(
        self, function: Callable[..., Any], input_handles: list[Any]
    ) -> tuple[Any, Any]:
        """Return the result of `function(output_directory, *inputs)` and a handle to its files."""

    def remove_node_cache(self) -> None:
        """Delete this node's copies of the build's files."""


class SharedDirectoryTransport:
    """For nodes that mount the project at the driver's path. Handles are absolute paths."""

    def __init__(self, staging_directory: Path) -> None:
        self._staging_directory = staging_directory

    def open(self) -> None:
        self._staging_directory.mkdir(parents=True, exist_ok=True)

    def send_input(self, path: Path) -> Path:
        return path.absolute()

    def receive_files(self, handle: dict[str, Path], output_directory: Path) -> None:
        for name, path in handle.items():
            (output_directory / name).parent.mkdir(exist_ok=True)
            path.rename(output_directory / name)

    def remove_staged_files(self) -> None:
        shutil.rmtree(self._staging_directory, ignore_errors=True)

    def run_on_node(
        self, function: Callable[..., Any], input_handles: list[Path]
    ) -> tuple[Any, dict[str, Path]]:
        # One directory per attempt: a node that Ray has marked dead may still be writing.
        output_directory = self._staging_directory / uuid.uuid4().hex
        try:
            output_directory.mkdir()
        except FileNotFoundError, PermissionError:
            raise InputError(
                f"{self._staging_directory.parents[1]} is missing or not writable. Mount the "
                "project at that path on every node, or use a bucket: "
                "`--cluster HOST:PORT,s3://BUCKET/PREFIX`."
            ) from None
        return function(output_directory, *input_handles), list_files(output_directory)

    def remove_node_cache(self) -> None:
        pass


class S3Transport:
    """Stores objects by content hash, so a shard that a node uploaded is not uploaded again.

    Instances are pickled, so they hold no client and no credentials: each machine loads its own.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        self._region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        self._handles: dict[Path, str | FileHashes] = {}
        self._stored_hashes: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_handles": {}, "_stored_hashes": set()}

    def open(self) -> None:
        with self._use_client() as s3:
            s3.open_output_stream(f"{self._prefix}/open").close()

    def send_input(self, path: Path) -> str | FileHashes:
        if path.is_dir():
            # All tasks share a directory input, so one thread uploads it while the others wait.
            with _DIRECTORY_UPLOAD_LOCK:
                if path not in self._handles:
                    self._handles[path] = self._upload_directory(path)
        elif path not in self._handles:
            self._handles[path] = self._upload_file(path)
        return self._handles[path]

    def receive_files(self, handle: FileHashes, output_directory: Path) -> None:
        for name, sha256 in handle.items():
            self._download_file(sha256, output_directory / name)
        self._stored_hashes.update(handle.values())

    def remove_staged_files(self) -> None:
        with self._use_client() as s3:
            s3.delete_dir(self._prefix)

    def run_on_node(
        self, function: Callable[..., Any], input_handles: list[str | FileHashes]
    ) -> tuple[Any, FileHashes]:
        self._node_cache_directory.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._node_cache_directory) as task_directory:
            input_paths = [
                self._download_file(handle, Path(task_directory, handle))
                if isinstance(handle, str)
                else self._get_cached_directory(handle)
                for handle in input_handles
            ]
            output_directory = Path(task_directory, "output")
            output_directory.mkdir()
            result = function(output_directory, *input_paths)
            return result, self._upload_directory(output_directory)

    def remove_node_cache(self) -> None:
        shutil.rmtree(self._node_cache_directory, ignore_errors=True)

    @property
    def _node_cache_directory(self) -> Path:
        return Path(tempfile.gettempdir(), Path(self._prefix).name)

    def _get_cached_directory(self, handle: FileHashes) -> Path:
        """Return the local copy of a directory input, which each node downloads once."""
        directory = self._node_cache_directory / hash_json(handle)
        with FileLock(directory.with_suffix(".lock")):
            if not directory.exists():
                partial_directory = directory.with_suffix(".part")
                self.receive_files(handle, partial_directory)
                partial_directory.rename(directory)
        return directory

    def _upload_directory(self, directory: Path) -> FileHashes:
        return {name: self._upload_file(path) for name, path in list_files(directory).items()}

    def _upload_file(self, path: Path) -> str:
        if (sha256 := hash_file(path)) not in self._stored_hashes:
            content, object_path = path.read_bytes(), f"{self._prefix}/{sha256}"
            with self._use_client() as s3, s3.open_output_stream(object_path) as stream:
                stream.write(content)
        return sha256

    def _download_file(self, sha256: str, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        object_path = f"{self._prefix}/{sha256}"
        with self._use_client() as s3, s3.open_input_stream(object_path) as stream:
            content = stream.read()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise OutsideError(f"s3://{object_path} does not match its SHA-256. Build again.")
        path.write_bytes(content)
        return path

    @contextmanager
    def _use_client(self) -> Iterator[Any]:
        """Yield the S3 client. Convert OSError to OutsideError, with credentials redacted."""
        try:
            yield _get_s3_client(self._endpoint, self._region)
        except OSError as error:
            message = str(error)
            for credential in filter(None, map(os.environ.get, _CREDENTIAL_VARIABLES)):
                message = message.replace(credential, "***")
            raise OutsideError(
                f"Cannot use s3://{Path(self._prefix).parent}: {message}\nCheck that the bucket "
                "exists, AWS_ENDPOINT_URL and AWS_REGION, and the credentials on each machine."
            ) from None


@cache
def _get_s3_client(endpoint: str | None, region: str | None) -> Any:
    # Otherwise the client queries the instance metadata service for credentials and a region.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=region,
        connect_timeout=10,
        request_timeout=30,
        retry_strategy=fs.AwsStandardS3RetryStrategy(5),
        allow_delayed_open=True,
    )
