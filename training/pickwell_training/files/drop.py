"""Imports the files that a site's own systems, or the panel, leave under `drop/SITE/KIND/`."""

import secrets
import time
from dataclasses import replace
from pathlib import PurePosixPath

from pydantic import BaseModel

from pickwell.documents import Document, model_document
from pickwell.durations import DAY_SECONDS
from pickwell.errors import InvalidInputError, TooLargeError
from pickwell.jobs import recorded
from pickwell.site import Site
from pickwell.storage.ports import BlobInfo
from pickwell_training.events.workspace import open_workspace
from pickwell_training.files.importing import import_file
from pickwell_training.files.options import ImportOptions, Kind
from pickwell_training.files.problems import without_values
from pickwell_training.files.report import Changes, ImportReport
from pickwell_training.files.source import check_size

_FORMAT = 1
_RESULTS_KEPT = 200
_REFUSED_KEPT_SECONDS = 7 * DAY_SECONDS
_NOT_DATA = ("_", ".")  # Spark's markers, and files that are still being written.


class DropResult(BaseModel):
    file: str
    """Its key under the site's prefix."""
    etag: str
    time: float
    changes: Changes | None = None
    """None if the file was refused."""
    message: str = ""
    notes: list[str] = []


class DropHistory(BaseModel):
    results: list[DropResult] = []
    """Newest first."""


class _Upload(BaseModel):
    options: ImportOptions | None = None


def drop_prefix(site: Site) -> str:
    return f"drop/{site.name}/"


def drop_history(site: Site) -> Document[DropHistory]:
    return model_document(site.store.blobs, site.path("imports.json"), _FORMAT, DropHistory).disposable()


def _upload_of(site: Site, key: str) -> Document[_Upload]:
    folder, _, name = key.rpartition("/")
    return model_document(site.store.blobs, f"{folder}/_{name}.options", _FORMAT, _Upload)


def leave_file(site: Site, kind: Kind, data: bytes, options: ImportOptions) -> str:
    """Leave a file for the next import job, which destroys it even if refused. Returns its name in the history."""
    name = f"{kind}/upload-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
    key = drop_prefix(site) + name
    _upload_of(site, key).write(_Upload(options=replace(options, dry_run=False, rejects_file=None)))
    site.store.blobs.put(key, data)
    return name


def dropped_bytes(site: Site) -> int:
    return sum(blob.size for blob in _waiting(site))


def import_dropped(site: Site) -> list[DropResult]:
    """Import and destroy each dropped file. A refused one stays a week to be corrected, and fails the job."""
    waiting = _waiting(site)
    if not waiting:
        site.store.blobs.purge_history(drop_prefix(site))  # A run may have died between deleting and purging.
        return []
    with recorded(site, "import") as job:
        results = [result for blob in waiting if (result := _take(site, blob))]
        site.store.blobs.purge_history(drop_prefix(site))
        refused = [result for result in results if result.changes is None]
        job.message = f"imported {len(results) - len(refused):,} of {len(results):,} files"
        if refused:
            raise InvalidInputError(f"{job.message}; {refused[0].file}: {refused[0].message}")
    return results


def _waiting(site: Site) -> list[BlobInfo]:
    """The catalogue before what refers to it, and within a kind the oldest first, so that the newest stands."""
    prefix, places = drop_prefix(site), {kind.value: place for place, kind in enumerate(Kind)}
    found = [(blob, blob.key.removeprefix(prefix).split("/")) for blob in site.store.blobs.list(prefix)]
    found.sort(key=lambda pair: (places.get(pair[1][0], len(places)), pair[0].modified, pair[0].key))
    return [blob for blob, parts in found if all(part and not part.startswith(_NOT_DATA) for part in parts)]


def _take(site: Site, blob: BlobInfo) -> DropResult | None:
    blobs, upload = site.store.blobs, _upload_of(site, blob.key)
    stated = upload.read().options
    result = DropResult(file=blob.key.removeprefix(drop_prefix(site)), etag=blob.etag, time=time.time())
    try:
        if (report := _import(site, blob, PurePosixPath(result.file), stated)) is None:
            return None
        skipped = [f"line {reject.line}: {reject.cause}" for reject in report.first_rejects]
        result.changes, result.message = report.changes, report.summary()
        result.notes = [without_values(note) for note in (*report.notes, *skipped)]
    except (InvalidInputError, TooLargeError) as error:
        result.message = without_values(str(error))
    _remember(site, result)
    done = result.changes or stated or result.time - blob.modified > _REFUSED_KEPT_SECONDS
    # A file that was overwritten meanwhile is a new one, and waits for the next run.
    if done and any((now.key, now.etag) == (blob.key, blob.etag) for now in blobs.list(blob.key)):
        blobs.delete([blob.key, upload.key] if stated else [blob.key])
    return result


def _import(site: Site, blob: BlobInfo, name: PurePosixPath, stated: ImportOptions | None) -> ImportReport | None:
    """None if another run has taken the file."""
    folders = name.parent.parts
    if not folders or folders[0] not in list(Kind):
        raise InvalidInputError(f"a dropped file goes in one of the folders {', '.join(Kind)}")
    check_size(blob.size)
    options = stated or ImportOptions(replace="replace" in folders, skip_bad="skip-bad" in folders)
    # The file holds raw client IDs. The rank job clears a workspace that a killed process left behind.
    with open_workspace() as workspace:
        path = workspace.folder / "dropped"
        return import_file(site, Kind(folders[0]), path, options) if site.store.blobs.download(blob.key, path) else None


def _remember(site: Site, result: DropResult) -> None:
    def add(history: DropHistory) -> DropHistory:
        # A refused file is tried on every run, and should not crowd out the rest.
        others = [old for old in history.results if old.changes or (old.file, old.etag) != (result.file, result.etag)]
        return DropHistory(results=[result, *others][:_RESULTS_KEPT])

    drop_history(site).update(add)
