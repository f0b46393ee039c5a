"""What every scorer is fitted from, and the shape of a recipe for fitting one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pickwell.catalogue import Item
from pickwell.scoring.cohort import Floats, Indices
from pickwell.scoring.encoding import FIRST_SLOT, UNMATCHED, Encoder
from pickwell.scoring.manifest import Features
from pickwell.settings.training import TrainingSettings
from pickwell_training.fitting.summary import MOST_PAIRED_ITEMS, Summary
from pickwell_training.fitting.tables import ScorerArrays
from pickwell_training.fitting.tags import tag_matrix

_PAIRS_PER_BLOCK = 1 << 23


class NotEnoughDataError(Exception):
    """A scorer can't be fitted. The message says why, and training goes on without it."""


@dataclass(frozen=True)
class TrainingSet:
    """Items are in the model's order, most owned first."""

    items: Sequence[Item]
    features: Features
    encoder: Encoder
    clients: int
    owners: NDArray[np.int64]
    pairs: NDArray[np.int32] | None
    locale_items: Counter[tuple[str, int]]
    # The rest describes the sampled clients, a row each, in random order.
    owned: "csr_array[np.float32]"
    slots: Indices
    numbers: Floats

    @classmethod
    def of(cls, summary: Summary, catalogue: Sequence[Item], order: Indices, features: Features) -> "TrainingSet":
        """`order` lists the catalogue's positions in the model's order."""
        counts, sample = summary
        items = [catalogue[position] for position in order]
        encoder = Encoder([item.item_id for item in items], features)
        rank = np.argsort(order).tolist()
        rows = len(sample.features)
        slots = np.empty((rows, len(features.categorical) + len(features.continuous)), np.intp)
        numbers = np.empty((rows, len(features.continuous)), np.float32)
        for row, values in enumerate(sample.features):
            slots[row], numbers[row] = encoder.describe(values)
        slots[slots == UNMATCHED] = 0  # Too few clients share these values to learn from, even pooled.
        return cls(
            items,
            features,
            encoder,
            counts.clients,
            counts.owners[order],
            None if counts.pairs is None else counts.pairs[np.ix_(order, order)],
            Counter({(locale, rank[item]): clients for (locale, item), clients in counts.locale_items.items()}),
            sample.owned[:, order].sorted_indices(),
            slots,
            numbers,
        )

    @cached_property
    def head(self) -> int:
        """How many of the most owned items the costly scorers cover."""
        return min(int(self.owners.nonzero()[0].max(initial=-1)) + 1, MOST_PAIRED_ITEMS)

    @cached_property
    def described(self) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.slots.max(axis=1, initial=0) >= FIRST_SLOT
        return found

    @cached_property
    def paired_owners(self) -> NDArray[Any]:
        """Owners of each item, among the clients that pairs were counted from."""
        return self.owners if self.pairs is not None else np.bincount(self.owned.indices, minlength=len(self.items))

    @cached_property
    def item_tags(self) -> "csr_array[np.float32]":
        return tag_matrix(self.items)

    def require_pairs(self) -> None:
        if np.diff(self.owned.indptr).max(initial=0) < 2:
            raise NotEnoughDataError("no client owns two items")

    def require_features(self) -> None:
        if not self.described.any():
            raise NotEnoughDataError("clients have no feature that enough of them share")

    def head_pairs(self) -> Floats:
        if self.pairs is not None:
            return self.pairs[: self.head, : self.head].astype(np.float32)
        owned = self.owned[:, : self.head]
        return (owned.T @ owned).toarray()

    def pair_rows(self) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
        """For each item: its index, the other items owned with it, and how many clients own each pair."""
        step = max(1, _PAIRS_PER_BLOCK // max(len(self.items), 1))
        by_item = self.owned.T.tocsr() if self.pairs is None else csr_array(self.pairs)
        for first in range(0, len(self.items), step):
            block: Any = by_item[first : first + step]
            if self.pairs is None:
                block = block @ self.owned
            for item, (start, end) in enumerate(zip(block.indptr, block.indptr[1:], strict=False), start=first):
                others = block.indices[start:end] != item
                yield item, block.indices[start:end][others], block.data[start:end][others]


Fit = partial[ScorerArrays]
"""Takes a TrainingSet. Its keyword arguments are the options that tuning chooses between."""

Recipe = Callable[[TrainingSet, TrainingSettings], Sequence[Fit]]
"""Lists the ways to fit a scorer, the safest first."""
