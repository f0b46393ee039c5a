"""A simulated add-on marketplace with TAAR's eight telemetry features, as files to import."""

import csv
from pathlib import Path

import numpy as np

_TASTES = 20
_LOCALES = ("en-US", "de", "fr", "es-ES", "ru", "pt-BR", "pl", "it", "ja", "zh-CN", "en-GB")
_COUNTS = ("subsession_length", "bookmark_count", "tab_open_count", "total_uri", "unique_tlds")


def item_id(number):
    return f"addon{number}@example.org"


def simulate_clients(count, items, seed):
    """Each client's features and items. A hidden taste shapes both."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    liking = world.lognormal(0, 1.5, (_TASTES, items)) / np.arange(1, items + 1) ** 0.8
    liking = np.cumsum(liking, axis=1) / liking.sum(axis=1, keepdims=True)
    habits = world.normal(3, 0.7, (_TASTES, len(_COUNTS)))
    for taste in rng.integers(_TASTES, size=count).tolist():
        features = {
            "geo_city": f"city{(taste * 3 + rng.integers(12)) % 60}",
            "locale": _LOCALES[(taste + rng.geometric(0.5)) % len(_LOCALES)],
            "os": ("Windows", "Darwin", "Linux")[(taste + rng.geometric(0.7)) % 3],
            **dict(zip(_COUNTS, rng.lognormal(habits[taste], 0.8).round().tolist(), strict=True)),
        }
        owned = np.searchsorted(liking[taste], rng.random(1 + rng.poisson(4.5))).clip(max=items - 1)
        yield features, [item_id(number) for number in sorted(set(owned.tolist()))]


def write_marketplace(folder: Path, *, clients, items, attributes=12):
    """Writes items.csv, clients.csv and installs.csv, and returns the clients. Client N has the ID `clientN`."""
    people = list(simulate_clients(clients, items, seed=1))
    tables = {
        "items": [
            ("item_id", "title", "url", "attributes"),
            *((item_id(n), f"Add-on {n}", f"https://example.org/{n}", f"kind{n % attributes}") for n in range(items)),
        ],
        "clients": [("client_id", *people[0][0]), *((f"client{n}", *f.values()) for n, (f, _) in enumerate(people))],
        "installs": [("client_id", "item_id"), *((f"client{n}", i) for n, (_, own) in enumerate(people) for i in own)],
    }
    for kind, rows in tables.items():
        with (folder / f"{kind}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return people
