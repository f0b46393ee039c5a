"""Fits each scorer in a few ways, and keeps the way that validates best."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pickwell.scoring.cohort import Scorer
from pickwell.scoring.manifest import POPULARITY
from pickwell.scoring.stack import SCORERS
from pickwell.settings.training import ScorerName, TrainingSettings
from pickwell_training.fitting import als, content, ease, locale, neighbours, network, regression, similarity
from pickwell_training.fitting.tables import ScorerArrays
from pickwell_training.fitting.training_set import Fit, NotEnoughDataError, Recipe, TrainingSet
from pickwell_training.fitting.trials import Exam

# The cheapest to tune come first, in case time runs out.
RECIPES: Mapping[ScorerName, Recipe] = {
    "locale": locale.options,
    "similarity": similarity.options,
    "regression": regression.options,
    "neighbours": neighbours.options,
    "ease": ease.options,
    "content": content.options,
    "network": network.options,
    "als": als.options,
}
_MIN_QUERIES_TO_TUNE = 600


class Tuned(NamedTuple):
    fits: dict[str, Fit]
    scorers: dict[str, Scorer]  # Popularity first.
    skipped: dict[str, str]


def popularity_arrays(data: TrainingSet) -> ScorerArrays:
    """Above zero for every item, owned or not."""
    return {"shares": ((data.owners + 0.5) / (data.clients + 1)).astype(np.float32)}


def tune(data: TrainingSet, exam: Exam | None, settings: TrainingSettings, progress: Callable[[str], None]) -> Tuned:
    """Every scorer is fitted at least once. Other options are tried while the time budget lasts."""
    deadline = time.monotonic() + settings.time_budget_seconds
    popularity = SCORERS[POPULARITY](popularity_arrays(data))
    tuned = Tuned({}, {POPULARITY: popularity}, {})
    for name, recipe in RECIPES.items():
        if name not in settings.scorers:
            continue
        progress(f"Fitting {name}")
        try:
            options, best = recipe(data, settings), -1.0
            for fit in options:
                scorer = SCORERS[name](fit(data))
                if exam is None or len(exam.queries) < _MIN_QUERIES_TO_TUNE or len(options) == 1:
                    tuned.fits[name], tuned.scorers[name] = fit, scorer
                    break
                if (result := _merit(scorer, popularity, exam)) > best:
                    tuned.fits[name], tuned.scorers[name], best = fit, scorer, result
                if time.monotonic() > deadline:
                    break
        except NotEnoughDataError as reason:
            tuned.skipped[name] = str(reason)
    return tuned


def _merit(scorer: Scorer, popularity: Scorer, exam: Exam) -> float:
    """In a stack a scorer can lean on popularity, so one that only imitates popularity must not win for that."""
    trials = exam.trials([popularity, scorer])
    blends = (trials.alone(1) + lean * trials.scores[:, 0] for lean in (0, 0.7))
    return max(exam.by_group(trials.ndcg(blend))["mean"] for blend in blends)
