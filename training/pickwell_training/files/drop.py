"""Imports the files that a site's own systems leave under `drop/SITE/KIND/`."""

import tempfile
import time
from pathlib import Path

from pydantic import BaseModel

from pickwell.documents import Document, model_document
from pickwell.errors import InvalidInputError, TooLargeError
from pickwell.jobs import recorded
from pickwell.site import Site
from pickwell.storage.ports import BlobInfo
from pickwell_training.files.importing import import_file
from pickwell_training.files.options import ImportOptions, Kind
from pickwell_training.files.problems import without_values
from pickwell_training.files.report import Changes
from pickwell_training.files.source import check_size

_FORMAT = 1
_RESULTS_KEPT = 200
_REPLACE_FOLDER = "replace/"
# Spark's and Hadoop's markers, and files that are still being written.
_NOT_DATA = ("_", ".")


class DropResult(BaseModel):
    file: str
    """Its key under the site's prefix."""
    etag: str
    time: float
    changes: Changes | None = None
    """None if the file was refused."""
    message: str
    notes: list[str] = []


class DropHistory(BaseModel):
    results: list[DropResult] = []
    """Newest first."""


def drop_prefix(site: Site) -> str:
    return f"drop/{site.name}/"


def drop_history(site: Site) -> Document[DropHistory]:
    return model_document(site.store.blobs, site.path("imports.json"), _FORMAT, DropHistory)


def import_dropped(site: Site) -> list[DropResult]:
    """Import and destroy each dropped file. A refused one stays to be corrected, and fails the job at the end."""
    prefix, blobs = drop_prefix(site), site.store.blobs
    waiting = [blob for blob in blobs.list(prefix) if _is_data(blob.key.removeprefix(prefix))]
    if not waiting:
        blobs.purge_history(prefix)  # A run may have died between deleting a file and purging it.
        return []
    with recorded(site, "import") as job:
        ordered = sorted(waiting, key=lambda blob: _order(blob, prefix))
        results = [result for blob in ordered if (result := _take(site, blob))]
        blobs.purge_history(prefix)
        refused = [result for result in results if result.changes is None]
        job.message = f"imported {len(results) - len(refused):,} of {len(results):,} dropped files"
        if refused:
            raise InvalidInputError(f"{job.message}; {refused[0].file}: {refused[0].message}")
    return results


def _is_data(name: str) -> bool:
    return all(part and not part.startswith(_NOT_DATA) for part in name.split("/"))


def _order(blob: BlobInfo, prefix: str) -> tuple[int, float, str]:
    """The catalogue before what refers to it, and within a kind the oldest first, so that the newest stands."""
    folder, kinds = blob.key.removeprefix(prefix).partition("/")[0], [kind.value for kind in Kind]
    return kinds.index(folder) if folder in kinds else len(kinds), blob.modified, blob.key


def _take(site: Site, blob: BlobInfo) -> DropResult | None:
    blobs = site.store.blobs
    name = blob.key.removeprefix(drop_prefix(site))
    folder, _, rest = name.partition("/")
    result = DropResult(file=name, etag=blob.etag, time=time.time(), message="")
    try:
        if folder not in list(Kind):
            raise InvalidInputError(f"a dropped file goes in one of the folders {', '.join(Kind)}")
        check_size(blob.size)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "dropped")
            if not blobs.download(blob.key, path):
                return None  # Another run took it.
            report = import_file(site, Kind(folder), path, ImportOptions(replace=rest.startswith(_REPLACE_FOLDER)))
        result.changes, result.message = report.changes, report.summary()
        result.notes = [without_values(note) for note in report.notes]
    except (InvalidInputError, TooLargeError) as error:
        result.message = without_values(str(error))
    _remember(site, result)
    # A file that was overwritten meanwhile is a new one, and waits for the next run.
    if result.changes and any((now.key, now.etag) == (blob.key, blob.etag) for now in blobs.list(blob.key)):
        blobs.delete([blob.key])
    return result


def _remember(site: Site, result: DropResult) -> None:
    def add(history: DropHistory) -> DropHistory:
        # A refused file is tried on every run, and should not crowd out the rest.
        others = [old for old in history.results if old.changes or (old.file, old.etag) != (result.file, result.etag)]
        return DropHistory(results=[result, *others][:_RESULTS_KEPT])

    drop_history(site).update(add)
