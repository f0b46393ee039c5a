"""A shelf as one version of the rankings numbers it, so that a cursor outlives changes to both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pickwell.errors import InvalidInputError
from pickwell.live import LiveSite
from pickwell.ranking.cursor import Policy
from pickwell.ranking.published import Rankings
from pickwell.shelf import Shelf
from pickwell.site import Site
from pickwell.stock import Positions
from pickwell.versions import Loaded, Versions

_VERSIONS_HELD = 2
_LINEUPS_HELD = 6


@dataclass(frozen=True)
class Lineup:
    shelf: Shelf
    rankings: Rankings | None
    positions: Positions
    """By number: the version's items, then those added since. -1 where an item has left the catalogue."""
    numbers: Positions
    """The reverse: by catalogue position."""

    @classmethod
    def of(cls, shelf: Shelf) -> "Lineup":
        rankings = shelf.rankings.value if shelf.rankings else None
        ranked = shelf.stock.locate(rankings.manifest.item_ids if rankings else ())
        numbers = np.full(len(shelf.stock) + 1, -1, dtype=np.intp)
        numbers[ranked] = np.arange(len(ranked))
        added = np.flatnonzero(numbers[:-1] < 0)
        numbers[added] = len(ranked) + np.arange(len(added))
        return cls(shelf, rankings, np.concatenate([ranked, added]), numbers[:-1])


def _earlier_versions(site: Site) -> Callable[[str], Rankings]:
    versions = Versions(site, "rankings")

    @lru_cache(_VERSIONS_HELD)
    def load(version: str) -> Rankings:
        # A cursor comes from outside, so only a name that the pointer lists is used to reach storage.
        if all(release.version != version for release in versions.pointer.read().releases):
            raise InvalidInputError("cursor: it has expired; start again from the first page")
        return versions.load(version, Rankings)

    return load


def _lineups(shelf: Shelf, load_earlier: Callable[[str], Rankings]) -> Callable[[str | None, Policy], Lineup]:
    @lru_cache(_LINEUPS_HELD)
    def build(version: str | None, policy: Policy) -> Lineup:
        current = shelf.rankings
        if version is None or policy == "editors":
            return Lineup.of(shelf.with_rankings(None))
        rankings = current.value if current and current.version == version else load_earlier(version)
        if current and rankings is current.value and rankings.preset == policy:
            return Lineup.of(shelf)
        return Lineup.of(shelf.with_rankings(Loaded(version, rankings.under(policy))))

    return build


def lineup_for(live: LiveSite, shelf: Shelf, version: str | None, policy: Policy) -> Lineup:
    return live.derive(_lineups, shelf, live.derive(_earlier_versions, live.site))(version, policy)
