"""The rows of `pickwell export rankings`."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pickwell.shelf import Shelf, follow_rankings
from pickwell.site import Site
from pickwell.stock import Stock
from pickwell_training.ranking.standings import ranked_actions, standings

Cell = str | float | bool | None

_COLUMNS = ("attribute", "item_id", "score", "member", "status", "upper", "probability", "reward", "trials")


def ranking_rows(site: Site) -> Iterator[tuple[Cell, ...]]:
    """The header, then each attribute's items in the order of its pages. Votes have a column for each action."""
    shelf = Shelf(Stock(site.catalogue.read()), site.settings(), None, follow_rankings(site)())
    item_ids = np.array(list(shelf.stock.catalogue.items), dtype=object)
    yield (*_COLUMNS, "impressions", *(f"{action}_votes" for action in ranked_actions(shelf)))
    for attribute in shelf.stock.catalogue.attributes:
        rows = standings(shelf, attribute)
        score, upper, probability = np.array([rows.score, rows.upper, rows.probability], dtype=float).round(6)
        counts = np.array([rows.reward, rows.trials, rows.impressions, *rows.votes.T], dtype=float).round(3)
        chance = np.where(np.isnan(probability), np.array(None), probability)
        columns = [item_ids[rows.position], score, rows.member, rows.status, upper, chance, *counts]
        yield from zip(repeat(attribute), *(np.asarray(column).tolist() for column in columns))
