"""Reading inbox objects into local Parquet files, with each line that is no sound record set aside."""

import hashlib
import logging
import secrets
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb
import orjson
from pydantic import TypeAdapter

from pickwell.documents import check_format
from pickwell.errors import NewerFormatError
from pickwell.storage.ports import Blobs
from pickwell.tracking.records import LATEST_TIME_MS, MAX_BATCH_EVENTS, MAX_POSITION, RECORD_FORMAT, Record
from pickwell_training.events.batches import batches
from pickwell_training.events.workspace import Workspace, copy_to_parquet, texts

SET_ASIDE = "set-aside/"
_READ_AT_ONCE_BYTES = 64 * 1024**2

_SHAPE = """{
    format: 'INTEGER', site: 'VARCHAR', id: 'VARCHAR', time: 'BIGINT', visitor: 'VARCHAR', client: 'VARCHAR',
    events: 'STRUCT(index USMALLINT, action VARCHAR, item_id VARCHAR, attribute VARCHAR, position INTEGER,
        list_id VARCHAR, locale VARCHAR, detail VARCHAR, visitor VARCHAR, client VARCHAR)[]'
}"""
# An event's ID is 63 bits of a hash of its batch's, plus its index. Any doubtful line fails the whole query.
_EVENTS = f"""
WITH record AS (
    SELECT site, md5_number_lower(id) >> 1 AS batch, epoch_ms(time) AS time, ('0x' || visitor)::UBIGINT AS visitor,
        client, events
    FROM read_json($1, format = 'newline_delimited', records = true, hive_partitioning = false, columns = {_SHAPE})
    WHERE if(
        format = {RECORD_FORMAT} AND list_contains($2::JSON::VARCHAR[], site)
            AND time BETWEEN 0 AND {LATEST_TIME_MS - 1}
            AND id IS NOT NULL AND length(visitor) = 16 AND events IS NOT NULL,
        true, error('unsound record'))
)
SELECT site, batch + event.index AS id, time, coalesce(('0x' || event.visitor)::UBIGINT, visitor) AS visitor,
    coalesce(event.client, client) AS client, event.action, event.item_id, event.attribute, event.position,
    event.list_id, event.locale, event.detail
FROM (SELECT * EXCLUDE (events), unnest(events) AS event FROM record)
WHERE if(
    event.index < {MAX_BATCH_EVENTS} AND event.action IS NOT NULL
        AND coalesce(event.position, 1) BETWEEN 1 AND {MAX_POSITION},
    true, error('unsound event'))
"""

logger = logging.getLogger(__name__)


class Arrivals(NamedTuple):
    files: list[Path]
    """Events, with a `site` column first."""
    set_aside: int


def read_inbox(space: Workspace, blobs: Blobs, sizes: Mapping[str, int], sites: Collection[str]) -> Arrivals:
    files, set_aside = [], 0
    for keys in batches(sizes, _READ_AT_ONCE_BYTES):
        copies = {key: space.folder / f"inbox-{number}" for number, key in enumerate(keys)}
        # An object that is gone was archived by another run.
        lines = [path for key, path in copies.items() if blobs.download(key, path)]
        if not lines:
            continue
        files.append(space.folder / f"arrivals-{secrets.token_hex(6)}")
        try:
            _convert(space, lines, sites, files[-1])
        except (duckdb.InvalidInputException, duckdb.DataError):
            set_aside += sum(_sift(blobs, path, sites) for path in lines)
            _convert(space, lines, sites, files[-1])
        for path in lines:
            path.unlink()
    return Arrivals(files, set_aside)


def _convert(space: Workspace, lines: Sequence[Path], sites: Collection[str], target: Path) -> None:
    copy_to_parquet(space.db, _EVENTS, target, [str(path) for path in lines], texts(sites))


def _sift(blobs: Blobs, path: Path, sites: Collection[str]) -> int:
    """Leave only sound records in the file, and return how many lines went aside."""
    records, reasons = TypeAdapter(Record), Counter[str]()
    sound, unsound = path.with_name("sound"), path.with_name("unsound")
    digest = hashlib.sha256()
    with path.open("rb") as source, sound.open("wb") as kept, unsound.open("wb") as aside:
        for line in filter(None, (line.strip() for line in source)):
            try:
                kept.write(orjson.dumps(_parse(records, line, sites)) + b"\n")
            except _UnsoundError as reason:
                reasons[str(reason)] += 1
                aside.write(line + b"\n")
                digest.update(line)
    sound.replace(path)
    if reasons:
        # Named by content, so that a run that is repeated sets nothing aside twice.
        key = f"{SET_ASIDE}{digest.hexdigest()[:24]}.jsonl"
        blobs.upload(key, unsound)
        logger.error("inbox lines were set aside in %s: %s", key, dict(reasons))
    return reasons.total()


class _UnsoundError(Exception):
    """Its message never quotes the line, which may hold a client key."""


def _parse(records: TypeAdapter[Record], line: bytes, sites: Collection[str]) -> Record:
    try:
        content = orjson.loads(line)
        check_format("an inbox record", content["format"], RECORD_FORMAT)
        record = records.validate_python(content)
    except NewerFormatError as error:
        raise _UnsoundError(str(error)) from None
    except (ValueError, LookupError, TypeError):
        raise _UnsoundError("corrupt") from None
    if record["site"] not in sites:
        raise _UnsoundError("unknown site")
    return record
