"""The driver side of a cluster build: submits each task to Ray and receives its files."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dolci_assets.errors import DolciError, InputError, OutsideError
from dolci_assets.storage.executors import RemoteCall, ThreadExecutor
from dolci_assets.storage.remote.file_transport import FileTransport
from dolci_assets.storage.remote.worker import VERSION_MISMATCH_REMEDY, get_versions

CONNECT_TIMEOUT_SECONDS = 30
NO_CPU_TIMEOUT_SECONDS = 300
# Each task in flight uses a driver thread, and a read task also holds a shard's records.
_MAX_TASKS_IN_FLIGHT = 256
_MAX_TASK_RETRIES = 5
logger = logging.getLogger(__name__)


class RayExecutor(ThreadExecutor):
    def __init__(self, host: str, port: int, transport: FileTransport) -> None:
        super().__init__(0)
        self._host, self._port, self._transport = host, port, transport
        self._address = f"{host}:{port}"
        self._remote_function: Any = None
        self._owns_connection = False
        self._cancelled = threading.Event()
        self._health_check_lock = threading.Lock()
        self._last_health_check_time = self._last_cpu_available_time = 0.0

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any]:
        self._remote_function = self._remote_function or self._connect_to_cluster()
        self._cancelled.clear()
        self._last_cpu_available_time = time.monotonic()
        if not (cpu_count := self._count_cpus()):
            logger.warning("Waiting for a node with CPUs to join %s.", self._address)
        # Two tasks per CPU, so that file transfers overlap with computation.
        self.max_concurrency = min(2 * cpu_count or _MAX_TASKS_IN_FLIGHT, _MAX_TASKS_IN_FLIGHT)
        return super().map(function, items)

    def run(self, portable: RemoteCall, output_directory: Path) -> Any:
        input_handles = list(map(self._transport.send_input, portable.inputs))
        call = partial(self._transport.run_on_node, portable.function, input_handles)
        result_ref = self._remote_function.remote(get_versions(), _pickle_call(call))
        result, output_handle = self._wait_for_result(result_ref)
        self._transport.receive_files(output_handle, output_directory)
        return result

    def cancel_tasks(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        if not self._remote_function:
            return
        try:
            self._transport.remove_staged_files()
            self._check_head_reachable()
            self._run_on_all_nodes(self._transport.remove_node_cache)
        except OutsideError as error:
            logger.warning("The build's temporary files were not all removed. %s", error)
        finally:
            if self._owns_connection:
                ray.shutdown()
            self._remote_function, self._owns_connection = None, False

    def _connect_to_cluster(self) -> Any:
        """Open the transport, connect to Ray, and return the remote function that runs tasks."""
        self._check_head_reachable()
        self._transport.open()
        try:
            _call_with_timeout(self._initialize_ray, CONNECT_TIMEOUT_SECONDS)
        except (OSError, RuntimeError, RayError) as error:
            self._transport.remove_staged_files()
            raise OutsideError(
                f"Cannot join Ray at {self._address}: {str(error) or 'timed out'}\nThe build must "
                "run on one of the cluster's nodes, with the same versions of Ray and Python."
            ) from None

        # A nested function is pickled by value, so a node without dolci raises ImportError in it.
        def run_dolci_task(expected_versions: dict[str, str], pickled_call: bytes) -> Any:
            from dolci_assets.storage.remote.worker import run_task

            return run_task(expected_versions, pickled_call)

        return ray.remote(num_cpus=1, max_retries=_MAX_TASK_RETRIES)(run_dolci_task)

    def _initialize_ray(self) -> None:
        """Connect, unless the calling program already has a connection, which then stays open."""
        if not ray.is_initialized():
            ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            self._owns_connection = True

    def _wait_for_result(self, result_ref: Any) -> Any:
        while not ray.wait([result_ref], timeout=1)[0]:
            if self._cancelled.is_set():
                ray.cancel(result_ref, force=True)
                raise CancelledError
            self._check_cluster_health()
        try:
            return ray.get(result_ref)
        except RayError as error:
            raise _convert_ray_error(error) from error

    def _check_cluster_health(self) -> None:
        """Raise OutsideError if the head is down or NO_CPU_TIMEOUT_SECONDS has elapsed.

        Ray itself waits for a node indefinitely, and terminates the driver if the head is lost.
        """
        with self._health_check_lock:
            if (now := time.monotonic()) > self._last_health_check_time + 1:
                if self._count_cpus():
                    self._last_cpu_available_time = now
                if now > self._last_cpu_available_time + NO_CPU_TIMEOUT_SECONDS:
                    raise OutsideError(
                        f"Ray at {self._address} has had no node with CPUs for "
                        f"{NO_CPU_TIMEOUT_SECONDS} seconds. Start one, and build again."
                    )
                self._last_health_check_time = now

    def _count_cpus(self) -> int:
        self._check_head_reachable()
        return int(ray.cluster_resources().get("CPU", 0))

    def _check_head_reachable(self) -> None:
        try:
            socket.create_connection((self._host.strip("[]"), self._port), timeout=10).close()
        except OSError as error:
            raise OutsideError(
                f"Cannot reach Ray's head at {self._address}: {error.strerror or error}. "
                "Start it with `dolci node --head`, and build again."
            ) from None

    def _run_on_all_nodes(self, function: Callable[[], None]) -> None:
        """Call `function` on each node that has CPUs. Wait up to 10 seconds and ignore failures."""
        result_refs = [
            self._remote_function.options(
                num_cpus=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            ).remote(get_versions(), _pickle_call(function))
            for node in ray.nodes()
            if node["Resources"].get("CPU")
        ]
        if not result_refs:
            return
        ready_refs, _ = ray.wait(result_refs, num_returns=len(result_refs), timeout=10)
        for result_ref in ready_refs:
            with suppress(RayError):
                ray.get(result_ref)


def _call_with_timeout(function: Callable[[], None], timeout_seconds: float) -> None:
    """Call `function` on a daemon thread, where `ray.init` also cannot replace signal handlers."""
    future: Future[None] = Future()

    def resolve_future() -> None:
        try:
            function()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    future.result(timeout_seconds)


def _pickle_call(call: Callable[[], Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(call))
    except (PicklingError, TypeError) as error:
        raise InputError(
            f"A custom filter or format cannot be sent to the nodes: {error}. Create such objects "
            "inside the function, or refer to it as `module:name` and install that module."
        ) from None


def _convert_ray_error(error: RayError) -> DolciError:
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, DolciError):
        return cause
    if isinstance(cause, ImportError):
        return InputError(f"On a node: {cause}. {VERSION_MISMATCH_REMEDY}")
    summary = str(cause).strip().partition("\n")[0]
    return OutsideError(
        f"A task failed on Ray with {type(cause).__name__}: {summary}\n"
        "Completed tasks are cached: build again."
    )
