"""What would move under other ranking settings. Nothing is saved."""

import heapq
import time
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, Field

from pickwell.live import LiveSite
from pickwell.ranking.published import Rankings
from pickwell.settings.ranking import RankingSettings
from pickwell.shelf import Shelf, current_shelf, follow_rankings
from pickwell.site import Site
from pickwell.stock import Stock
from pickwell.tracking.manifest import manifest_of
from pickwell.versions import Loaded
from pickwell_training.events.tallies import open_tallies
from pickwell_training.ranking.ranker import compute_rankings
from pickwell_training.ranking.standings import standings

_MOST_MOVES = 50
# Any one of these alone uses up the time that a page may spend on a preview.
_QUICK_EVENTS, _QUICK_ROWS, _QUICK_ATTRIBUTES = 400_000, 20_000, 500


class Move(BaseModel):
    attribute: str
    item_id: str
    title: str | None
    before: int | None
    """Its place among the members, from 1. None where it is not one."""
    after: int | None


class Preview(BaseModel):
    made: float = Field(default_factory=time.time)
    entered: int = 0
    left: int = 0
    moved: int = 0
    attributes: int = 0
    """How many would change at all."""
    moves: list[Move] = []
    """Those that visitors would notice most: a change near the top counts for more."""


def is_quick_to_preview(live: LiveSite) -> bool:
    shelf, events = current_shelf(live), sum(part.size for part in manifest_of(live.site).read().parts)
    rows = len(shelf.stock) + (len(shelf.rankings.value.all_pairs.item) if shelf.rankings else 0)
    return events / _QUICK_EVENTS + rows / _QUICK_ROWS + len(shelf.stock.catalogue.attributes) / _QUICK_ATTRIBUTES <= 1


def preview_settings(site: Site, proposed: RankingSettings) -> Preview:
    """Ranks the same tallies under the saved and the proposed settings, so it costs about two rank runs."""
    catalogue, settings, published = site.catalogue.read(), site.settings(), follow_rankings(site)()
    stock, shelves = Stock(catalogue), []
    with open_tallies(site) as db:
        for ranking in (settings.ranking, proposed):
            rankings = Rankings(*compute_rankings(db, catalogue, ranking, published.value if published else None))
            shelves.append(Shelf(stock, settings.model_copy(update={"ranking": ranking}), None, Loaded("", rankings)))

    preview = Preview()

    def changes() -> Iterator[tuple[float, str, int, int | None, int | None]]:
        for name in catalogue.attributes:
            before, after = (_places(shelf, name) for shelf in shelves)
            preview.attributes += before != after
            preview.entered += len(after.keys() - before.keys())
            preview.left += len(before.keys() - after.keys())
            for position in before | after:
                if (old := before.get(position)) != (new := after.get(position)):
                    preview.moved += bool(old and new)
                    yield abs(1 / (old or np.inf) - 1 / (new or np.inf)), name, position, old, new

    preview.moves = [
        Move(attribute=name, item_id=stock.items[at].item_id, title=stock.items[at].title, before=old, after=new)
        for _, name, at, old, new in heapq.nlargest(_MOST_MOVES, changes(), key=lambda change: change[0])
    ]
    return preview


def _places(shelf: Shelf, attribute: str) -> dict[int, int]:
    rows = standings(shelf, attribute)
    return {position: place for place, position in enumerate(rows.position[rows.member].tolist(), 1)}
