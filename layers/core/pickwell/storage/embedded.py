"""The single-machine store: one folder, readable by its owner alone."""

from pathlib import Path

from pickwell.storage.folder import FolderBlobs, SpoolSink, disk_failures, locked
from pickwell.storage.ports import Store
from pickwell.storage.sqlite import SqliteRecords


def open_home(home: Path) -> Store:
    home = home.absolute()
    blobs, drafts, spool = home / "blobs", home / "drafts", home / "spool"
    records = SqliteRecords(home / "records.sqlite", durable=True)
    ephemeral = SqliteRecords(home / "ephemeral.sqlite", durable=False)
    with disk_failures():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite does not wait for its turn when two processes switch a new file to WAL mode.
        with locked(home):
            if not spool.exists():
                home.chmod(0o700)
                records.create()
                ephemeral.create()
            for folder in (blobs, drafts, spool):
                folder.mkdir(exist_ok=True)
    return Store(FolderBlobs(blobs, drafts), records, ephemeral, SpoolSink(spool, blobs))
