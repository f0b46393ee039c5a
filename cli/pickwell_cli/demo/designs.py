"""What the simulated shop sells: categories, the designs in each, and their colours.

Drawings are SVG on a 200 by 200 canvas whose floor is at y = 164. `currentColor` is the product's colour.
"""

from typing import NamedTuple


class Colour(NamedTuple):
    name: str
    name_de: str
    paint: str
    backdrop: str


class Design(NamedTuple):
    name: str
    name_de: str
    price: int
    outline: str
    behind: str = ""
    in_front: str = ""


class Category(NamedTuple):
    attribute: str
    title: str
    designs: tuple[Design, ...]


def _line(path: str, width: int, colour: str = "currentColor") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"/>'


def _patch(path: str, colour: str = "currentColor") -> str:
    return f'<path d="{path}" fill="{colour}"/>'


def _disc(x: int, y: int, radius: int, colour: str = "currentColor") -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{colour}"/>'


def _flame(x: int, y: int) -> str:
    return _line(f"M{x} {y}v-7", 2, INK) + _patch(f"M{x} {y - 30}c9 12 10 25 0 25s-9-13 0-25z", "#f2a93b")


def _dial(y: int, radius: int) -> str:
    hands = _line(f"M100 {y - radius + 9}V{y}l{radius // 2} {radius // 4}", 3, INK)
    return _disc(100, y, radius, CREAM) + hands + _disc(100, y, 3, INK)


def _leaves(y: int, leaf: str, angles: tuple[int, ...]) -> str:
    greens = ("#3f7052", "#5b8f66")
    return "".join(
        f'<path d="{leaf}" fill="{greens[number % 2]}" transform="translate(100 {y}) rotate({angle})"/>'
        for number, angle in enumerate(angles)
    )


INK, WOOD, CREAM = "#3a3531", "#b78a5c", "#fdf8ee"

COLOURS = (
    Colour("terracotta", "Terrakotta", "#c8643f", "#f8e6da"),
    Colour("ochre", "Ocker", "#dda33a", "#faf0d7"),
    Colour("rose", "Altrosa", "#d58c8f", "#f9e8e6"),
    Colour("sage", "Salbei", "#88a387", "#e9efe2"),
    Colour("indigo", "Indigo", "#3f5887", "#e2e8f2"),
    Colour("slate", "Schiefer", "#535b60", "#ebe9e5"),
)

