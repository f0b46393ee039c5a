"""Gives each band of clients, by how many items they own, its own weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pickwell.scoring.manifest import POPULARITY, Band
from pickwell.settings.training import TrainingSettings
from pickwell_training.fitting import cllr_search
from pickwell_training.fitting.stacking import Weights, equal_weights, never_losing, stack, totals
from pickwell_training.fitting.trials import Trials

MIN_TRIALS = 40
MIN_LOGGED_LISTS = 200
_BAND_STARTS = (0, 1, 2, 4, 16)
_MIN_TRIALS_TO_SPLIT = 300  # Owning nothing always has a band of its own; further bands need this many queries.


class Weighing(NamedTuple):
    min_items: int
    weights: Weights
    fitted_on: str

    def band(self, names: Sequence[str]) -> Band:
        used = {
            name: w.tolist() for name, w in zip(names, self.weights.T, strict=True) if w.any() or name == POPULARITY
        }
        return Band(min_items=self.min_items, weights=used, fitted_on=self.fitted_on)


def default_weighing(scorers: int) -> list[Weighing]:
    return [Weighing(0, equal_weights(scorers, terms=1), "defaults")]


def weigh(masked: Trials, logged: Trials | None, settings: TrainingSettings) -> list[Weighing]:
    scorers = masked.scores.shape[1]
    if settings.weighting == "cllr":
        return [Weighing(0, never_losing(cllr_search.search(masked), masked, range(1)), "masked clients")]
    starts = _band_starts(masked.owned_counts)
    weighings = []
    for band, start in enumerate(starts):
        trials = masked.take(_band_of(masked, starts) == band)
        weights, fitted_on = equal_weights(scorers), "defaults"
        if np.count_nonzero(trials.answerable) >= MIN_TRIALS:
            weights, fitted_on = stack(trials), "masked clients"
        if len(trials) >= MIN_TRIALS:
            weights = never_losing(weights, trials, range(scorers))
        installs = None if logged is None else logged.take((_band_of(logged, starts) == band) & logged.answerable)
        if installs is not None and len(installs) >= MIN_LOGGED_LISTS:
            weights, fitted_on = _with_ground_truth(weights, installs, trials), "logged installs"
        weighings.append(Weighing(start, weights, fitted_on))
    return weighings


def _with_ground_truth(weights: Weights, installs: Trials, masked: Trials) -> Weights:
    """Real installs take over from masked clients as their number grows.

    They only tell how to order what an earlier model chose to show, so masked clients still have a veto.
    """
    trust = len(installs) / (len(installs) + MIN_LOGGED_LISTS)
    weights = never_losing(trust * stack(installs) + (1 - trust) * weights, installs, range(weights.shape[1]))
    return never_losing(weights, masked, range(1)) if len(masked) else weights


def ensemble_ndcg(weighings: Sequence[Weighing], trials: Trials) -> NDArray[np.float64]:
    results = np.zeros(len(trials))
    bands = _band_of(trials, [weighing.min_items for weighing in weighings])
    for band, weighing in enumerate(weighings):
        within = trials.take(bands == band)
        results[bands == band] = within.ndcg(totals(within, weighing.weights))
    return results


def _band_starts(owned_counts: NDArray[np.intp]) -> list[int]:
    starts = list(_BAND_STARTS[:2])
    for start in _BAND_STARTS[2:]:
        below = np.count_nonzero((owned_counts >= starts[-1]) & (owned_counts < start))
        if min(below, np.count_nonzero(owned_counts >= start)) >= _MIN_TRIALS_TO_SPLIT:
            starts.append(start)
    return starts


def _band_of(trials: Trials, starts: Sequence[int]) -> NDArray[np.intp]:
    return np.searchsorted(starts, trials.owned_counts, side="right") - 1
