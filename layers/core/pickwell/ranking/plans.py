"""Each policy's plan for an attribute: who leads, in what order, and whom the other slots explore.

A plan depends only on the lineup and the cursor's seed, and ignores what is hidden or banned, so every page of a
visit cuts the same order. `page` checks eligibility as it takes from it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pickwell.ranking.cursor import Cursor
from pickwell.ranking.lineup import Lineup
from pickwell.ranking.published import Numbers, Pairs
from pickwell.stock import Positions

ONE_IN_FIVE = 0.2
THESIS_LEADERS = 20

_LEAST_EXPLORING, _MOST_EXPLORING = 0.04, 0.28
_BLIND_EXPLORING = 0.4
_DOUBT_POWER = 0.6
_CONFIDENT = 0.8
_APPEAL_POWER = 2
_POOL, _SHORTLIST = 512, 50
_FOCUS = 8  # How fast the draw falls off below the shortlist.
_SETTLED_LEADERS, _SEEN_LEADERS, _AUDITIONS = 4, 20, 3


class Plan(NamedTuple):
    leaders: Positions
    """Catalogue positions."""
    turns: Positions
    """The turn of each leader. A cursor keeps the next turn, which stays valid as other leaders come and go."""
    explorers: Iterator[int]
    """Lineup numbers: every item once."""
    explore_share: float


def plan(lineup: Lineup, attribute: str, cursor: Cursor) -> Plan:
    members = lineup.shelf.members(attribute)
    rng = np.random.default_rng(cursor.seed)
    size = min(cursor.items, len(lineup.positions))
    walk = _Walk.at_random(size, rng)
    rankings, leaders = lineup.rankings, np.flatnonzero(members.mask)
    turns = lineup.numbers[leaders]
    if cursor.policy == "editors":
        return Plan(leaders, turns, iter(()), 0)

    if cursor.policy == "thesis":
        best = np.empty(0, dtype=np.intp)
        if rankings:
            scores = rankings.pairs(attribute).thesis_score
            rows = np.flatnonzero(scores > rankings.manifest.settings.thesis_cutoff)
            best = members.judged[rows[np.argsort(-scores[rows], kind="stable")[:THESIS_LEADERS]]]
        turns = _turns(lineup, leaders, best, np.arange(len(best)), walk)
        if attribute not in lineup.shelf.stock.labelled:
            leaders, turns = leaders[turns < len(best)], turns[turns < len(best)]
        return Plan(leaders, turns, walk.shuffled(rng), ONE_IN_FIVE)

    share = rankings.share(attribute) if rankings else None
    if rankings is None or share is None:
        return Plan(leaders, turns, walk.shuffled(rng), ONE_IN_FIVE)
    pairs = rankings.pairs(attribute)
    belongs = (pairs.labelled & ~pairs.rejected) | pairs.learned
    turns = _turns(lineup, leaders, members.judged, _with_auditions(pairs, belongs, rng))
    if not pairs.impressions.any():
        # Clicks can be compared without impressions only if every item is shown equally often.
        return Plan(leaders, turns, walk.shuffled(rng), _BLIND_EXPLORING)
    undiscovered = float(pairs.probability @ ~belongs) + share * (len(rankings.appeal) - len(belongs))
    doubt = undiscovered / max(undiscovered + float(pairs.probability @ belongs), 1e-9)
    if attribute not in lineup.shelf.stock.labelled:
        # A doubtful member waits among the explorers, where it is shown just enough to settle the doubt.
        doubtful = pairs.learned & (pairs.probability < _CONFIDENT)
        leading = ~np.isin(leaders, members.judged[doubtful])
        leaders, turns, belongs = leaders[leading], turns[leading], belongs & ~doubtful
    explorers = _by_promise(pairs, rankings.appeal, share, belongs, walk, rng)
    return Plan(leaders, turns, explorers, max(_MOST_EXPLORING * doubt**_DOUBT_POWER, _LEAST_EXPLORING))


def _turns(
    lineup: Lineup, members: Positions, first: Positions, first_turns: Positions, shuffle: "_Walk | None" = None
) -> Positions:
    """Members in `first` take the turns given. The rest follow, in the editors' order unless shuffled."""
    given = np.full(len(lineup.numbers) + 1, -1, dtype=np.intp)
    given[first] = first_turns
    later = lineup.numbers[members]
    if shuffle:
        later = np.where(later < shuffle.size, shuffle.at(later), later)
    return np.where(given[members] >= 0, given[members], later + 2 * len(first))


