"""Trains the masked network: shown a client's features and a random part of their items, it names the rest."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pickwell.scoring.cohort import Floats, Indices
from pickwell.scoring.encoding import FIRST_SLOT
from pickwell.settings.training import TrainingSettings
from pickwell_training.fitting.tables import ScorerArrays
from pickwell_training.fitting.training_set import Fit, NotEnoughDataError, TrainingSet

_MIN_CLIENTS = 1000
_SMALL_CATALOGUE = 500
_BATCH = 256
_EPOCHS = 60
_SIZE_CLASSES = 8
_MOST_STEPS = 4000
_MOST_OUTPUTS = 2_000_000  # Steps times items, which is what training time follows in a large catalogue.
_SHOW_NONE, _SHOW_ONE = 0.2, 0.3
# Requests often bring no features, or only a locale, so some clients have some or all of theirs hidden.
_HIDDEN_FEATURE_SHARES = np.array([1, 1, 0.8, 0.4, *[0] * 20])


def options(data: TrainingSet, settings: TrainingSettings) -> list[Fit]:
    if data.owned.shape[0] < _MIN_CLIENTS:
        raise NotEnoughDataError(f"it needs {_MIN_CLIENTS:,} clients to learn from")
    cautious = partial(fit, hidden=256, rate=0.006, decay=0.1, dropout=0.45)
    # A large catalogue has fewer steps for each item, so it may need bolder ones.
    bold = partial(fit, hidden=192, rate=0.015, decay=0.03, dropout=0.2)
    return [cautious] if data.head <= _SMALL_CATALOGUE else [bold, cautious]


class _Batch(NamedTuple):
    inputs: "csr_array[np.float32]"  # Columns: items, then slots, then size classes.
    shown: tuple[Indices, Indices]
    hidden: tuple[Indices, Indices]
    targets: Floats  # The weight of each hidden item.


def fit(data: TrainingSet, *, hidden: int, rate: float, decay: float, dropout: float) -> ScorerArrays:
    rng = np.random.default_rng(0)
    head, clients = data.head, data.owned.shape[0]
    first_size = head + 1 + data.encoder.slot_count
    embeddings = rng.standard_normal((first_size + _SIZE_CLASSES, hidden), np.float32) * np.float32(0.03)
    embeddings[head : head + 1 + FIRST_SLOT] = 0  # Items past the head, and missing features.
    embeddings[:head][data.owners[:head] == 0] = 0
    output = rng.standard_normal((hidden, head), np.float32) * np.float32(0.03)
    output_bias = np.log((data.owners[:head] + 0.5) / data.clients).astype(np.float32)
    optimisers = [_Adam(embeddings, decay), _Adam(output, decay), _Adam(output_bias, 0)]

    # Drawing each client's dropout mask from a stock is much quicker than making it afresh.
    kept_units = (rng.random((8 * _BATCH, hidden)) >= dropout) * np.float32(1 / (1 - dropout))
    steps = min(_EPOCHS * clients // _BATCH, _MOST_STEPS, _MOST_OUTPUTS // head)
    for step in range(steps):
        batch = _masked_batch(data, rng.integers(clients, size=_BATCH), rng)
        units = batch.inputs @ embeddings
        gate = (units > 0) * kept_units[rng.integers(len(kept_units), size=_BATCH)]
        units *= gate
        errors = _softmax_errors(units @ output + output_bias, batch)
        gradients = batch.inputs.T @ (errors @ output.T * gate), units.T @ errors, errors.sum(axis=0)
        step_size = rate * min((step + 1) / 20, 1 - step / steps)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.step(gradient, step_size)
    return {
        "items": embeddings[: head + 1],
        "slots": embeddings[head + 1 : first_size],
        "sizes": embeddings[first_size:],
        "output": output,
        "output_bias": output_bias,
    }


def _masked_batch(data: TrainingSet, clients: Indices, rng: np.random.Generator) -> _Batch:
    owned, head = data.owned[clients], data.head
    lengths = np.diff(owned.indptr)
    rows, items = np.arange(_BATCH).repeat(lengths), owned.indices.astype(np.intp)
    kind = rng.random(_BATCH)
    some = 1 + (rng.random(_BATCH) * (lengths - 1)).astype(np.intp)
    show = np.minimum(np.select([kind < _SHOW_NONE, kind < _SHOW_NONE + _SHOW_ONE], [0, 1], some), lengths - 1)
    items = items[np.argsort(rows + rng.random(len(rows)))]
    is_shown = np.arange(len(rows)) - owned.indptr[rows] < show[rows]
    shown, hidden = is_shown & (items < head), ~is_shown & (items < head)

    slots = data.slots[clients]
    told = rng.random(slots.shape) >= rng.choice(_HIDDEN_FEATURE_SHARES, (_BATCH, 1))
    slot_rows, slot_columns = np.nonzero(told & (slots >= FIRST_SLOT))
    first_size = head + 1 + data.encoder.slot_count
    size_classes = np.minimum(np.frexp(show)[1], _SIZE_CLASSES - 1)  # The exponent is the bit length.
    values = np.concatenate([show[rows[shown]] ** -0.5, np.ones(len(slot_rows) + _BATCH)], dtype=np.float32)
    cells = (
        np.concatenate([rows[shown], slot_rows, np.arange(_BATCH)]),
        np.concatenate([items[shown], head + 1 + slots[slot_rows, slot_columns], first_size + size_classes]),
    )
    return _Batch(
        csr_array((values, cells), shape=(_BATCH, first_size + _SIZE_CLASSES)),
        (rows[shown], items[shown]),
        (rows[hidden], items[hidden]),
        ((lengths - show)[rows[hidden]] ** -0.5).astype(np.float32),
    )


def _softmax_errors(logits: Floats, batch: _Batch) -> Floats:
    """The gradient of the cross-entropy, with shown items taken out of the softmax. Overwrites `logits`."""
    logits -= logits.max(axis=1, keepdims=True)
    errors = np.exp(np.maximum(logits, -40, out=logits), out=logits)
    errors[batch.shown] = 0
    mass = np.bincount(batch.hidden[0], batch.targets, _BATCH).astype(np.float32)
    errors *= (mass / (errors.sum(axis=1) + 1e-20))[:, None]
    errors[batch.hidden] -= batch.targets
    return errors


class _Adam:
    """Adam with decoupled weight decay, updating its parameters in place."""

    def __init__(self, parameters: Floats, decay: float) -> None:
        self._parameters, self._decay = parameters, decay
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)
        self._steps = 0

    def step(self, gradient: Floats, size: float) -> None:
        """Overwrites `gradient`."""
        self._steps += 1
        gradient += 1e-12  # Averages that decay to subnormal numbers are very slow.
        self._mean *= 0.9
        self._mean += gradient
        self._square *= 0.99
        self._square += np.square(gradient, out=gradient)
        update = np.sqrt(self._square, out=gradient)
        update += 1e-4
        np.divide(self._mean, update, out=update)
        update *= size * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._parameters *= 1 - size * self._decay
        self._parameters -= update
