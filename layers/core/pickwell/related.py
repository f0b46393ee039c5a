"""Items that go with one item."""

import numpy as np
from pydantic import BaseModel

from pickwell.listing import Identifier, Limit, Listing
from pickwell.selection import Selection, as_listing
from pickwell.shelf import Shelf


class RelatedQuery(BaseModel):
    item_id: Identifier
    limit: Limit = 10
    locale: Identifier | None = None


def related(shelf: Shelf, query: RelatedQuery) -> Listing:
    """What the item's owners also own; then popular items that share an attribute; then other popular items."""
    stock, model = shelf.stock, shelf.model
    selection = Selection(shelf.eligible(without=[query.item_id]), query.limit)
    item = stock.catalogue.items.get(query.item_id)
    if model:
        columns, scores = model.model.related(query.item_id)
        positions = model.positions[columns]
        selection.take(positions[positions >= 0].tolist(), "related", scores[positions >= 0].tolist())
    fallback = shelf.model_fallback or (None if selection.picks else "too_few_owners" if item else "unknown_item")
    popularity = model.popularity if model else np.zeros(len(stock))
    for attribute in item.attributes if item else ():
        selection.take_best(popularity, "attribute", among=shelf.members(attribute).mask)
    selection.take_best(popularity, "popularity" if model else "catalogue")
    return as_listing(stock, selection.picks, shelf.model_version, fallback, query.locale)
