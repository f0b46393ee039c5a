"""Group commit: one wait for the disk, off the event loop, covers all the beacons of a few milliseconds."""

import asyncio

from pickwell.storage.folder import SpoolSink

_GATHERING_SECONDS = 0.004


class GroupCommit:
    def __init__(self, sink: SpoolSink) -> None:
        self._sink, self._seen = sink, sink.appends
        self._next: asyncio.Task[None] | None = None
        self._last_started = 0.0
        sink.syncs_each_append = False

    def has_new_appends(self) -> bool:
        """Since this was last asked."""
        seen, self._seen = self._seen, self._sink.appends
        return seen != self._seen

    async def durable(self) -> None:
        """Returns once all that was appended before the call is on disk."""
        if self._next is None:
            self._next = asyncio.create_task(self._sync())
        await asyncio.shield(self._next)

    async def _sync(self) -> None:
        loop = asyncio.get_running_loop()
        await asyncio.sleep(self._last_started + _GATHERING_SECONDS - loop.time())
        self._next, self._last_started = None, loop.time()
        await loop.run_in_executor(None, self._sink.sync)