CATEGORIES = (
    Category(
        "mugs",
        "Mugs",
        (
            Design(
                "Everyday mug",
                "Alltagsbecher",
                14,
                "M54 76h76v74q0 14-14 14H68q-14 0-14-14z",
                _line("M128 94c36-4 36 50 0 48", 10),
                _line("M80 62q-8-9 0-17t0-17M104 62q-8-9 0-17t0-17", 3, "#fff"),
            ),
            Design(
                "Tall mug",
                "Hoher Becher",
                17,
                "M56 52h76l-10 104q-1 8-9 8H75q-8 0-9-8z",
                _line("M127 76c36-2 30 54-4 52", 9),
            ),
            Design(
                "Breakfast cup",
                "Frühstückstasse",
                19,
                "M46 90h98c0 44-18 66-49 66s-49-22-49-66z",
                _line("M140 102c32-4 26 36-8 34", 8),
                _patch("M38 154h114q-8 10-24 10H62q-16 0-24-10z"),
            ),
        ),
    ),
    Category(
        "teapots",
        "Teapots",
        (
            Design(
                "Round teapot",
                "Runde Teekanne",
                42,
                "M74 164C36 142 48 78 100 78s64 64 26 86z",
                _line("M142 100c38-8 36 48-2 44", 8) + _patch("M58 146C32 140 42 110 22 96l11-5c16 9 12 24 28 24z"),
                _patch("M78 83q22-22 44 0z") + _disc(100, 67, 7, WOOD),
            ),
            Design(
                "Cane teapot",
                "Henkelkanne",
                48,
                "M66 164q-16-4-14-28 3-40 34-42h34q31 2 34 42 2 24-14 28z",
                _line("M70 102c-8-74 74-74 66 0", 6, WOOD) + _patch("M56 146 28 106l9-5 24 20z"),
                _disc(103, 89, 7),
            ),
            Design(
                "Tall teapot",
                "Hohe Teekanne",
                54,
                "M80 58h42l16 98q1 8-7 8H71q-8 0-7-8z",
                _line("M124 76c42-2 42 58 8 60", 8, WOOD) + _line("M68 142C42 138 56 90 34 78", 8),
                _patch("M78 52h46v7H78z", WOOD) + _disc(101, 46, 7, WOOD),
            ),
        ),
    ),
    Category(
        "vases",
        "Vases",
        (
            Design(
                "Bud vase",
                "Kleine Vase",
                18,
                "M91 84h18v20c32 14 30 48 12 60H79c-18-12-20-46 12-60z",
                _line("M100 86q-4-24 8-42M99 86Q94 66 80 56", 2, "#5b8f66")
                + _disc(110, 40, 10, "#fff")
                + _disc(110, 40, 4, "#f2a93b")
                + _disc(77, 53, 7, "#fff")
                + _disc(77, 53, 3, "#f2a93b"),
            ),
            Design(
                "Amphora vase",
                "Amphorenvase",
                46,
                "M80 40h40q-14 22 0 36c30 26 10 62-2 88H82c-12-26-32-62-2-88q14-14 0-36z",
                _line("M86 58C56 50 54 80 70 94M114 58c30-8 32 22 16 36", 6),
            ),
            Design(
                "Bottle vase",
                "Flaschenvase",
                32,
                "M90 38h20v32q0 8 10 14 12 8 12 22v50q0 8-8 8H76q-8 0-8-8v-50q0-14 12-22 10-6 10-14z",
            ),
        ),
    ),
    Category(
        "plants",
        "Plants",
        (
            Design(
                "Snake plant",
                "Bogenhanf",
                28,
                "M70 116h60l-7 48H77z",
                _leaves(130, "M0 0C-14-40-9-76 0-104 9-76 14-40 0 0z", (-24, 24, 11, -11, 0)),
            ),
            Design(
                "Potted cactus",
                "Kaktus im Topf",
                16,
                "M68 122h64v14h-5l-5 28H78l-5-28h-5z",
                _line("M100 124V60", 24, "#5b8f66")
                + _line("M96 104q-24 2-24-24M104 94q24 2 24-24", 13, "#5b8f66")
                + _disc(100, 46, 6, "#e9788a"),
            ),
            Design(
                "Rubber plant",
                "Gummibaum",
                36,
                "M64 116h72c4 30-10 48-24 48H88c-14 0-28-18-24-48z",
                _leaves(120, "M-1 0v-32C-22-44-16-70 0-82 16-70 22-44 1-32V0z", (-58, 58, 29, -29, 0)),
            ),
        ),
    ),
    Category(
        "lamps",
        "Lamps",
        (
            Design(
                "Table lamp",
                "Tischleuchte",
                68,
                "M74 40h52l20 62H54z",
                _line("M100 100v58", 6, WOOD)
                + _patch("M74 164q2-10 26-10t26 10z", WOOD)
                + _line("M118 102v20", 2, INK),
            ),
            Design(
                "Mushroom lamp",
                "Pilzleuchte",
                84,
                "M44 104c0-74 112-74 112 0h-43l9 60H78l9-60z",
                _disc(100, 100, 24, "#fff6cf"),
            ),
            Design(
                "Pendant lamp",
                "Pendelleuchte",
                76,
                "M90 62h20v14c26 6 42 24 44 50H46c2-26 18-44 44-50z",
                _line("M100 0v64", 2, INK) + _disc(100, 127, 13, "#ffd873"),
            ),
        ),
    ),
    Category(
        "candles",
        "Candles",
        (
            Design("Pillar candle", "Stumpenkerze", 12, "M74 76q26 6 52 0v88H74z", in_front=_flame(100, 79)),
            Design(
                "Jar candle",
                "Kerze im Glas",
                22,
                "M62 96h76v56q0 12-12 12H74q-12 0-12-12z",
                in_front=_flame(100, 96) + _patch("M80 116h40v28H80z", CREAM) + _line("M89 126h22M93 134h14", 2, INK),
            ),
            Design(
                "Taper candles",
                "Stabkerzen",
                15,
                "M73 56h10l2 88H71zM117 76h10l2 68h-14z",
                in_front=_flame(78, 56) + _flame(122, 76) + _patch("M68 142h20l6 22H62zM112 142h20l6 22h-32z", WOOD),
            ),
        ),
    ),
    Category(
        "cushions",
        "Cushions",
        (
            Design("Square cushion", "Sofakissen", 34, "M44 54q56 12 112 0-12 55 0 110-56-10-112 0 12-55 0-110z"),
            Design(
                "Round cushion",
                "Rundes Kissen",
                38,
                "M100 56a57 54 0 1 0 .1 0z",
                in_front=_line("M100 90v40M80 110h40M86 96l28 28M114 96l-28 28", 2, "#0002")
                + _disc(100, 110, 7, CREAM),
            ),
            Design(
                "Tassel cushion",
                "Quastenkissen",
                29,
                "M34 90q66 8 132 0-8 36 0 72-66-6-132 0 8-36 0-72z",
                "".join(_disc(x, y, 6, WOOD) for x in (32, 168) for y in (88, 160)),
            ),
        ),
    ),
    Category(
        "clocks",
        "Clocks",
        (
            Design("Wall clock", "Wanduhr", 44, "M100 40a56 56 0 1 0 .1 0z", in_front=_dial(96, 45)),
            Design(
                "Alarm clock",
                "Wecker",
                26,
                "M100 70a44 44 0 1 0 .1 0z",
                _line("M78 148l-9 14M122 148l9 14M84 58q16-12 32 0", 4, INK) + _disc(70, 74, 15) + _disc(130, 74, 15),
                _dial(114, 34),
            ),
            Design(
                "Mantel clock",
                "Kaminuhr",
                58,
                "M56 158v-54c0-60 88-60 88 0v54z",
                in_front=_dial(104, 32) + _patch("M50 156h100v8H50z", WOOD),
            ),
        ),
    ),
)
