"""Some weeks of simulated visits to the category pages."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from random import Random

from pickwell_cli.demo.products import Product

DAYS = 28
VISITS = 8_000
PAGE_LENGTH = 15
EXPLORE_EVERY = 5
KEEPS_SCROLLING = 0.94
SELECT_CHANCE = {True: 0.2, False: 0.015}
"""By whether the product belongs on the page."""
FOLLOW_UP_CHANCES = {
    True: {"view": 0.65, "favorite": 0.18, "go_to_store": 0.3, "deselect": 0.5},
    False: {"view": 0.2, "favorite": 0.02, "go_to_store": 0.03, "deselect": 0.95},
}


class CategoryPage:
    """Labelled products in a loose order, and some strangers. A stranger that is selected is tried more often."""

    def __init__(self, attribute: str, products: Sequence[Product]) -> None:
        self.attribute = attribute
        self.labelled = [product for product in products if product.label == attribute]
        self.strangers = {p: 1.0 if p.label else 8.0 for p in products if p.label != attribute}

    def shown(self, random: Random) -> list[Product]:
        tried = random.choices(list(self.strangers), list(self.strangers.values()), k=PAGE_LENGTH // EXPLORE_EVERY)
        page = sorted(self.labelled, key=lambda product: random.gauss(-product.appeal, 0.6))
        for number, stranger in enumerate(dict.fromkeys(tried), start=1):
            page.insert(number * EXPLORE_EVERY - 1, stranger)
        return page[:PAGE_LENGTH]

    def visit(self, random: Random) -> Iterator[tuple[str, Product, int]]:
        for position, product in enumerate(self.shown(random), start=1):
            yield "impression", product, position
            belongs = product.category == self.attribute
            if random.random() < SELECT_CHANCE[belongs] * product.appeal / position**0.2:
                yield "select", product, position
                for action, chance in FOLLOW_UP_CHANCES[belongs].items():
                    if random.random() < chance:
                        yield action, product, position
                if product in self.strangers:
                    self.strangers[product] += 10
            if random.random() > KEEPS_SCROLLING:
                return


def some_time_before(now: datetime, random: Random) -> datetime:
    """Traffic grows over the weeks."""
    return now - timedelta(days=DAYS * (1 - random.random() ** 0.85))


def make_events(products: Sequence[Product], now: datetime, random: Random) -> Iterator[dict[str, object]]:
    pages = [CategoryPage(attribute, products) for attribute in dict.fromkeys(p.category for p in products)]
    for visitor, time in enumerate(sorted(some_time_before(now, random) for _ in range(VISITS))):
        page, stamp = random.choice(pages), time.isoformat(timespec="seconds")
        for action, product, position in page.visit(random):
            yield {
                "action": action,
                "item_id": product.item_id,
                "time": stamp,
                "attribute": page.attribute,
                "position": position,
                "visitor": f"simulated-{visitor}",
            }
