"""Names and values of columns and features, spelled alike whether a file or a request brings them."""

import re
import unicodedata
from functools import lru_cache

_SEPARATING = re.compile(r"[\s_\-./:()\[\]\ufeff]+")


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    """`Geo City`, `GEO_CITY` and ` geo-city ` are all `geo_city`. Never for IDs, which are opaque."""
    return _SEPARATING.sub("_", unicodedata.normalize("NFC", text).lower()).strip("_")


def plain_text(text: str) -> str:
    """One spelling for text that looks the same: accents composed, and no-break spaces as ordinary ones."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def plain_category(text: str) -> str:
    """A categorical feature's value. Spreadsheets write `TRUE` where JSON has `true`."""
    value = plain_text(text)
    return value.lower() if value.lower() in ("true", "false") else value
