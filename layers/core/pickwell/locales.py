"""Locale tags as people and browsers spell them."""

import re
from functools import lru_cache

_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")


@lru_cache(maxsize=4096)
def locale_chain(locale: str) -> tuple[str, ...]:
    """The locale in lower case, then each wider one: `de_AT` gives `de-at`, `de`.

    Sites also put other things there, such as a country's name. Those have no wider form.
    """
    tag = locale.strip().lower().replace("_", "-")
    if not _TAG.fullmatch(tag):
        return (tag,) if tag else ()
    parts = tag.split("-")
    return tuple("-".join(parts[:length]) for length in range(len(parts), 0, -1))
