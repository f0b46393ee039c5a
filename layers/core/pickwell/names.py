"""Names of columns and features, as files and requests spell them."""

import re
import unicodedata
from functools import lru_cache

_SEPARATING = re.compile(r"[\s_\-./:()\[\]\ufeff]+")


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    """`Geo City`, `GEO_CITY` and ` geo-city ` are all `geo_city`. Never for IDs, which are opaque."""
    return _SEPARATING.sub("_", unicodedata.normalize("NFC", text).lower()).strip("_")
