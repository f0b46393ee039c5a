"""Ridge regression from one-hot features to owned items."""

from functools import partial

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array

from pickwell.scoring.encoding import FIRST_SLOT
from pickwell.settings.training import TrainingSettings
from pickwell_training.fitting.tables import ScorerArrays
from pickwell_training.fitting.training_set import Fit, TrainingSet


def options(data: TrainingSet, settings: TrainingSettings) -> list[Fit]:
    data.require_features()
    return [partial(fit, ridge=ridge) for ridge in (30, 150, 800)]


def fit(data: TrainingSet, *, ridge: float) -> ScorerArrays:
    """Fits the differences from the average client, so a feature that is missing has no effect."""
    rows, columns = np.nonzero(data.slots >= FIRST_SLOT)
    clients, slot_count = len(data.slots), data.encoder.slot_count
    one_hot = csr_array((np.ones(len(rows)), (rows, data.slots[rows, columns])), shape=(clients, slot_count))
    owned = data.owned[:, : data.head]
    average = owned.sum(axis=0) / clients
    gram = (one_hot.T @ one_hot).toarray() + ridge * np.eye(slot_count)
    excess = (one_hot.T @ owned).toarray() - np.outer(one_hot.sum(axis=0), average)
    effects = np.ascontiguousarray(solve(gram, excess, assume_a="pos"), np.float32)
    return {"effects": effects, "intercept": average.astype(np.float32)}
