"""CSV that is safe to open in a spreadsheet, and that imports as it was."""

import csv
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from pickwell_training.files.values import as_spreadsheet_text, as_text


class Sheet(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


def _cell(value: object) -> str:
    return as_spreadsheet_text(value) if isinstance(value, str) else as_text(value)


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> int:
    """Returns the number of rows."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, header))
    count = 0
    for row in rows:
        writer.writerow(map(_cell, row))
        count += 1
    return count
