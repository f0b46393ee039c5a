"""A page of an attribute's ranking. HTTP, the panel and experiments all come through here."""

import secrets

from pydantic import BaseModel, Field

from pickwell.listing import Identifier, Limit, Listing
from pickwell.live import LiveSite
from pickwell.ranking.cursor import MAX_CURSOR_LENGTH, Cursor, Policy, checksum, decode_cursor
from pickwell.ranking.filling import fill_page
from pickwell.ranking.lineup import lineup_for
from pickwell.ranking.published import Numbers
from pickwell.selection import as_listing
from pickwell.shelf import Shelf, current_shelf
from pickwell.viewers import Viewer, look_up, viewer


class RankingQuery(BaseModel):
    attribute: Identifier
    limit: Limit = 25
    cursor: str | None = Field(default=None, max_length=MAX_CURSOR_LENGTH, description="From the page before.")
    client: Identifier | None = Field(default=None, description="A client key: members come in that client's order.")
    locale: Identifier | None = None


def ranking_page(
    live: LiveSite, query: RankingQuery, policy: Policy | None = None, visitor: Viewer | None = None
) -> Listing:
    """`policy` overrides the site's preset. A caller that has looked the client up passes `visitor`."""
    shelf = current_shelf(live)
    shelf.stock.catalogue.attribute(query.attribute)
    if query.cursor:
        cursor = decode_cursor(query.cursor, query.attribute)
        lineup = lineup_for(live, shelf, cursor.version, cursor.policy)
    else:
        policy = policy or (shelf.rankings.value.preset if shelf.rankings else shelf.settings.ranking.preset)
        version = shelf.rankings.version if shelf.rankings and policy != "editors" else None
        lineup = lineup_for(live, shelf, version, policy)
        cursor = Cursor(checksum(query.attribute), version, policy, secrets.randbits(32), len(lineup.positions))
    visitor = visitor or viewer(look_up(live.site.profiles, [query.client])[0], query.locale)
    taste, fallback = _taste(shelf, visitor) if query.client and cursor.policy == "default" else (None, None)
    picks, has_more = fill_page(lineup, query.attribute, query.limit, cursor, taste)
    if cursor.policy != "editors":
        fallback = shelf.rankings_fallback or fallback
    listing = as_listing(shelf.stock, picks, cursor.version, fallback, visitor.locale)
    listing["cursor"] = cursor.encode() if has_more else None
    return listing


def _taste(shelf: Shelf, visitor: Viewer) -> tuple[Numbers | None, str | None]:
    """The model's score of every item for this visitor, or why there is none."""
    if visitor.lookup.profile is None or shelf.model is None:
        return None, visitor.lookup.fallback or shelf.model_fallback
    values, informed, _ = shelf.model.score([visitor.client])
    return (values[0], shelf.model_fallback) if informed[0] else (None, "nothing_known")
