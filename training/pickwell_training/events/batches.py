"""Cutting a sequence into runs of bounded weight."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")


def batches(weights: Mapping[T, int], limit: int) -> Iterator[list[T]]:
    """The keys in order, in runs that weigh at most `limit`. A heavier key makes a run by itself."""
    run: list[T] = []
    total = 0
    for key, weight in weights.items():
        if run and total + weight > limit:
            yield run
            run, total = [], 0
        run.append(key)
        total += weight
    if run:
        yield run
