"""The lists that a model would serve for masked clients, and how good they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pickwell.listing import Listing
from pickwell.recommend import Ask, RecommendQuery, answer
from pickwell.shelf import Shelf
from pickwell.viewers import Lookup, viewer
from pickwell_training.evaluation.results import Estimate, Measures
from pickwell_training.fitting.masking import Query
from pickwell_training.fitting.metrics import LIST_LENGTH, calibrated_cllr, ndcg

Rows = NDArray[np.bool_]

FOLDS = 20
_STUDENT_95 = 2.093  # With one degree of freedom fewer than FOLDS.


def served_lists(shelf: Shelf, queries: Sequence[Query]) -> list[Listing]:
    request = RecommendQuery(limit=LIST_LENGTH)
    asks = [Ask(request, viewer(Lookup(), None, *query.client)) for query in queries]
    return list(answer(shelf, asks))


@dataclass(frozen=True)
class Questions:
    queries: Sequence[Query]
    folds: NDArray[np.intp]
    """For each query, a number below FOLDS. One client's queries share it, since they are not independent."""

    def estimate(self, statistic: Callable[[Rows], float], rows: Rows | None = None) -> Estimate:
        """A jackknife that leaves out one fold at a time, which suits means and pooled measures alike."""
        rows = np.ones(len(self.queries), dtype=bool) if rows is None else rows
        value = float(statistic(rows))
        without = [statistic(rest) if (rest := rows & (self.folds != fold)).any() else value for fold in range(FOLDS)]
        margin = _STUDENT_95 * float(np.sqrt((FOLDS - 1) * np.var(without)))
        return Estimate(value=value, low=value - margin, high=value + margin)

    def mean(self, values: NDArray[Any], rows: Rows | None = None) -> Estimate:
        return self.estimate(lambda chosen: values[chosen].mean(), rows)


class Answers:
    """Arrays are (queries, ranks). A short list is padded with misses at position -1."""

    def __init__(self, shelf: Shelf, questions: Questions, owners: NDArray[Any]) -> None:
        """`owners` counts each item's training clients, by catalogue position."""
        self._questions, self._visible = questions, max(int(shelf.stock.visible.sum()), 1)
        shape = len(questions.queries), LIST_LENGTH
        self._positions, self._scores, self._hits = np.full(shape, -1), np.zeros(shape), np.zeros(shape, dtype=bool)
        for row, (query, listing) in enumerate(
            zip(questions.queries, served_lists(shelf, questions.queries), strict=True)
        ):
            listed, hidden = [item["item_id"] for item in listing["items"]], set(query.hidden)
            self._positions[row, : len(listed)] = shelf.stock.known(listed)
            self._scores[row, : len(listed)] = [item["score"] for item in listing["items"]]
            self._hits[row, : len(listed)] = [item_id in hidden for item_id in listed]
        self._hidden = np.array([len(query.hidden) for query in questions.queries])
        self._filled = self._positions >= 0
        self._listed_owners = (owners[self._positions] * self._filled).sum(1) / self._filled.sum(1).clip(1)
        self._chosen_owners = np.array([owners[shelf.stock.known(query.hidden)].mean() for query in questions.queries])
        self.ndcg = ndcg(self._hits, self._hidden)

    def _cllr(self, rows: Rows) -> float:
        cells = self._filled & rows[:, None]
        return calibrated_cllr(self._scores[cells], self._hits[cells])

    def _coverage(self, rows: Rows) -> float:
        return np.count_nonzero(np.bincount(self._positions[self._filled & rows[:, None]])) / self._visible

    def _popularity_bias(self, rows: Rows) -> float:
        return float(self._listed_owners[rows].sum() / max(self._chosen_owners[rows].sum(), 1))

    def measures(self, rows: Rows) -> Measures:
        questions, found = self._questions, self._hits.sum(1)
        precisions = self._hits.cumsum(1) / np.arange(1, LIST_LENGTH + 1)
        return Measures(
            queries=int(rows.sum()),
            ndcg=questions.mean(self.ndcg, rows),
            recall=questions.mean(found / self._hidden, rows),
            precision=questions.mean(found / LIST_LENGTH, rows),
            map=questions.mean((precisions * self._hits).sum(1) / self._hidden.clip(max=LIST_LENGTH), rows),
            cllr=questions.estimate(self._cllr, rows),
            coverage=questions.estimate(self._coverage, rows),
            popularity_bias=questions.estimate(self._popularity_bias, rows),
        )
