"""Group commit of writes to the response store, since each commit waits for the disk."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from dolci_assets.models.response_store import ResponseStore

# The delay before a commit is this multiple of the last commit's duration, up to the maximum.
_DELAY_FACTOR = 20
_MAX_DELAY_SECONDS = 0.05


class GroupCommitter:
    def __init__(self, store: ResponseStore, on_commit: Callable[[], None]) -> None:
        """`on_commit` is called after a commit if `store` is not empty."""
        self._on_commit = on_commit
        self.has_failed = False
        self._store = store
        self._writes: list[Callable[[], object]] = []
        self._commit_task: asyncio.Task[None] | None = None
        self._delay = 0.0

    def add_write(self, write: Callable[[], object]) -> None:
        """Call `write` in the next transaction, without scheduling one."""
        self._writes.append(write)

    async def commit_write(self, write: Callable[[], object], max_group_size: int) -> None:
        """Call `write` in the next transaction, and return when that is committed.

        The delay ends early once `max_group_size` writes are queued.
        """
        self.add_write(write)
        if self._commit_task is None:
            self._group_full = asyncio.Event()
            self._commit_task = asyncio.create_task(self._flush_after_delay())
        if len(self._writes) >= max_group_size:
            self._group_full.set()
        await asyncio.shield(self._commit_task)

    def flush(self) -> None:
        writes, self._writes, self._commit_task = self._writes, [], None
        if not writes:
            return
        start_time = time.monotonic()
        try:
            with self._store.open_transaction():
                for write in writes:
                    write()
        except Exception:
            self.has_failed = True
            raise
        self._delay = min(_DELAY_FACTOR * (time.monotonic() - start_time), _MAX_DELAY_SECONDS)
        if self._store.has_responses():
            self._on_commit()

    async def _flush_after_delay(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._group_full.wait(), self._delay)
        self.flush()
