"""What one site can offer right now: its catalogue, model and rankings, lined up by catalogue position."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pickwell.catalogue import Attribute
from pickwell.durations import DAY_SECONDS
from pickwell.errors import UnavailableError
from pickwell.live import LiveSite
from pickwell.ranking.published import Rankings
from pickwell.scoring.model import Client, Model, Scores
from pickwell.settings.site import Settings
from pickwell.site import Site
from pickwell.stock import Mask, Positions, Stock
from pickwell.versions import Loaded, Versions

T = TypeVar("T")

_CACHED_ATTRIBUTES = 256
_NEW_FOR_SECONDS = 30 * DAY_SECONDS
_ESTABLISHED_OWNERS = 10


class Members(NamedTuple):
    """Who belongs to an attribute. Hidden beats banned, banned beats pinned, and pinned beats learned."""

    mask: Mask
    admissible: Mask
    """Neither hidden nor banned: what exploration may show."""
    pinned: list[int]
    judged: Positions
    """The position of each item in the attribute's `Verdicts`; -1 where it has left the catalogue."""


def _members(stock: Stock, settings: Settings, rankings: Loaded[Rankings] | None, attribute: str) -> Members:
    choices = stock.catalogue.attributes.get(attribute, Attribute(attribute))
    # One spare cell takes the verdicts on items that have left the catalogue.
    mask, judged = np.zeros(len(stock) + 1, dtype=bool), np.zeros(0, dtype=np.intp)
    mask[stock.labelled.get(attribute, [])] = True
    if rankings:
        verdicts = rankings.value.verdicts(attribute)
        judged = stock.locate(verdicts.item_ids)
        if not settings.ranking.approve_members:
            mask[judged[verdicts.belongs]] = True
        mask[judged[verdicts.rejected]] = False
    mask[stock.known(choices.accepted + choices.pinned)] = True
    admissible = stock.visible.copy()
    admissible[stock.known(choices.banned)] = False
    pinned = [position for position in stock.known(choices.pinned) if admissible[position]]
    return Members(mask[:-1] & admissible, admissible, pinned, judged)


class StockedModel:
    """A model whose answers are given by catalogue position. Items that it does not know score 0."""

    def __init__(self, stock: Stock, loaded: Loaded[Model]) -> None:
        self.version, self.model, self.is_current = loaded
        self.positions = stock.locate(self.model.item_ids)
        in_stock = self.positions >= 0
        self._columns = np.zeros(len(stock), dtype=np.intp)
        self._columns[self.positions[in_stock]] = np.flatnonzero(in_stock)
        unknown = np.ones(len(stock), dtype=bool)
        unknown[self.positions[in_stock]] = False
        self._unknown = np.flatnonzero(unknown)
        self.popularity = self._by_position(self.model.popularity)
        # The first load of a catalogue is old stock, however recent.
        recent = stock.added > max(stock.added.min(initial=np.inf), time.time() - _NEW_FOR_SECONDS)
        is_new = recent & (self._by_position(self.model.owners) < _ESTABLISHED_OWNERS)
        self.new_items: Positions = np.flatnonzero(is_new | unknown)

    def _by_position(self, values: NDArray[Any]) -> NDArray[Any]:
        if not values.shape[-1]:
            return np.zeros((*values.shape[:-1], len(self._columns)), dtype=np.float32)
        aligned = values.take(self._columns, axis=-1)
        if len(self._unknown):
            aligned[..., self._unknown] = 0
        return aligned

    def score(self, clients: Sequence[Client], *, explain: bool = False) -> Scores:
        values, informed, shares = self.model.score(clients, explain=explain)
        if shares:
            shares = {name: self._by_position(share) for name, share in shares.items()}
        return Scores(self._by_position(values), informed, shares)


class Shelf:
    def __init__(
        self,
        stock: Stock,
        settings: Settings,
        model: StockedModel | None,
        rankings: Loaded[Rankings] | None,
        model_fallback: str | None = None,
        rankings_fallback: str | None = None,
    ) -> None:
        """Each `fallback` says why that part is missing or stale."""
        self.stock, self.settings, self.model, self.rankings = stock, settings, model, rankings
        self.model_version = model.version if model else None
        self.model_fallback, self.rankings_fallback = model_fallback, rankings_fallback
        self.members = lru_cache(_CACHED_ATTRIBUTES)(partial(_members, stock, settings, rankings))

    def with_model(self, model: Loaded[Model]) -> "Shelf":
        stocked = StockedModel(self.stock, model)
        return Shelf(self.stock, self.settings, stocked, self.rankings, None, self.rankings_fallback)

    def with_rankings(self, rankings: Loaded[Rankings] | None) -> "Shelf":
        return Shelf(self.stock, self.settings, self.model, rankings, self.model_fallback)

    def eligible(self, attribute: str | None = None, without: Iterable[str] = (), *, exploring: bool = False) -> Mask:
        """What a list may show, from whatever source. The caller may change the mask."""
        if attribute is None:
            allowed = self.stock.visible.copy()
        else:
            members = self.members(attribute)
            allowed = (members.admissible if exploring else members.mask).copy()
        for position in self.stock.known(without):
            allowed[position] = False
        return allowed


def follow_model(site: Site) -> Callable[[], Loaded[Model] | None]:
    return Versions(site, "models").follow(Model)


def follow_rankings(site: Site) -> Callable[[], Loaded[Rankings] | None]:
    return Versions(site, "rankings").follow(Rankings)


def _published(
    live: LiveSite, follow: Callable[[Site], Callable[[], Loaded[T] | None]], reasons: tuple[str, str, str]
) -> tuple[Loaded[T] | None, str | None]:
    missing, unavailable, stale = reasons
    try:
        loaded = live.watch(follow)
    except UnavailableError:
        return None, unavailable
    return loaded, missing if loaded is None else None if loaded.is_current else stale


def current_shelf(live: LiveSite) -> Shelf:
    """Take it once a request, so that all of an answer comes from one state."""
    stock = live.derive(Stock, live.catalogue)
    model, model_fallback = _published(live, follow_model, ("no_model", "model_unavailable", "stale_model"))
    rankings, rankings_fallback = _published(
        live, follow_rankings, ("no_rankings", "rankings_unavailable", "stale_rankings")
    )
    stocked = live.derive(StockedModel, stock, model) if model else None
    return live.derive(Shelf, stock, live.settings, stocked, rankings, model_fallback, rankings_fallback)
