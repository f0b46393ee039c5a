"""CSV, with any usual separator."""

import csv
from collections.abc import Iterator
from itertools import islice

from pickwell.errors import InvalidInputError
from pickwell_training.files.layouts import Layout
from pickwell_training.files.options import Progress
from pickwell_training.files.problems import Reject
from pickwell_training.files.source import Text
from pickwell_training.files.table import HEADER_WITHIN_ROWS, Row, Table, find_header, from_rows, is_blank

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 100_000  # Under the csv module's limit for one field.


class _LooseQuotesError(Exception):
    """Tab-separated feeds often quote nothing, so that a quote mark is a character like any other."""


def read_delimited(text: Text, layout: Layout, progress: Progress) -> Table:
    sample = text.open().read(_SAMPLE_CHARACTERS).splitlines(keepends=True)
    separator = max(_SEPARATORS, key=lambda candidate: _fit(sample, candidate, layout))

    def read(*, quoted: bool) -> Table:
        table = Table("TSV" if separator == "\t" else "CSV", encoding=text.encoding, separator=separator)
        return from_rows(table, _rows(text, separator, table.broken, quoted=quoted), layout, progress)

    try:
        return read(quoted=True)
    except _LooseQuotesError:
        return read(quoted=False)


def _fit(sample: list[str], separator: str, layout: Layout) -> tuple[int, ...]:
    """The separator is the one under which a header appears."""
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows = [(0, cells) for cells in islice((cells for cells in reader if not is_blank(cells)), HEADER_WITHIN_ROWS)]
    if header := find_header(rows, layout):
        return (*header.fit, len(rows[header.row][1]))
    return 0, max((len(cells) for _, cells in rows[:1]), default=0)


def _rows(text: Text, separator: str, broken: list[Reject], *, quoted: bool) -> Iterator[Row]:
    reader = csv.reader(
        text.open(), delimiter=separator, quotechar='"' if quoted else None, skipinitialspace=True, strict=True
    )
    line = 1
    while True:
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = reader.line_num + 1
            return
        except csv.Error as error:
            if separator == "\t" and quoted:
                raise _LooseQuotesError from error
            if reader.line_num > line or "end of data" in str(error):
                # The rows that the quote swallowed can't be told apart, so there is no rest to take.
                raise InvalidInputError(f"line {line}: a quote opens here and is not properly closed") from error
            too_long = "field limit" in str(error)
            cause = "a value is too long" if too_long else "text follows a closing quote; double a quote inside a value"
            broken.append(Reject(line, cause))
            line = reader.line_num + 1
