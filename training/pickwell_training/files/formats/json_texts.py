"""The values of a JSON Lines file, or of a JSON array, each with its line."""

import json
import re
from collections.abc import Iterator

from pickwell.errors import InvalidInputError, TooLargeError
from pickwell.limits import MAX_NESTING
from pickwell_training.files.source import Text

_NOT_DATA = ("//", "```")
_GAP = re.compile(r"(?:[\s,]|//[^\r\n]*|```[^\r\n]*)*+")
_PEEK = 4096
# An array of objects, or an object that is spread over lines.
_DOCUMENT = re.compile(r'\[\s*[{\]]|\{[ \t]*[\r\n]+[ \t]*"')


def _opening(text: Text) -> str:
    start = text.open().read(_PEEK)
    return start[_skip_gap(start, 0) :]


def _skip_gap(content: str, position: int) -> int:
    gap = _GAP.match(content, position)
    return gap.end() if gap else position


def looks_like_json(text: Text) -> bool:
    opening = _opening(text)
    return opening.startswith("{") or _DOCUMENT.match(opening) is not None


def json_texts(text: Text) -> Iterator[tuple[int, str]]:
    """Lines are not parsed here, so that a bad one spoils no other."""
    if _DOCUMENT.match(_opening(text)):
        yield from _document_values(text.open().read().replace("\r\n", "\n").replace("\r", "\n"))
        return
    for number, line in enumerate(text.open(), 1):
        if (value := line.strip()) and not value.startswith(_NOT_DATA):
            yield number, value.removesuffix(",")


def _document_values(content: str) -> Iterator[tuple[int, str]]:
    decoder = json.JSONDecoder(parse_int=str)
    line, counted, position, in_array = 1, 0, 0, False
    while (position := _skip_gap(content, position)) < len(content):
        if content[position] == "[]"[in_array]:
            position, in_array = position + 1, not in_array
            continue
        line, counted = line + content.count("\n", counted, position), position
        try:
            _, end = decoder.raw_decode(content, position)
        except json.JSONDecodeError as error:
            raise InvalidInputError(f"line {error.lineno}: not valid JSON: {error.msg}") from error
        except RecursionError as error:
            raise TooLargeError(f"line {line}: values nest at most {MAX_NESTING} deep") from error
        yield line, content[position:end]
        position = end
    if in_array:
        raise InvalidInputError(f"line {line}: the JSON array is never closed; the file may be cut short")