def _with_auditions(pairs: Pairs, belongs: NDArray[np.bool_], rng: np.random.Generator) -> Positions:
    """Turns by score, but a few members from beyond the first screen that may be as good are brought forward.

    Without this, a member that nobody scrolls to could never earn its way up.
    """
    turns = 2 * np.arange(len(belongs))
    rows = np.flatnonzero(belongs)
    seen, unseen = rows[_SETTLED_LEADERS:_SEEN_LEADERS], rows[_SEEN_LEADERS:]
    if len(unseen) and pairs.score[seen[0]] > 0:
        hopeful = unseen[pairs.upper[unseen] > pairs.score[seen[0]]]
        chosen = hopeful[np.argsort(rng.standard_exponential(len(hopeful)) / pairs.upper[hopeful])[:_AUDITIONS]]
        turns[chosen] = 2 * rng.permutation(seen)[: len(chosen)] - 1
    return turns


class _Walk(NamedTuple):
    """Every number below `size` once, in strides: a permutation whose start costs nothing in a large catalogue."""

    size: int
    start: int
    stride: int

    @classmethod
    def at_random(cls, size: int, rng: np.random.Generator) -> "_Walk":
        start, stride = (int(draw * size) for draw in rng.random(2))
        while size and math.gcd(stride, size) != 1:
            stride += 1
        return cls(size, start, stride)

    def at(self, steps: Positions) -> Positions:
        return (self.start + self.stride * steps) % max(self.size, 1)

    def steps(self, first: int = 0) -> Positions:
        return self.at(np.arange(first, min(first + _POOL, self.size)))

    def after(self, pool: list[int]) -> Iterator[int]:
        """The pool, which holds the first steps, then all that it lacks."""
        yield from pool
        drawn = set(pool)
        for first in range(_POOL, self.size, _POOL):
            yield from (number for number in self.steps(first).tolist() if number not in drawn)

    def shuffled(self, rng: np.random.Generator) -> Iterator[int]:
        return self.after(rng.permutation(self.steps()).tolist())


def _by_promise(
    pairs: Pairs, appeal: Numbers, share: float, belongs: NDArray[np.bool_], walk: _Walk, rng: np.random.Generator
) -> Iterator[int]:
    """A weighted draw that favours the items likeliest to belong and be wanted. Being ignored lowers the weight."""
    chance = np.full(max(walk.size, len(appeal)), share, dtype=np.float32)
    chance[pairs.item] = np.where(belongs | pairs.removed, 0, pairs.probability)
    likely = pairs.item[chance[pairs.item] > share]
    if len(likely) > _POOL:
        likely = likely[np.argpartition(-chance[likely], _POOL)[:_POOL]]
    sampled = walk.steps()
    pool = np.concatenate([likely, np.setdiff1d(sampled, likely, assume_unique=True)])
    if not len(pool):
        return iter(())
    wanted = np.where(pool < len(appeal), appeal.take(pool, mode="clip") if len(appeal) else 1, 1).astype(float)
    promise = chance[pool] * wanted**_APPEAL_POWER + 1e-9
    rank = min(len(pool) // 10, _SHORTLIST)
    # About the showings that it takes for an ignored item to drop off the shortlist. Any more would be wasted.
    showings = np.log1p((promise / -np.partition(-promise, rank)[rank]) ** _FOCUS) / wanted
    return walk.after(pool[np.argsort(rng.standard_exponential(len(pool)) / showings)].tolist())
