"""The one shape in which every list is answered, and the fields that requests for lists share."""

from typing import Annotated, NotRequired

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from pickwell.limits import MAX_ID_LENGTH, MAX_LIST_LENGTH


def _without_point(value: object) -> object:
    """JSON has one kind of number, and data frames write 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Identifier = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH), BeforeValidator(_without_point)]

# Fallbacks that mean something is broken. The others, such as `unknown_client`, are part of normal traffic.
FAULTS = frozenset(
    {"no_model", "model_unavailable", "stale_model", "profiles_unavailable", "rankings_unavailable", "stale_rankings"}
)


class ListedItem(TypedDict):
    item_id: str
    score: float
    source: str
    title: str | None
    url: NotRequired[str]
    image_url: NotRequired[str]
    price: NotRequired[float]
    explain: NotRequired[dict[str, float]]


class Listing(TypedDict):
    items: list[ListedItem]
    list_id: str
    version: str | None
    fallback: str | None
    cursor: NotRequired[str | None]
