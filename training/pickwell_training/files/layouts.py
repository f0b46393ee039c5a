"""The columns of each kind of file, and the names that they go by elsewhere."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pickwell.errors import InvalidInputError
from pickwell.names import plain_name
from pickwell_training.files.options import ImportOptions, Kind
from pickwell_training.files.problems import shown

_ROW_NUMBERS = re.compile(r"unnamed_\d+|index_level_\d+")  # What pandas calls its index.
_MOST_COLUMNS_NAMED = 12

_NUMBERED = (f"{thing}_{word}" for thing in ("article", "item", "product") for word in ("no", "nr", "number", "code"))
_ITEM_ID = ("product_id", "sku", "article_id", *_NUMBERED, "item", "addon_id")
_CURRENCIES = "€ $ £ ¥ ₹ eur usd gbp chf sek nok dkk pln czk huf cad aud nzd jpy cny inr brl mxn kr zł"
_PRICE = tuple(f"price_{word}{currency}" for currency in _CURRENCIES.split() for word in ("", "in_"))
_CLIENT_ID = ("user_id", "customer_id")
_TIME = ("timestamp", "datetime", "date", "event_time", "created_at")
_ACTION = ("event_type", "event")


def column_name(heading: str) -> str:
    name = plain_name(heading)
    return "" if _ROW_NUMBERS.fullmatch(name) else name


def _squeezed(name: str) -> str:
    return name.replace("_", "")


def same_name(heading: str, name: str) -> bool:
    return _squeezed(column_name(heading)) == _squeezed(name)


@dataclass(frozen=True)
class Layout:
    required: tuple[tuple[str, ...], ...]
    """A file needs one column of each group."""
    known: Mapping[str, tuple[str, ...]]
    """Each column, with other names for it, best first. These count only in a file that lacks the column."""
    keeps_others: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()

    def names(self, headings: Sequence[str]) -> list[str]:
        """The column that each heading stands for. An unnamed or ignored one gets an empty name."""
        names = [column_name(heading) for heading in headings]
        own = {_squeezed(theirs): ours for ours, theirs in self.renamed.items()}
        present = {_squeezed(name) for name in names if name not in self.ignored}
        for ours, others in self.known.items():
            free = (name for name in map(_squeezed, (ours, *others)) if name in present and name not in own)
            if ours not in self.renamed and (theirs := next(free, None)):
                own[theirs] = ours
        displaced = self.ignored | set(self.renamed)
        return [own.get(_squeezed(name), "" if name in displaced else name) for name in names]

    def missing(self, names: Iterable[str]) -> list[str]:
        present = set(names)
        groups = [*((name,) for name in self.renamed), *self.required]
        return [group[0] for group in groups if present.isdisjoint(group)]

    def recognised(self, names: Iterable[str]) -> int:
        return len(self.known.keys() & set(names))

    def refusal(self, headings: Sequence[str], line: int) -> InvalidInputError:
        name = self.missing(self.names(headings))[0]
        found = ", ".join([shown(heading.strip()) for heading in headings if heading.strip()][:_MOST_COLUMNS_NAMED])
        if name in self.renamed:
            return InvalidInputError(f"line {line}: --column names {self.renamed[name]}, but the columns are {found}")
        return InvalidInputError(
            f"line {line}: there is no {name} column among {found}; name yours with --column {name}=YOURS"
        )


_LAYOUTS = {
    Kind.ITEMS: Layout(
        required=(("item_id",),),
        known={
            "item_id": ("id", "g_id", *_ITEM_ID),
            "title": ("name", "product_name", "item_name"),
            "url": ("link",),
            "image_url": ("image_link", "image", "picture", "photo", "picture_url", "photo_url"),
            "price": _PRICE,
            "attributes": ("categories", "category", "genres", "tags"),
            "hidden": (),
            "availability": (),
            "product_type": (),
        },
        keeps_others=True,
    ),
    Kind.ATTRIBUTES: Layout(
        required=(("attribute",),),
        known={"attribute": ("attribute_id", "category"), "title": (), "pinned": (), "banned": (), "accepted": ()},
    ),
    Kind.CLIENTS: Layout(
        required=(("client_id", "client_key"),),
        known={"client_id": (*_CLIENT_ID, "id"), "client_key": (), "locale": ()},
        keeps_others=True,
    ),
    Kind.INSTALLS: Layout(
        required=(("client_id", "client_key"), ("item_id", "items")),
        known={
            "client_id": _CLIENT_ID,
            "client_key": (),
            "item_id": _ITEM_ID,
            "items": ("installed_addons",),
            "time": _TIME,
            "action": _ACTION,
        },
    ),
    Kind.EVENTS: Layout(
        required=(("action",), ("item_id",), ("time",)),
        known={
            "action": _ACTION,
            "item_id": _ITEM_ID,
            "time": _TIME,
            "attribute": (),
            "position": (),
            "visitor": ("visitor_id",),
            "client_id": _CLIENT_ID,
            "client_key": (),
            "list_id": ("recommendation_id",),
            "event_id": (),
        },
    ),
}


def layout_for(kind: Kind, options: ImportOptions) -> Layout:
    layout = _LAYOUTS[kind]
    renamed = {column_name(ours): column_name(theirs) for ours, theirs in options.columns.items()}
    if not layout.keeps_others and (unknown := renamed.keys() - layout.known.keys()):
        raise InvalidInputError(
            f"--column takes OURS=YOURS, and {kind} have no {min(unknown)}; they have {', '.join(layout.known)}"
        )
    return replace(layout, renamed=renamed, ignored=frozenset(map(column_name, options.ignore)))
