"""An attribute's published evidence, joined with what its editors have decided since."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pickwell.ranking.published import Flags, Numbers
from pickwell.ranking.wilson import weigh_votes, wilson_interval
from pickwell.shelf import Shelf
from pickwell.stock import Positions

# The first that applies is the reason why an item is, or is not, a member.
Status = Literal[
    "hidden", "banned", "pinned", "accepted", "rejected", "labelled", "removed", "learned", "waiting", "outside"
]


class Standings(NamedTuple):
    """A row for each item with evidence, a label or a decision: pins, then members, then the rest, by score."""

    position: Positions
    member: Flags
    status: NDArray[np.object_]
    score: Numbers
    upper: Numbers
    probability: Numbers  # NaN until the pair has been ranked.
    reward: Numbers
    trials: Numbers
    impressions: Numbers
    votes: Numbers  # (rows, actions)


def ranked_actions(shelf: Shelf) -> list[str]:
    return shelf.rankings.value.manifest.actions if shelf.rankings else list(shelf.settings.ranking.weights)


def standings(shelf: Shelf, attribute: str) -> Standings:
    stock, members = shelf.stock, shelf.members(attribute)
    choices, labelled = stock.catalogue.attribute(attribute), stock.labelled.get(attribute, [])
    pinned, banned, accepted = (stock.known(ids) for ids in (choices.pinned, choices.banned, choices.accepted))
    ranked = np.flatnonzero(members.judged >= 0)
    unranked = np.setdiff1d(np.array(labelled + pinned + banned + accepted, dtype=np.intp), members.judged)
    position = np.concatenate([members.judged[ranked], unranked])

    flags = np.zeros((3, len(position)), dtype=bool)
    numbers = np.zeros((6 + len(ranked_actions(shelf)), len(position)), dtype=np.float32)
    numbers[1], numbers[2] = 1, np.nan
    if shelf.rankings:
        flags[:, : len(ranked)], numbers[:, : len(ranked)] = (part[:, ranked] for part in _published(shelf, attribute))
    belongs, rejected, removed = flags

    member = members.mask[position]
    reasons: dict[Status, Flags] = {
        "hidden": ~stock.visible[position],
        "banned": np.isin(position, banned),
        "pinned": np.isin(position, pinned),
        "accepted": np.isin(position, accepted),
        "rejected": rejected & (has_label := np.isin(position, labelled)),
        "labelled": has_label,
        "removed": removed,
        "learned": member,
        "waiting": belongs,
        "outside": np.ones_like(member),
    }
    status = np.array(list(reasons), dtype=object)[np.argmax(list(reasons.values()), axis=0)]
    pin = np.full(len(position), len(members.pinned))
    for turn, pinned_position in enumerate(members.pinned):
        pin[position == pinned_position] = turn
    order = np.lexsort((position, -numbers[0], ~member, pin))
    score, upper, probability, reward, trials, impressions = numbers[:6, order]
    votes = numbers[6:, order].T
    return Standings(
        position[order], member[order], status[order], score, upper, probability, reward, trials, impressions, votes
    )


def _published(shelf: Shelf, attribute: str) -> tuple[Flags, Numbers]:
    assert shelf.rankings
    rankings = shelf.rankings.value
    pairs, verdicts = rankings.pairs(attribute), rankings.verdicts(attribute)
    upper, reward, trials, votes = pairs.upper, pairs.reward, pairs.trials, pairs.votes.T
    if rankings.preset == "thesis":
        weights, votes = rankings.manifest.settings.weights, pairs.raw.T
        reward, trials = weigh_votes(votes, np.array([weights[action] for action in rankings.manifest.actions]))
        upper = wilson_interval(reward, trials)[1]
    # A pair that was ranked with a label has lost it, if it is not called labelled first.
    flags = np.array([verdicts.belongs, verdicts.rejected, pairs.removed | pairs.labelled])
    return flags, np.array([verdicts.score, upper, pairs.probability, reward, trials, pairs.impressions, *votes])
