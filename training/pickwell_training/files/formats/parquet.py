"""Parquet. It has no lines, so a row's number stands for one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from pickwell.errors import InvalidInputError
from pickwell_training.files.layouts import Layout
from pickwell_training.files.options import Progress
from pickwell_training.files.problems import Reject
from pickwell_training.files.source import check_size
from pickwell_training.files.table import Table, check_shape, from_records, from_rows
from pickwell_training.files.values import flattened

_FETCH_ROWS = 2048
_CASTS = {
    "FLOAT": "{0}::VARCHAR::DOUBLE",  # Or 0.1 would come back as 0.10000000149.
    "TIMESTAMP WITH TIME ZONE": "make_timestamp(epoch_us({0}))::VARCHAR || 'Z'",
}


def read_parquet(data: bytes, layout: Layout, progress: Progress) -> Table:
    table = Table("Parquet")
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={**offline}) as db:
        path = Path(folder, "table.parquet")
        path.write_bytes(data)
        try:
            rows = db.read_parquet(str(path))
            sizes = "SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata(?)"
            check_size(db.execute(sizes, [str(path)]).fetchall()[0][0])
            count = rows.aggregate("count(*)").fetchall()[0][0]
            check_shape(count, len(rows.columns))
            if not count:
                return from_rows(table, iter([(0, rows.columns)]), layout, progress)
            return from_records(table, _records(rows, table.broken), layout, progress)
        except duckdb.Error as error:
            raise InvalidInputError("the Parquet file is damaged, cut short or of a kind that can't be read") from error


def _records(rows: duckdb.DuckDBPyRelation, broken: list[Reject]) -> Iterator[tuple[int, dict[str, str]]]:
    names, size, number = rows.columns, 0, 0
    casts = (_CASTS.get(str(kind), "{0}").format(f"#{index}") for index, kind in enumerate(rows.types, 1))
    values = rows.select(", ".join(casts))
    while chunk := values.fetchmany(_FETCH_ROWS):
        for row in chunk:
            number += 1
            try:
                record = flattened(dict(zip(names, row, strict=True)))
            except ValueError as error:
                broken.append(Reject(number, str(error)))
                continue
            size += sum(map(len, record.values()))  # A dictionary page stores a repeated value only once.
            yield number, record
        check_size(size)
