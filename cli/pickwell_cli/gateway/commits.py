"""Group commit: one wait for the disk, off the event loop, covers all the beacons that came during the last one."""

import asyncio

from pickwell.storage.folder import SpoolSink


class GroupCommit:
    def __init__(self, sink: SpoolSink) -> None:
        self._sink, self._turn = sink, asyncio.Lock()
        self._synced = sink.appends
        sink.syncs_each_append = False

    @property
    def appends(self) -> int:
        return self._sink.appends

    async def durable(self) -> None:
        """Returns once all that was appended before the call is on disk."""
        wanted = self.appends
        async with self._turn:
            if self._synced < wanted:
                covered = self.appends
                await asyncio.get_running_loop().run_in_executor(None, self._sink.sync)
                self._synced = covered
