"""The admin function runs in processes of its own, so that a slow upload never holds up a visitor."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

_WORKERS = 2


def _live_as_long_as_the_gateway() -> None:
    def leave_when_orphaned() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_when_orphaned, daemon=True).start()


def _handle(event: dict[str, Any]) -> dict[str, Any]:
    from pickwell_functions.admin.main import handler

    return handler(event, None)


class AdminWorkers:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def handle(self, event: dict[str, Any]) -> dict[str, Any]:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(
                _WORKERS, multiprocessing.get_context("spawn"), _live_as_long_as_the_gateway
            )
        try:
            return await asyncio.wrap_future(self._pool.submit(_handle, event))
        except BrokenProcessPool:
            self._pool = None
            raise

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
