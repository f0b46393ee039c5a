"""Items, from a site's own file, Amazon Personalize's layout or a Google Merchant feed."""

import re
from collections.abc import Iterable
from itertools import accumulate

from pickwell.catalogue import HIDDEN_BY, Catalogue, Item
from pickwell.errors import InvalidInputError, TooLargeError
from pickwell.limits import MAX_FEATURES, MAX_ID_LENGTH, MAX_ITEMS
from pickwell.names import plain_name
from pickwell.site import Site
from pickwell_training.files.checking import Checker
from pickwell_training.files.kinds.catalogue_edits import Fields, apply_edit, count_changes, fields_by_id
from pickwell_training.files.options import Progress
from pickwell_training.files.report import Changes
from pickwell_training.files.values import join_list, parse_flag, parse_ids, parse_text, split_list
from pickwell_training.files.writing import Sheet

_FIELDS = ("title", "url", "image_url", "price", "attributes", "hidden")
_LEVELS = ("category_l1", "category_l2", "category_l3")
_COMMA_SEPARATED = ("tags", "categories")  # As shop systems export them.
_UNAVAILABLE = re.compile(r"(.*/)?(out.?of.?stock|sold.?out|discontinued|unavailable|false|no|0)", re.IGNORECASE)


def import_items(site: Site, checker: Checker, progress: Progress) -> Changes:
    others = [name for name in checker.table.columns if name not in ("item_id", *_FIELDS)]
    if len(others) > MAX_FEATURES:
        raise TooLargeError(f"an item has at most {MAX_FEATURES} columns of your own; leave some out with --ignore")
    if checker.has_more_distinct("item_id", MAX_ITEMS):
        raise TooLargeError(f"a catalogue holds at most {MAX_ITEMS:,} items")
    checker.ids("item_id", required=True)
    for name in ("title", "url", "image_url", *others):
        checker.parse(name, "text", parse_text)
    checker.parse("price", "number", checker.number_reader("price", money=True))
    checker.parse("hidden", "flag", parse_flag)
    _parse_attributes(checker)
    checker.settle()

    listed = fields_by_id(checker, "item_id", [*_FIELDS, *others])
    replace = checker.may_remove()
    if replace and not listed:
        raise InvalidInputError("the file lists no item, so --replace would hide them all")

    def edit(catalogue: Catalogue) -> Changes:
        before = dict(catalogue.items)
        for item_id, fields in listed.items():
            catalogue.put(_updated(before.get(item_id) or Item(item_id), fields, in_full_feed=checker.options.replace))
        changes = count_changes(before, catalogue.items, listed)
        for item in before.values() if replace else ():
            if item.item_id not in listed and not item.hidden:
                catalogue.put(item._replace(hidden=True, extra={**item.extra, HIDDEN_BY: "import"}))
                changes.hidden += 1
        return changes

    progress.begin("Writing")
    return apply_edit(site, edit, dry_run=checker.options.dry_run)


def _parse_attributes(checker: Checker) -> None:
    """A file without attributes may have category paths. An item then belongs to each level of its path."""
    table = checker.table
    levels = [name for name in _LEVELS if name in checker]
    if "attributes" in checker:
        by_commas = plain_name(table.headings["attributes"]) in _COMMA_SEPARATED
        checker.parse("attributes", "list", _parse_comma_separated if by_commas else parse_ids)
    elif sources := (["product_type"] if "product_type" in checker else levels):
        rows = zip(*(table.columns[name] for name in sources), strict=True)
        table.columns["attributes"] = [row[0] and " > ".join(filter(None, row)) for row in rows]
        table.headings["attributes"] = " > ".join(table.headings[name] for name in sources)
        checker.parse("attributes", "list", _parse_paths)


def _parse_comma_separated(cell: str) -> tuple[str, ...]:
    return parse_ids(cell if "|" in cell or cell.startswith("[") else cell.replace(",", "|"))


def _parse_paths(cell: str) -> tuple[str, ...]:
    attributes: list[str] = []
    for path in _separated(split_list(parse_text(cell))):
        if len(path) > MAX_ID_LENGTH:
            raise ValueError(f"has a path of over {MAX_ID_LENGTH} characters")
        levels = filter(None, (" ".join(level.split()) for level in path.split(">")))
        attributes += accumulate(levels, lambda parent, level: f"{parent} > {level}")
    return parse_ids(join_list(attributes))


def _separated(paths: Iterable[str]) -> Iterable[str]:
    """A text feed separates paths by commas, but `Food, Beverages & Tobacco > Tea` is one path."""
    for path in paths:
        pieces = path.split(",")
        yield from pieces if all(">" in piece for piece in pieces) else [path]


def _updated(item: Item, fields: Fields, *, in_full_feed: bool) -> Item:
    own = {name: None if value == "" else value for name, value in fields.items() if name in _FIELDS}
    extra = {**item.extra, **{name: value for name, value in fields.items() if name not in _FIELDS}}
    if "hidden" in own:
        if HIDDEN_BY not in fields:
            extra[HIDDEN_BY] = ""
    elif in_full_feed or "availability" in fields:
        by_editor = item.hidden and HIDDEN_BY not in extra
        unavailable = _UNAVAILABLE.fullmatch(extra.get("availability", "")) is not None
        own["hidden"] = by_editor or unavailable
        extra[HIDDEN_BY] = "import" if unavailable and not by_editor else ""
    return item._replace(**own, extra={name: value for name, value in extra.items() if value})  # type: ignore[arg-type]


def export_items(site: Site) -> Sheet:
    items = site.catalogue.read().items.values()
    others = sorted({name for item in items for name in item.extra})
    rows = (
        (i.item_id, i.title, i.url, i.image_url, i.price, join_list(i.attributes), i.hidden, *map(i.extra.get, others))
        for i in items
    )
    return Sheet(["item_id", *_FIELDS, *others], rows)
