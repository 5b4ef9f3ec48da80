"""Remote calls, and the thread and process executors that run them on this machine."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib.externals import loky

from dolci_assets.config.user_modules import bypass_user_bytecode
from dolci_assets.errors import OutsideError
from dolci_assets.process_settings import SINGLE_THREAD_ENVIRONMENT, raise_gc_threshold

# Workers survive the gap between two shard stages, and then free their memory.
_IDLE_TIMEOUT_SECONDS = 5
# loky warns when it replaces a worker that was idle or has grown. No work is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")


@dataclass(frozen=True)
class RemoteCall:
    """A picklable function that reads only `inputs` and writes only into an output directory."""

    function: Callable[..., Any]
    """Called with the output directory and `inputs`, whose paths may differ on another machine."""
    inputs: tuple[Path, ...] = ()
    """Files of the store, and directories of it that many tasks share."""

    def __call__(self, output_directory: Path) -> Any:
        return self.function(output_directory, *self.inputs)


class ThreadExecutor:
    """Runs calls on the calling thread. In a subclass, that thread waits for another process."""

    def __init__(self, max_concurrency: int) -> None:
        self.max_concurrency = max_concurrency

    def run(self, remote_call: RemoteCall, output_directory: Path) -> Any:
        return remote_call(output_directory)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        """Yield results in order. At most one item is read ahead of a free thread."""
        if self.max_concurrency == 1:
            yield from map(function, items)
            return
        semaphore = threading.Semaphore(self.max_concurrency)
        futures: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(self.max_concurrency) as pool:
            try:
                for item in items:
                    semaphore.acquire()
                    futures.append(pool.submit(function, item))
                    futures[-1].add_done_callback(lambda _: semaphore.release())
                    while futures and futures[0].done():
                        yield futures.popleft().result()
                while futures:
                    yield futures.popleft().result()
            except BaseException:
                self.cancel_tasks()
                raise

    def cancel_tasks(self) -> None:
        """Stop the running calls, so that no thread keeps waiting for one."""

    def close(self) -> None:
        pass


class ProcessExecutor(ThreadExecutor):
    """For calls that hold the GIL."""

    def __init__(self, worker_count: int) -> None:
        # One call waits in the queue, so that no worker waits for this process.
        super().__init__(worker_count + 1)
        self._worker_count = worker_count
        self._pool: loky.ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    def run(self, remote_call: RemoteCall, output_directory: Path) -> Any:
        try:
            return self._submit(remote_call, output_directory).result()
        except loky.BrokenProcessPool as error:
            raise OutsideError(
                "A worker process died, most likely for lack of memory. Finished work is kept: "
                "build again, with fewer `--workers` if it happens again."
            ) from error

    def cancel_tasks(self) -> None:
        self.close(kill_workers=True)

    def close(self, *, kill_workers: bool = False) -> None:
        with self._lock:
            if self._pool:
                self._pool.shutdown(kill_workers=kill_workers)
            self._pool = None

    def _submit(self, remote_call: RemoteCall, output_directory: Path) -> Any:
        with self._lock:
            self._pool = self._pool or loky.ProcessPoolExecutor(
                self._worker_count,
                timeout=_IDLE_TIMEOUT_SECONDS,
                initializer=_initialize_worker,
                initargs=(os.getpid(),),
                env=SINGLE_THREAD_ENVIRONMENT,
            )
            return self._pool.submit(remote_call, output_directory)


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C and kills its workers
    threading.Thread(target=_exit_when_parent_exits, args=(parent_pid,), daemon=True).start()
    raise_gc_threshold()
    bypass_user_bytecode()


def _exit_when_parent_exits(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os._exit(1)
