"""The one way in: any file that Pickwell reads becomes a table. Content decides the format, not the name."""

from pathlib import Path

from pickwell.errors import InvalidInputError
from pickwell_training.files.formats.delimited import read_delimited
from pickwell_training.files.formats.json_records import read_json
from pickwell_training.files.formats.json_texts import looks_like_json
from pickwell_training.files.formats.merchant import looks_like_xml, read_feed
from pickwell_training.files.layouts import Layout, column_name
from pickwell_training.files.options import ImportOptions, Progress
from pickwell_training.files.source import decode, read_bytes
from pickwell_training.files.table import Table

_PARQUET = b"PAR1"
_ZIP = b"PK\x03\x04"
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_table(path: Path, layout: Layout, options: ImportOptions, progress: Progress) -> Table:
    progress.begin("Reading")
    table = _parse(read_bytes(path), layout, options, progress)
    for heading, value in options.where.items():
        _keep_where(table, column_name(heading), value)
    return table


def _parse(data: bytes, layout: Layout, options: ImportOptions, progress: Progress) -> Table:
    # The binary formats' libraries take longer to load than a small text file takes to import.
    if data.startswith(_PARQUET):
        from pickwell_training.files.formats.parquet import read_parquet

        return read_parquet(data, layout, progress)
    if data.startswith(_ZIP):
        from pickwell_training.files.formats.workbook import read_workbook

        return read_workbook(data, options.sheet, layout, progress)
    if data.startswith(_OLD_OR_LOCKED_WORKBOOK):
        raise InvalidInputError("this is an .xls workbook, or one with a password; save it as .xlsx or CSV")
    text = decode(data, options.encoding)
    read = read_json if looks_like_json(text) else read_feed if looks_like_xml(text) else read_delimited
    table = read(text, layout, progress)
    if text.encoding == "cp1252" and not options.encoding:
        table.notes.append("The file was read as Windows-1252. If letters come out wrong, state its --encoding.")
    return table


def _keep_where(table: Table, wanted: str, value: str) -> None:
    names = {column_name(heading): name for name, heading in table.headings.items()}
    column = table.columns.get(names.get(wanted, wanted))
    if column is None:
        raise InvalidInputError(f"--where: the file has no column {wanted}")
    before, folded = len(table), value.strip().casefold()
    table.keep([(cell or "").strip().casefold() == folded for cell in column])
    table.notes.append(f"--where {wanted} left out {before - len(table):,} of {before:,} rows.")
